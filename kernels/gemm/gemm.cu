// Y = X * W^T with quantised weights, computed as W * X^T so that weights are the tensor cores'
// 16-row operand and a batch of up to eight tokens costs one instruction a tile.
#if USE_WGMMA
#include "wgmma_loop.cuh"
#else
#include "mma_loop.cuh"

extern "C" __global__ void __launch_bounds__(MATH_THREADS, 1) gemm(const uint4* x, CALL_PARAMETERS) {
  Call c CALL;
  multiply_tile(c, Work(c, blockIdx.x, ceil_div(k, TILE_K)), x, 1);
}
#endif
