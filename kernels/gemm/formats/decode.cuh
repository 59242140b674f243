// Decoders: from a lane's packed words to a tensor-core A fragment. place(), their inverse, tells
// the packer where each code goes.
#pragma once
#include "layout.cuh"

// An entry for each value of a byte, with a 4-byte copy of it in each of the 32 banks.
constexpr u32 TABLE_BYTES = TABLE ? 256 * 128 : 0;

// One lane's share of one tile for one step.
struct alignas(16) Packed {
  u32 code[BITS];
  u32 meta[at_least_one(META_WORDS)];

  INLINE void load(const uint4* tile_codes, const uint4* tile_meta, u32 slot) {
#if IN_BLOCKS
    UNROLLED_FOR (u32 parity = 0; parity < 2; parity++) {
      u32 words[4];
#if ARCH >= 75
      load_matrices(words, tile_codes + 32 * parity + slot);
#else
      UNROLLED_FOR (u32 j = 0; j < 4; j++)
        words[j] = ((const u32*)(tile_codes + 32 * parity + j * MATRIX_CODES))[slot];
#endif
      UNROLLED_FOR (u32 j = 0; j < 4; j++)
        code[2 * j + parity] = words[j];
    }
#else
    UNROLLED_FOR (u32 i = 0; i < BITS / 4; i++)
      ((uint4*)code)[i] = tile_codes[32 * i + slot];
#endif
    // Four neighbouring lanes hold the same two rows, and so read the same scales.
    if constexpr (META_WORDS == 1) meta[0] = ((const u32*)tile_meta)[slot / 4];
    if constexpr (META_WORDS == 2) *(uint2*)meta = ((const uint2*)tile_meta)[slot / 4];
    if constexpr (META_WORDS == 4) *(uint4*)meta = tile_meta[slot / 4];
  }
};

// Which of a chunk's groups holds the j-th 16 k of a step.
INLINE u32 group_of(u32 j) { return j * CHUNK_GROUPS / 4; }

#if Q8_1
// A fragment is 32 k of signed bytes, four to a register. Nibbles become the top of a byte.
INLINE u32 place(u32 code, u32 reg, u32 byte) {
  // Flipping the top bit turns an offset code into two's complement. A nibble comes out 16 times too large,
  // which the row scale undoes.
  return BITS == 4 ? (code ^ 8) << (8 * byte + 4 * (reg % 2)) : (code ^ 128) << 8 * byte;
}

INLINE void expand(u32 (&a)[4], const Packed& p, u32 block) {
  UNROLLED_FOR (u32 i = 0; i < 4; i++)
    a[i] = BITS == 4 ? p.code[2 * block + i / 2] << (i % 2 ? 0 : 4) & 0xF0F0F0F0 : p.code[(4 * block + i) % BITS];
}

#elif E2M1 && !BF16
// With the sign at bit 15 and the other three bits at 11..9, an fp16 is the value times 2^-14.
// Each byte holds one code already there, and a second in the bits left over.
INLINE u32 place(u32 code, u32 reg, u32 half) {
  u32 sign = code >> 3;
  u32 size = code & 7;
  return (reg < 2 ? sign << 7 | size << 1 : sign | size << 4) << (16 * half + (reg % 2 ? 0 : 8));
}

INLINE void expand(u32 (&a)[4], const Packed& p, u32 j, u32) {
  u32 direct = p.code[j];
  u32 folded = blend(0x80808080, direct << 7, direct >> 3);
  // 0x8E00 is the sign and bits 11..9. Code 1 (0.5) is then a subnormal, so no instruction here may flush it.
  a[0] = direct & 0x8E008E00;
  a[1] = direct << 8 & 0x8E008E00;
  a[2] = folded & 0x8E008E00;
  a[3] = folded << 8 & 0x8E008E00;
}

#elif E2M1
// With the sign at bit 15 and the other three bits at 8..6, a bf16 is the value times 2^-126.
// Three codes are that pattern shifted by 0, 3 and 6; the fourth takes bits 14, 13, 11 and 10.
INLINE u32 place(u32 code, u32 reg, u32 half) {
  u32 sign = code >> 3;
  u32 size = code & 7;
  u32 bits = reg < 3 ? (sign << 15 | size << 6) >> 3 * reg : sign << 14 | (size & 4) << 11 | (size & 3) << 10;
  return bits << 16 * half;
}

INLINE void expand(u32 (&a)[4], const Packed& p, u32 j, u32) {
  u32 w = p.code[j];
  UNROLLED_FOR (u32 i = 0; i < 3; i++)
    a[i] = w << 3 * i & 0x81C081C0;
  a[3] = and_or(w << 1, 0x80008000, and_or(w >> 5, 0x01000100, w >> 4 & 0x00C000C0));
  // 0x7E80 is 2^126. With groups, that factor is a part of the group's scale.
  if (!GROUP)
    UNROLLED_FOR (u32 i = 0; i < 4; i++)
      a[i] = mul2(a[i], 0x7E807E80);
}

#elif E4M3
// A word is four k of one row, just as an 8-bit fragment has them. Words take turns between the two rows.
INLINE u32 place(u32 code, u32 reg, u32 half) { return code << (16 * half + reg / 2 * 8); }

INLINE void expand(u32 (&a)[4], const Packed& p, u32 j, u32) {
  UNROLLED_FOR (u32 i = 0; i < 4; i++) {
    // The sign stays at bit 15. The other seven bits move down to the low end of the wider exponent.
    u32 bytes = p.code[2 * j + i % 2] << (i < 2 ? 8 : 0);
    a[i] = and_or(bytes, 0x80008000, BF16 ? bytes >> 4 & 0x07F007F0 : bytes >> 1 & 0x3F803F80);
    // 0x7B80 is 2^120. With groups, that factor is a part of the group's scale.
    if (BF16 && !GROUP) a[i] = mul2(a[i], 0x7B807B80);
  }
}

