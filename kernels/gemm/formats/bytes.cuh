// Decoders for rounded X: from the same packed words to 8-bit numbers. Nothing is lost, except with fold_scales.
//
// four_bytes(p, j, row) gives one of a lane's two rows for the j-th 16 k of a step. Lane t of four has
// k = 2t, 2t + 8, 2t + 1 and 2t + 9, where an 8-bit fragment expects 4t to 4t + 3. round.cu writes X in that
// same order, so the product is the same. A byte is BYTE_GAIN times its code's value.
#pragma once
#include "decode.cuh"

// Whether a byte includes its group's scale. MXFP4's are powers of two, which fit in an E5M2's exponent.
#define FOLDS_SCALES (ROUND_WEIGHTS || FORMAT == FORMAT_mxfp4 && ROUND_FP8)

#if ROUND_INT8
#define OPERAND_TYPES "s8.s8"
#elif E2M1
#define OPERAND_TYPES "e5m2.e4m3"
#else
#define OPERAND_TYPES "e4m3.e4m3"
#endif

constexpr u32 EACH_BYTE = 0x01010101;
constexpr u32 TOP_BITS = 0x80808080;

// Takes turns between two words' bytes: the odd bytes for row 0, and the even ones for row 1.
INLINE u32 interleave(u32 first, u32 second, u32 row, u32 flags = 0) {
  return pick_bytes(first, second, (row ? 0x6240 : 0x7351) | flags);
}

// The zero point of a row of 4-bit integers. zero_bias() put it there.
INLINE u32 zero_point(const Packed& p, u32 j, u32 row) {
  return ZEROS ? p.meta[ZEROS * (CHUNK_GROUPS + group_of(j))] >> (!row ? 0 : BF16 ? 16 : 20) & 15 : 8;
}

#if ROUND_WEIGHTS
static_assert(FORMAT == FORMAT_int4 && STORED_GROUP, "fold_scales is for int4 in groups");

// A packed scale is at most 2, and a code less its zero point at most 8, or 15 with zero points.
constexpr float BYTE_GAIN = ROUND_FP8 ? 8 : ZEROS ? 4 : 7.875f;

// Works out each weight in fp16, and rounds it. Here the k are 2t, 2t + 1, 2t + 8 and 2t + 9, which saves a shuffle of
// bytes.
INLINE u32 four_bytes(const Packed& p, u32 j, u32 row) {
  u32 packed = scale_pair(p, j);
  u32 scale = splat(to_fp16_pair(from_half(packed, false) * BYTE_GAIN, from_half(packed, true) * BYTE_GAIN), row);
  // As in decode.cuh, a nibble goes into the mantissa of 1024. The odd row's is 16 times too large there.
  u32 bias = (row ? 0xD400 | zero_point(p, j, 1) << 4 : 0xE400 | zero_point(p, j, 0)) * 0x10001;
  u32 pairs[2];
  UNROLLED_FOR (u32 i = 0; i < 2; i++) {
    u32 raised = and_or(p.code[j] >> 8 * i, 0x000F000F << 4 * row, 0x64006400);
    u32 levels = fma_fp16_pairs(raised, row ? 0x2C002C00 : 0x3C003C00, bias);
    // Adding 1536, which is 0x6600, leaves the nearest integer in the low byte.
    pairs[i] = fma_fp16_pairs(levels, scale, ROUND_INT8 ? 0x66006600 : 0x80008000);
  }
#if ROUND_INT8
  return pick_bytes(pairs[0], pairs[1], 0x6420);
#else
  u32 bytes;
  asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f16x2 low, %1; cvt.rn.satfinite.e4m3x2.f16x2 high, %2;"
      " mov.b32 %0, {low, high}; }"
      : "=r"(bytes)
      : "r"(pairs[0]), "r"(pairs[1]));
  return bytes;
#endif
}

#elif E4M3
constexpr float BYTE_GAIN = 1;

INLINE u32 four_bytes(const Packed& p, u32 j, u32 row) { return p.code[2 * j + row]; }

#elif BITS == 8
constexpr float BYTE_GAIN = 1;

// Flipping the top bit turns an offset code into two's complement.
INLINE u32 four_bytes(const Packed& p, u32 j, u32 row) {
  return interleave(p.code[2 * j], p.code[2 * j + 1], 1 - row) ^ TOP_BITS;
}

#elif !E2M1
// E4M3's first 16 codes are 2^-9 apart, so a small size is its own code. A nibble at the top of a byte is 16 times itself.
constexpr float BYTE_GAIN = ROUND_FP8 ? 0x1p-9f : ZEROS ? 1 : 16;

