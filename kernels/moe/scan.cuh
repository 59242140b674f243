// With few pairs, a block finds its own tokens, which saves the launch that sorts them. There is a tile for each pair.
// Every TILE_M-th pair of an expert leads its tile, with the expert's next pairs behind it, and the other tiles are empty.
#pragma once
#include "../gemm/loops/work.cuh"

// Lists the tile's pairs in `columns`, with -1 for padding. It returns false if the tile is empty.
INLINE bool scan_pairs(const Call& c, const Work& w, int* columns) {
  constexpr u32 LOADS = MOST_SCANNED / 32;
  u32 lane = threadIdx.x % 32;
  u32 pairs = c.m / TILE_M;
  int experts[LOADS];
  UNROLLED_FOR (u32 i = 0; i < LOADS; i++)
    experts[i] = 32 * i + lane < pairs ? c.expert_of(32 * i + lane) : -1;

  // Every warp counts for itself, so the whole block knows whether to leave.
  u32 earlier = 0;
  u32 listed = 0;
  UNROLLED_FOR (u32 i = 0; i < LOADS; i++) {
    u32 pair = 32 * i + lane;
    bool belongs = experts[i] == w.expert && pair >= w.token_tile;
    u32 belonging = __ballot_sync(~0u, belongs);
    u32 column = listed + __popc(belonging & (1u << lane) - 1);
    if (belongs && column < TILE_M && threadIdx.x < 32) columns[column] = pair;
    earlier += __popc(__ballot_sync(~0u, experts[i] == w.expert && !belongs));
    listed += __popc(belonging);
  }
  for (u32 column = listed + threadIdx.x; column < TILE_M; column += MATH_THREADS)
    columns[column] = -1;
  __syncthreads();
  return earlier % TILE_M == 0;
}
