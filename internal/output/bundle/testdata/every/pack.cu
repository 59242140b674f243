extern "C" __global__ void pack(const float* w, char* packed) { packed[threadIdx.x] = w[threadIdx.x]; }