INLINE u32 four_bytes(const Packed& p, u32 j, u32 row) {
  u32 w = p.code[j];
  u32 raised = row ? w : w << 4;
  u32 codes = w >> 4 * row & 15 * EACH_BYTE;
  if (ROUND_INT8 && !ZEROS) return logic<(0xF0 & 0xCC) ^ 0xAA>(raised, 0xF0 * EACH_BYTE, TOP_BITS);
  u32 zeros = zero_point(p, j, row) * EACH_BYTE;
  // The top bits keep one byte from borrowing from the next.
  if (ROUND_INT8) return (codes + TOP_BITS - zeros) ^ TOP_BITS;
  u32 sizes = __vabsdiffu4(codes, zeros);
  return ZEROS ? and_or(TOP_BITS + zeros - codes, TOP_BITS, sizes) : logic<(0x0F & 0xCC) | 0xAA>(raised, TOP_BITS, sizes);
}

#elif ROUND_FP8 && !BF16 && !FOLDS_SCALES
// The top byte of an fp16 is an E5M2, and decode.cuh has placed the bits for that already.
constexpr float BYTE_GAIN = 0x1p-14f;

INLINE u32 four_bytes(const Packed& p, u32 j, u32 row) {
  u32 w = p.code[j];
  return interleave(w, blend(TOP_BITS, w << 7, w >> 3), row) & 0x8E * EACH_BYTE;
}

#else
// Otherwise an E2M1's three bits of size pick from a table of eight bytes. The largest scale of a row is folded in as 2^13,
// which makes the largest code the largest E5M2 of its kind.
constexpr float BYTE_GAIN = ROUND_INT8 ? 2 : FOLDS_SCALES ? 0x1p13f : 1;

// A row's four sizes, a nibble each, from where place() put them.
INLINE u32 size_nibbles(u32 w, u32 row) {
  u32 both = and_or(w, 0x70707070, w >> 1 & 0x07070707);
  if (BF16) {
    u32 odd_row = and_or(w >> 3, 0x00070007, and_or(w >> 7, 0x00400040, w >> 6 & 0x00300030));
    both = and_or(w << 2, 0x07000700, and_or(w << 12, 0x70007000, odd_row));
  }
  return pick_bytes(both, 0, row ? 0x20 : 0x31);
}

// Bytes whose top bits are a row's four signs.
INLINE u32 sign_bytes(u32 w, u32 row, u32 flags) {
  if (!BF16) return interleave(w, w << 7, row, flags);
  return row ? interleave(w << 3, w << 1, 0, flags) : interleave(w, w << 6, 0, flags);
}

// The exponent field of an E5M2 that is 4 times a block's scale, in place. Below 2^-26 of the row's largest, 0.5 times
// the scale would not be a normal number.
INLINE u32 folded_exponent(const Packed& p, u32 j, u32 row) {
  if (!FOLDS_SCALES) return 17 << 2;
  u32 stored = pick_bytes(p.meta[0], 0, 0x4440 | 2 * group_of(j) + row);
  return BF16 ? (max(stored, 227) - 223) * 4 : max(stored, 4 << 2);
}

INLINE u32 four_bytes(const Packed& p, u32 j, u32 row) {
  u32 w = p.code[j];
  u32 sizes = size_nibbles(w, row);
  if (ROUND_INT8) {
    // Twice 0, 0.5, 1, 1.5, 2, 3, 4 and 6, and the negatives of those.
    u32 positive = pick_bytes(0x03020100, 0x0C080604, sizes);
    u32 negative = pick_bytes(0xFDFEFF00, 0xF4F8FAFC, sizes);
    return blend(sign_bytes(w, row, 0x8888), negative, positive);
  }
  // In E5M2, 0.5 to 3 are 12, 8, 6, 4 and 2 codes below 4, and 6 is 2 above.
  u32 four = folded_exponent(p, j, row);
  u32 low = four * (EACH_BYTE << 8) - 0x06080C00;
  u32 high = four * EACH_BYTE + 0x02000000 - 0x0204;
  return and_or(sign_bytes(w, row, 0), TOP_BITS, pick_bytes(low, high, sizes));
}
#endif

// The scales of a lane's two rows for the span that holds one of a step's slices.
INLINE float2 span_scales(const Packed& p, u32 slice) {
  if (!STORED_GROUP || FOLDS_SCALES) return make_float2(1, 1);
  u32 pair = scale_pair(p, 2 * slice);
  return make_float2(from_half(pair, false) * (1 / GROUP_GAIN), from_half(pair, true) * (1 / GROUP_GAIN));
}
