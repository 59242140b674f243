#include "q4_0.cuh"

// Random bits make poor scales, NaN among them. This turns them into plausible ones.
__global__ void draw_scales(Block* w, int blocks) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < blocks) w[i].scale = narrow(0.005f + 0.015f * w[i].scale / 65536);
}

// The right answer: slow, plain, and summed in float64.
__global__ void reference(const Half* x, const Block* w, float* y, int n, int k) {
  int row = blockIdx.x * blockDim.x + threadIdx.x,
      token = blockIdx.y;
  if (row >= n) return;
  double sum = 0;
  for (int i = 0; i < k; i++) {
    const Block& block = w[row * (k / 32) + i / 32];
    int byte = block.nibbles[i % 16],
        nibble = i % 32 < 16 ? byte % 16 : byte / 16;
    sum += double(widen(block.scale)) * (nibble - 8) * widen(x[token * k + i]);
  }
  y[token * n + row] = sum;
}
