// ggml's Q4_0: 32 weights in 18 bytes. Byte j holds weight j in its low half and weight j + 16 in
// its high half, and a weight is scale * (nibble - 8).
#pragma once

using Half = unsigned short;  // the bits of an fp16, so that no CUDA header is needed

struct Block {
  Half scale;
  unsigned char nibbles[16];
};

__device__ inline float widen(Half h) {
  float f;
  asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h));
  return f;
}

__device__ inline Half narrow(float f) {
  Half h;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(f));
  return h;
}

// Every lane of the warp must call it, and every lane gets the sum.
__device__ inline float warp_sum(float v) {
  for (int apart = 16; apart > 0; apart /= 2)
    v += __shfl_xor_sync(~0u, v, apart);
  return v;
}
