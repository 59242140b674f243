// The launches before and after the grouped product. A pair is token * top_k + slot. A pair whose
// id is not an expert (such as -1 for padding) contributes zero.
#include "../gemm/ptx.cuh"

// The manifest's limit on `experts`.
constexpr u32 MAX_EXPERTS = 1024;

// One block deals the pairs into tiles of one expert each. Their order within an expert varies from
// run to run, which changes no result: every column of a tile is computed alike.
KERNEL sort_pairs(const u32* ids, int* tile_experts, int* tile_pairs, u32 pairs, u32 experts, u32 tile_m, u32 tiles) {
  __shared__ u32 count[MAX_EXPERTS], next[MAX_EXPERTS];
  // -1 marks a tile that is not needed, and a column that is padding.
  for (u32 e = threadIdx.x; e < experts; e += blockDim.x)
    count[e] = 0;
  for (u32 i = threadIdx.x; i < tiles; i += blockDim.x)
    tile_experts[i] = -1;
  for (u32 i = threadIdx.x; i < tiles * tile_m; i += blockDim.x)
    tile_pairs[i] = -1;
  __syncthreads();
  // ids is unsigned here, so one comparison also rejects negative ids.
  for (u32 p = threadIdx.x; p < pairs; p += blockDim.x)
    if (ids[p] < experts) atomicAdd(&count[ids[p]], 1);
  __syncthreads();
  for (u32 e = threadIdx.x; e < experts; e += blockDim.x)
    count[e] = ceil_div(count[e], tile_m);  // from pairs to tiles
  __syncthreads();
  for (u32 e = threadIdx.x; e < experts; e += blockDim.x) {
    u32 first = 0;
    for (u32 before = 0; before < e; before++)
      first += count[before];
    next[e] = first * tile_m;
    for (u32 i = 0; i < count[e]; i++)
      tile_experts[first + i] = e;
  }
  __syncthreads();
  for (u32 p = threadIdx.x; p < pairs; p += blockDim.x)
    if (ids[p] < experts) tile_pairs[atomicAdd(&next[ids[p]], 1)] = p;
}

// Adds each output row's `slots` products in slot order, weighted by `gates` if there are any.
KERNEL combine(const float* products, const u32* ids, const float* gates, void* y, u32 n, u32 slots, u32 experts) {
  u64 row = blockIdx.x;
  u32 column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= n) return;
  float sum = 0;
  for (u64 p = row * slots; p < (row + 1) * slots; p++)
    if (ids[p] < experts) sum += (gates ? gates[p] : 1) * products[p * n + column];
  if (Q8_1)
    ((float*)y)[row * n + column] = sum;
  else
    ((u16*)y)[row * n + column] = to_half(sum);
}
