// Y = X * W^T with quantised weights, computed as W * X^T so that weights are the tensor cores'
// 16-row operand and a batch of up to eight tokens costs one instruction a tile.
//
// Read the files in this order:
//   formats/layout.cuh    how packed weights lie in memory, and the words panel, tile, step and chunk
//   loops/work.cuh        which block computes what, and the words team, part, unit and fragment
//   formats/decode.cuh    from packed words to 16-bit floats, and bytes.cuh to 8-bit numbers
//   loops/operands.cuh    what the tensor cores take and give, and the words slice, line and span
//   loops/mma_loop.cuh    the main loop for every card
//   loops/wgmma_loop.cuh  the main loop for sm_90a, where a producer fills ring.cuh's stages for the consumers
//   epilogue/finish.cuh   from each warp's sums to whole ones, and store.cuh from those to Y
//
// Macros such as TILE_M and FORMAT come from kernel.yaml.
#if USE_WGMMA
#include "loops/wgmma_loop.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    gemm(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap staged_y, CALL_PARAMETERS) {
  multiply_items(Call{CALL_MEMBERS}, x, &staged_y);
}
#else
#include "loops/mma_loop.cuh"

// One block an SM is promised and no more, so that ptxas may use all the registers that the threads can have.
extern "C" __global__ void __launch_bounds__(MATH_THREADS, 1) gemm(const uint4* x, CALL_PARAMETERS) {
  Call c{CALL_MEMBERS};
  Work w(c, blockIdx.x, ceil_div(k, TILE_K));
  if (overlaps) overlap_previous_launch(c, w);
  if (ROUNDED || overlaps) await_previous_launch();
  multiply_tile(c, w, x);
}
#endif
