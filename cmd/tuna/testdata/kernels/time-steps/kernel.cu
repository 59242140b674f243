__global__ void decay(const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = x[i];
  for (int step = 0; step < STEPS; step++) value = value / 2 + 1;
  y[i] = value;
}
