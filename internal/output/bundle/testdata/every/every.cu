struct alignas(64) TensorMap { char bytes[128]; };
__constant__ float weights[3];

template <int TILE>
__global__ void every(const __grid_constant__ TensorMap x, const char* packed, float* y, float* scratch, unsigned* arrivals, int* unused,
                      float a, double b, short c, unsigned char d, long long e) {
  y[TILE + RAGGED] = weights[LOG_TILE % 3];
}

extern "C" __global__ void operators(int a, int b, int c) {}
