// The tiled kernel, with every load of X and of the nibbles 16 bytes wide.
#include "q4_0.cuh"

// Blocks of 18 bytes are not aligned for such loads, so nibbles and scales get an array each.
__global__ void separate(const Block* w, unsigned char* nibbles, Half* scales, int blocks) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= blocks) return;
  scales[i] = w[i].scale;
  for (int j = 0; j < 16; j++)
    nibbles[16LL * i + j] = w[i].nibbles[j];
}

__device__ float4 widen4(unsigned a, unsigned b) {
  return {widen(Half(a)), widen(a >> 16), widen(Half(b)), widen(b >> 16)};
}

// The four weights in the low halves of a word's bytes.
__device__ float4 decode(unsigned word, float scale) {
  auto weight = [&](int byte) { return scale * (int(word >> 8 * byte & 15) - 8); };
  return {weight(0), weight(1), weight(2), weight(3)};
}

__device__ float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

template <int WARPS, int ROWS, int TOKENS>
__global__ void __launch_bounds__(32 * WARPS)
    vectored(const uint4* x, const uint4* nibbles, const Half* scales, Half* y, int m, int n, int k) {
  extern __shared__ float4 tile[][32][9];  // a ninth float4 keeps the lanes on different banks
  int lane = threadIdx.x % 32,
      row = (blockIdx.x * WARPS + threadIdx.x / 32) * ROWS,
      token = blockIdx.y * TOKENS;
  float sum[ROWS][TOKENS] = {};

  for (int first = 0; first < k; first += 1024) {
    __syncthreads();
    for (int i = threadIdx.x; i < TOKENS * 128; i += 32 * WARPS) {
      int t = i / 128,
          piece = i % 128;
      bool inside = token + t < m && first + 8 * piece < k;
      uint4 eight = inside ? x[((token + t) * k + first) / 8 + piece] : uint4{};
      tile[t][piece / 4][piece % 4 * 2] = widen4(eight.x, eight.y);
      tile[t][piece / 4][piece % 4 * 2 + 1] = widen4(eight.z, eight.w);
    }
    __syncthreads();
    // A lane past the end of k skips the work but stays in the loop: it must reach the barriers.
    if (first + 32 * lane >= k) continue;

    // All the loads start before any is used, so that their latencies overlap.
    uint4 loaded[ROWS];
    float scale[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      int block = min(row + r, n - 1) * (k / 32) + first / 32 + lane;
      loaded[r] = nibbles[block];
      scale[r] = widen(scales[block]);
    }
#pragma unroll
    for (int j = 0; j < 4; j++) {
#pragma unroll
      for (int r = 0; r < ROWS; r++) {
        unsigned words[] = {loaded[r].x, loaded[r].y, loaded[r].z, loaded[r].w};
        float4 low = decode(words[j], scale[r]),
               high = decode(words[j] >> 4, scale[r]);
#pragma unroll
        for (int t = 0; t < TOKENS; t++)
          sum[r][t] += dot(low, tile[t][lane][j]) + dot(high, tile[t][lane][j + 4]);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < ROWS * TOKENS; i++) {
    int r = i / TOKENS,
        t = i % TOKENS;
    float total = warp_sum(sum[r][t]);
    if (lane == 0 && row + r < n && token + t < m) y[(token + t) * n + row + r] = narrow(total);
  }
}
