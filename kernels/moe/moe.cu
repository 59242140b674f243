// The grouped product: gemm's main loops, on tiles whose tokens all go to one expert.
// `m` counts the columns of all the tiles that routing could need.
#if USE_WGMMA
#include "../gemm/loops/wgmma_loop.cuh"
#else
#include "../gemm/loops/mma_loop.cuh"
#include "scan.cuh"
constexpr u32 THREADS = MATH_THREADS;
#endif

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    moe(const uint4* x, const int* tile_experts, const int* tile_pairs, u32 experts, u32 pairs_per_row, CALL_PARAMETERS,
        const u32* ids, const float* gates) {
  Call c{CALL_MEMBERS, tile_experts, tile_pairs, experts, pairs_per_row, ids, gates};
  allow_next_launch();
#if USE_WGMMA
  multiply_items(c, x, nullptr);
#else
  if (DISPATCH != DISPATCH_sorted && overlaps) overlap_previous_launch(c, Work(c, blockIdx.x, ceil_div(k, TILE_K)));
  await_previous_launch();
  Work w(c, blockIdx.x, ceil_div(k, TILE_K));
#if DISPATCH == DISPATCH_scanned
  __shared__ int columns[TILE_M];
  c.tile_pairs = columns;
  if (!scan_pairs(c, w, columns)) w.expert = -1;
#endif
  // The parts of a tile all leave together, so none waits at a cluster's barrier for another.
  if (w.expert >= 0) multiply_tile(w.of_expert(c), w, x);
#endif
}
