#include <cmath>
#include <cstdint>

__global__ void copy(const uint8_t* a, const uint8_t* b, const bool* mask, uint8_t* a_out, uint8_t* b_out, bool* flipped, bool flip) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  a_out[i] = a[i];
  b_out[i] = b[i];
  flipped[i] = mask[i] != flip;
}

__device__ float widen(int bits, int mantissa_bits, int bias) {
  int exponent = (bits & 0x7F) >> mantissa_bits;
  int mantissa = bits % (1 << mantissa_bits) + (exponent ? 1 << mantissa_bits : 0);
  float size = std::ldexp(float(mantissa), max(exponent, 1) - bias - mantissa_bits);
  return bits & 0x80 ? -size : size;
}

// An element outside its buffer's range gets an answer that no config can match.
__device__ float within(float value, float low, float high) { return value >= low && value <= high ? value : 12345; }

__global__ void widen_all(const uint8_t* a, const uint8_t* b, const uint8_t* mask, float* a_wide, float* b_wide, float* flipped) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  a_wide[i] = within(widen(a[i], 3, 7), -1, 1);
  b_wide[i] = within(widen(b[i], 2, 15), 16, 1024);
  flipped[i] = 1 - within(mask[i], 0, 1);
}
