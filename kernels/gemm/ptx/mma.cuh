// mma.sync on every architecture, behind the shape of m16n8k16: weights are the A operand and eight
// tokens the B operand.
#pragma once
#include "../loops/operands.cuh"

#if ARCH >= 75
// With g = lane / 4 and t = lane % 4, a lane holds fragment rows g and g + 8, for tokens 2t and 2t + 1.
struct Accumulator {
  Running v[4] = {};
  // Leaves the sums in m16n8k16's layout, which is the only one that finish() knows.
  INLINE void gather(float (&out)[4]) const {
    UNROLLED_FOR (u32 i = 0; i < 4; i++)
      out[i] = v[i];
  }
};

// Which lane's share of the packed layout this lane decodes.
INLINE u32 fragment_slot(u32 lane) { return lane; }

// Loads B for 64 bytes of k: two fragments.
INLINE void load_tokens(u32 (&b)[4], const uint4* eight_tokens, u32 half, u32 slot) {
  load_matrices(b, eight_tokens + swizzled(slot % 8, 4 * half + slot / 8));
}

// 16 rows by 8 tokens by one slice of floats.
INLINE void mma(float (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#if ARCH >= 80
  asm("mma.sync.aligned.m16n8" SLICE_SHAPE ".row.col.f32." OPERAND_TYPES
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  // sm_75 multiplies 8 k at a time, and has no bf16.
  UNROLLED_FOR (u32 i = 0; i < 2; i++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i ? b1 : b0));
#endif
}

// 16 rows by 8 tokens by 32 k of signed bytes.
INLINE void mma(int (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#if ARCH >= 80
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
  UNROLLED_FOR (u32 i = 0; i < 4; i++)
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(c[i % 2 * 2]), "+r"(c[i % 2 * 2 + 1])
        : "r"(a[i]), "r"(i / 2 ? b1 : b0));
#endif
}

#else
// Volta's m8n8k4 is four independent products, each on eight lanes that hold one row of A and one
// token of B. Product t takes the k that slots (g, t) hold, so the packed layout serves unchanged,
// and the four products are added once at the end.
struct Accumulator {
  float v[2][8] = {};

  INLINE void gather(float (&out)[4]) const {
    u32 lane = threadIdx.x % 32;
    u32 g = lane / 4;
    u32 t = lane % 4;
    u32 holder = g % 2 | t % 2 << 1 | g / 2 % 2 << 2 | t / 2 << 3 | g / 4 << 4;
    UNROLLED_FOR (u32 i = 0; i < 4; i++) {
      float mine = 0;
      UNROLLED_FOR (u32 product = 0; product < 4; product++) {
        float sum = v[i / 2][2 * product + i % 2];
        sum += __shfl_xor_sync(~0u, sum, 4);
        sum += __shfl_xor_sync(~0u, sum, 8);
        if (g % 4 == product) mine = sum;
      }
      out[i] = __shfl_sync(~0u, mine, holder);
    }
  }
};

INLINE u32 fragment_slot(u32 lane) { return (lane % 4 + lane / 16 * 4) * 4 + lane / 4 % 4; }

INLINE void load_tokens(u32 (&b)[4], const uint4* eight_tokens, u32 half, u32 slot) {
  UNROLLED_FOR (u32 i = 0; i < 4; i++)
    b[i] = ((const u32*)(eight_tokens + swizzled(slot / 4, 4 * half + i)))[slot % 4];
}

INLINE void mma(float (&c)[2][8], const u32 (&a)[4], u32 b0, u32 b1) {
  UNROLLED_FOR (u32 i = 0; i < 2; i++) {
    float* v = c[i];
    asm volatile(
        "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, {%10, %11},"
        " {%0, %1, %2, %3, %4, %5, %6, %7};"
        : "+f"(v[0]), "+f"(v[1]), "+f"(v[2]), "+f"(v[3]), "+f"(v[4]), "+f"(v[5]), "+f"(v[6]), "+f"(v[7])
        : "r"(a[i]), "r"(a[i + 2]), "r"(b0), "r"(b1));
  }
}
#endif
