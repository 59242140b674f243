#include <cuda.h>

struct Params {
  float* y;
  alignas(128) CUtensorMap x;
};

// Each block copies ROWS rows of 32 floats through the copy engine.
__global__ void unpad(const __grid_constant__ Params p) {
  __shared__ alignas(128) float tile[ROWS * 32];
  __shared__ uint64_t full;
  uint32_t barrier = __cvta_generic_to_shared(&full);
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "n"(sizeof tile) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 :: "r"(uint32_t(__cvta_generic_to_shared(tile))), "l"(&p.x), "r"(0), "r"(blockIdx.x * ROWS), "r"(barrier)
                 : "memory");
  }
  __syncthreads();
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], 0; @!p bra again; }"
               :: "r"(barrier)
               : "memory");
  p.y[blockIdx.x * ROWS * 32 + threadIdx.x] = tile[threadIdx.x];
}

__global__ void plain(const float* x, float* y) { y[blockIdx.x * 32 + threadIdx.x] = x[blockIdx.x * 40 + threadIdx.x]; }
