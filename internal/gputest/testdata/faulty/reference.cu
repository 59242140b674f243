__global__ void reference(const float* x, float* out, float* total, long long n) {
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    out[i] = x[i] + x[i];
    total[i] += x[i];
  }
}
