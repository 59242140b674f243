extern "C" __global__ void toy(float* y) { y[threadIdx.x] = 1; }
