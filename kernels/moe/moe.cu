// The grouped product: gemm's main loop, on tiles whose tokens all go to one expert.
#include "../gemm/mma_loop.cuh"

// `m` counts the rows of all tiles that routing could need; those it did not use have expert -1.
extern "C" __global__ void __launch_bounds__(MATH_THREADS, 1)
    moe(const uint4* x, const int* tile_experts, const int* tile_pairs, u32 pairs_per_row, CALL_PARAMETERS) {
  Call c CALL;
  Work w(c, blockIdx.x, ceil_div(k, TILE_K));
  int expert = tile_experts[w.token_tile];
  // The parts of a tile all leave together, so none waits at a cluster's barrier for another.
  if (expert < 0) return;
  Layout layout(n, k);
  // Offsets within an expert fit 32 bits. Those between experts may not.
  u64 panels_before = u64(expert) * layout.panels;
  c.codes += panels_before * layout.steps * PANEL_CODES;
  c.meta += panels_before * layout.chunks * PANEL_META;
  c.row_scales += panels_before * 32;  // 64 rows, in pairs
  w.pairs = tile_pairs + w.token_tile * TILE_M;
  multiply_tile(c, w, x, pairs_per_row);
}
