// A thread block keeps TOKENS rows of X in shared memory, 1024 columns at a time. Each warp takes
// ROWS rows of W, and each of its lanes one Q4_0 block of them.
#include "q4_0.cuh"

__global__ void __launch_bounds__(32 * WARPS) tiled(const Half* x, const Block* w, Half* y, int m, int n, int k) {
  __shared__ float tile[TOKENS][32][33];  // 33, so that the lanes read from different banks
  int lane = threadIdx.x % 32,
      row = (blockIdx.x * WARPS + threadIdx.x / 32) * ROWS,
      token = blockIdx.y * TOKENS;
  float sum[ROWS][TOKENS] = {};

  for (int first = 0; first < k; first += 1024) {
    // No warp may still be reading the previous tile.
    __syncthreads();
    for (int i = threadIdx.x; i < TOKENS * 1024; i += 32 * WARPS) {
      int t = i / 1024,
          column = i % 1024;
      bool inside = token + t < m && first + column < k;
      tile[t][column / 32][column % 32] = inside ? widen(x[(token + t) * k + first + column]) : 0;
    }
    __syncthreads();
    // A lane past the end of k skips the work but stays in the loop: it must reach the barriers.
    if (first + 32 * lane >= k) continue;

#pragma unroll 4
    for (int j = 0; j < 16; j++) {
#pragma unroll
      for (int r = 0; r < ROWS; r++) {
        // Past the last row, that row is read again. Its sum is never stored.
        const Block& block = w[min(row + r, n - 1) * (k / 32) + first / 32 + lane];
        float low = widen(block.scale) * ((block.nibbles[j] & 15) - 8),
              high = widen(block.scale) * ((block.nibbles[j] >> 4) - 8);
#pragma unroll
        for (int t = 0; t < TOKENS; t++)
          sum[r][t] += low * tile[t][lane][j] + high * tile[t][lane][j + 16];
      }
    }
  }

#pragma unroll
  for (int i = 0; i < ROWS * TOKENS; i++) {
    int r = i / TOKENS,
        t = i % TOKENS;
    float total = warp_sum(sum[r][t]);
    if (lane == 0 && row + r < n && token + t < m) y[(token + t) * n + row + r] = narrow(total);
  }
}