#elif TABLE
// A byte indexes a shared table of pairs, which has a copy for each lane so that no load conflicts.
INLINE u32 place(u32 code, u32 reg, u32 half) { return code << (8 * reg + 4 * half); }

INLINE void expand(u32 (&a)[4], const Packed& p, u32 j, u32 lane_table) {
  // dp4a picks a byte, scales it and adds the base in one instruction.
  UNROLLED_FOR (u32 i = 0; i < 4; i++)
    asm volatile("ld.shared.u32 %0, [%1];" : "=r"(a[i]) : "r"(__dp4a(p.code[j], 128u << 8 * i, lane_table)));
}

#elif BITS == 4
// A nibble set into the mantissa of 1024 (bf16: 128) is an exact integer; adding the stored bias
// removes that and the zero point. In fp16, odd registers use the next nibble up in place of a shift.
INLINE u32 place(u32 code, u32 reg, u32 half) { return code << (4 * reg + 16 * half); }

INLINE u32 zero_bias(u32 even_row, u32 odd_row) {
  // -(128 + zero) in bf16. In fp16, -(1024 + zero) for the even row and -(64 + zero) for the odd one.
  return BF16 ? 0xC300C300 | even_row | odd_row << 16 : 0xD400E400 | even_row | odd_row << 20;
}

INLINE void expand(u32 (&a)[4], const Packed& p, u32 j, u32) {
  u32 w = p.code[j];
  u32 bias = ZEROS ? p.meta[ZEROS * (CHUNK_GROUPS + group_of(j))] : zero_bias(8, 8);
  UNROLLED_FOR (u32 i = 0; i < 4; i++) {
    u32 b = ZEROS ? splat(bias, i % 2) : (i % 2 ? bias >> 16 : bias & 0xFFFF) * 0x10001;
    // 0x4300 is 128 in bf16. In fp16 0x6400 is 1024, and 0x2C00 is 1/16.
    if (BF16)
      a[i] = add2(and_or(w >> 4 * i, 0x000F000F, 0x43004300), b);
    else if (i % 2)
      a[i] = fma2(and_or(w >> 4 * (i - 1), 0x00F000F0, 0x64006400), 0x2C002C00, b);
    else
      a[i] = add2(and_or(w >> 4 * i, 0x000F000F, 0x64006400), b);
  }
}

#else
// As for nibbles, with bytes offset by 128. bf16 has room for seven bits; the eighth picks the bias.
INLINE u32 place(u32 code, u32 reg, u32 half) { return code << (8 * (reg % 2) + 16 * half); }

INLINE void expand(u32 (&a)[4], const Packed& p, u32 j, u32) {
  UNROLLED_FOR (u32 i = 0; i < 4; i++) {
    // 0xE480 is -(1024 + 128) in fp16. In bf16, 0xC300 is -128, and -256 with bit 7 set.
    u32 w = p.code[2 * j + i / 2];
    u32 bytes = w >> 8 * (i % 2);
    if (BF16)
      a[i] = add2(and_or(bytes, 0x007F007F, 0x43004300), logic<(0x0F & 0xCC) | 0xAA>(bytes, 0x00800080, 0xC300C300));
    else
      a[i] = add2(__byte_perm(w, 0x64646464, i % 2 ? 0x4341 : 0x4240), 0xE480E480);
    // meta has each zero point, negated. A difference has at most eight bits and a sign, so it is exact in bf16 too.
    if (ZEROS) a[i] = add2(a[i], splat(p.meta[ZEROS * (CHUNK_GROUPS + group_of(j))], i % 2));
  }
}
#endif

#if !Q8_1
// The scales of a lane's two rows for the j-th 16 k of a step.
INLINE u32 scale_pair(const Packed& p, u32 j) {
  u32 g = group_of(j);
  if (!BYTE_SCALES) return p.meta[g];
  u32 bytes = __byte_perm(p.meta[g / 2], 0, g % 2 ? 0x4342 : 0x4140);
  // A power of two needs no mantissa, so the packer keeps only the byte that holds the exponent.
  if (FORMAT == FORMAT_mxfp4) return bytes << (BF16 ? 7 : 8);
  // E4M3, moved into place and lifted to scale * 2^7 (bf16: 2^118), which is exact.
  return BF16 ? mul2(mul2(bytes << 4, 0x7B807B80), 0x7A807A80) : mul2(bytes << 7, 0x78007800);
}

INLINE void decode(u32 (&a)[4], const Packed& p, u32 j, u32 lane_table) {
  expand(a, p, j, lane_table);
  if (GROUP) {
    u32 scales = scale_pair(p, j);
    UNROLLED_FOR (u32 i = 0; i < 4; i++)
      a[i] = mul2(a[i], splat(scales, i % 2));
  }
}
#endif

// Fills the table of a table format, and returns the address of this lane's copy.
template <u32 THREADS>
INLINE u32 fill_table(uint4* table, const u16* levels) {
  if constexpr (TABLE) {
    u32 level = levels[threadIdx.x % 16];
    FOUR_TIMES_UNROLLED_FOR (u32 i = threadIdx.x; i < TABLE_BYTES / 16; i += THREADS) {
      // Eight vectors make an entry. Its low nibble picks the first value, and its high nibble the second.
      u32 pair = __shfl_sync(~0u, level, i / 8 % 16) | __shfl_sync(~0u, level, i / 128) << 16;
      table[i] = make_uint4(pair, pair, pair, pair);
    }
    barrier<THREADS>();
  }
  return shared_address(table) + threadIdx.x % 32 * 4;
}
