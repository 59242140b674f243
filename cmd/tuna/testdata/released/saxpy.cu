__global__ void saxpy(float a, const float* __restrict__ x, float* __restrict__ y, long long n) {
  long long first = 1LL * blockIdx.x * THREADS * PER_THREAD + threadIdx.x;
#pragma unroll
  for (int j = 0; j < PER_THREAD; j++) {
    long long i = first + j * THREADS;
    if (i < n) y[i] = a * x[i] + y[i];
  }
}

__global__ void saxpy_reference(float a, const float* x, float* y, long long n) {
  long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = double(a) * x[i] + y[i];
}
