// What the tensor cores take and give, whether X has 16 bits or is rounded to 8.
//
// A slice is the k of one instruction: 32 bytes of a token. A line is four slices, and is how X lies in shared
// memory. With 16 bits a line is one step, and with 8 it is two.
//
// Sums mostly stay in the tensor cores for all of k. But 8-bit weights cannot take in a group's scale, and
// 8-bit sums must not grow too long. Then SPAN is set: each span of k is summed alone, scaled, and added in fp32.
#pragma once
#include "work.cuh"

#define ROUNDED (ROUND_FP8 || ROUND_INT8)

#if ROUNDED
#include "../formats/bytes.cuh"
#define SLICE_SHAPE "k32"
#else
#include "../formats/decode.cuh"
#define SLICE_SHAPE "k16"
#define OPERAND_TYPES HALF "." HALF
#endif

constexpr u32 STEP_SLICES = ROUNDED ? 2 : 4;
constexpr u32 LINES = STEPS * STEP_SLICES / 4;  // for each team and stage

static_assert(STEPS * STEP_SLICES % 4 == 0, "a stage holds whole lines");

// What an instruction adds to, and what a warp keeps through the main loop.
#if ROUND_INT8
using Product = int;
#else
using Product = float;
#endif
#if SPAN
using Running = float;
#else
using Running = Product;
#endif

// The vectors in a row of X. A launch that quantises X pads its rows.
INLINE u32 x_vectors(u32 k) { return ROUNDED ? ceil_div(k, K_ALIGN) * (K_ALIGN / 16) : Q8_1 ? ceil_div(k, 64) * 8 : k / 8; }

// A token's line spans all 32 banks. Without the XOR, the same vector of eight tokens would share four of them.
INLINE u32 swizzled(u32 token, u32 vector) { return token * 8 + (vector ^ token % 8); }

#if !Q8_1
// The A fragment for one of a step's slices.
INLINE void decode_slice(u32 (&a)[4], const Packed& p, u32 slice, u32 lane_table) {
#if ROUNDED
  UNROLLED_FOR (u32 i = 0; i < 4; i++)
    a[i] = four_bytes(p, 2 * slice + i / 2, i % 2);
#else
  decode(a, p, slice, lane_table);
#endif
}
#endif

#if SPAN
// Adds a span's products for a lane's two rows and two tokens.
INLINE void add_span(float (&sums)[4], const Product (&products)[4], float2 rows, float2 tokens) {
  UNROLLED_FOR (u32 i = 0; i < 4; i++) {
    float scale = i < 2 ? rows.x : rows.y;
    if (X_GROUPED) scale *= i % 2 ? tokens.y : tokens.x;
    sums[i] = fmaf(products[i], scale, sums[i]);
  }
}
#endif
