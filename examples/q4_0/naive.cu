// One thread for each element of Y.
#include "q4_0.cuh"

__global__ void naive(const Half* x, const Block* w, Half* y, int m, int n, int k) {
  int row = blockIdx.x * BLOCK_N + threadIdx.x,
      token = blockIdx.y * BLOCK_M + threadIdx.y;
  if (row >= n || token >= m) return;
  float sum = 0;
  for (int b = 0; b < k / 32; b++) {
    const Block& block = w[row * (k / 32) + b];
    const Half* in = x + token * k + 32 * b;
    // The block's 32 weights share a scale, so it is applied once, to their sum.
    float part = 0;
    for (int j = 0; j < 16; j++) {
      part += ((block.nibbles[j] & 15) - 8) * widen(in[j]) + ((block.nibbles[j] >> 4) - 8) * widen(in[j + 16]);
    }
    sum += widen(block.scale) * part;
  }
  y[token * n + row] = narrow(sum);
}
