typedef unsigned int uint;

__global__ void halve(const float* x, float* y, uint n) {
  for (ulong i = threadIdx.x; i < n; i += THREADS) y[i] = x[ushort(i)] / 2;
}
