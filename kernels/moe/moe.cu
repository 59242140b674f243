// The grouped product: gemm's main loops, on tiles whose tokens all go to one expert.
// `m` counts the columns of all the tiles that routing could need.
#if USE_WGMMA
#include "../gemm/wgmma_loop.cuh"
#else
#include "../gemm/mma_loop.cuh"
constexpr u32 THREADS = MATH_THREADS;
#endif

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    moe(const uint4* x, const int* tile_experts, const int* tile_pairs, u32 experts, u32 pairs_per_row, CALL_PARAMETERS) {
  Call c{CALL_MEMBERS, tile_experts, tile_pairs, experts, pairs_per_row};
  allow_next_launch();
#if USE_WGMMA
  multiply_items(c, x, nullptr);
#else
  await_previous_launch();
  Work w(c, blockIdx.x, ceil_div(k, TILE_K));
  // The parts of a tile all leave together, so none waits at a cluster's barrier for another.
  if (w.expert >= 0) multiply_tile(w.of_expert(c), w, x);
#endif
}
