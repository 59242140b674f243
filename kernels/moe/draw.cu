// Test routing. Each token draws top_k different experts: evenly, or with a chance that falls as
// 1 / rank^1.5. Also counts the bytes that the call must move, which depend on the experts drawn.
extern "C" __global__ void draw_routing(const float* dice, int* ids, long long* traffic, int m, int top_k, int experts,
                                        int skewed, long long expert_bytes, long long other_bytes) {
  // One thread for each possible expert: the block must have 1024.
  __shared__ int touched[1024];
  touched[threadIdx.x] = 0;
  __syncthreads();
  for (int token = threadIdx.x; token < m; token += blockDim.x) {
    int* chosen = ids + token * top_k;
    for (int slot = 0; slot < top_k; slot++) {
      auto chance = [&](int e) {
        for (int before = 0; before < slot; before++)
          if (chosen[before] == e) return 0.0f;
        return skewed ? rsqrtf(e + 1) / (e + 1) : 1.0f;
      };
      float left = 0;
      for (int e = 0; e < experts; e++)
        left += chance(e);
      left *= dice[token * top_k + slot];
      // If rounding leaves some chance over at the end, the last expert that could be drawn is.
      for (int e = 0; e < experts && left >= 0; e++)
        if (chance(e) > 0) {
          chosen[slot] = e;
          left -= chance(e);
        }
      atomicOr(&touched[chosen[slot]], 1);
    }
  }
  __syncthreads();
  int count = __syncthreads_count(touched[threadIdx.x]);
  if (threadIdx.x == 0) *traffic = count * expert_bytes + other_bytes;
}
