// The packed weight layout, version 1. It depends on the format and the activation type, never on
// m, act_quant or a config. k is in natural order.
//
//   codes       [expert][panel][step][tile][BITS / 4][lane][16 bytes]
//   meta        [expert][panel][chunk][tile][row pair][META_WORDS]    group scales, then zero points
//   row_scales  [expert][row]                                         fp32, applied to the sums
//   row_biases  [expert][row]                                         fp32, added to the sums
//   levels      [16]                                                  a table format's values
//
// A panel is 64 rows, a tile 16 rows, a step 64 k, and a chunk one scale group or one step,
// whichever is longer. n is padded to a panel and k to K_ALIGN, so weight loads need no bounds checks.
//
// A lane's words are its tensor-core A fragments for the step. Fragment rows g and g + 8 hold the
// tile's rows 2g and 2g + 1: a lane's two outputs for a token are then neighbours in Y.
// With a gate, rows 2i and 2i + 1 are the gate and the up row of Y's column i, so one lane has both.
//
// FP8 in blocks has the same words in another order, in which wgmma can also read them from shared memory. A tile's
// step is [row parity][16 k][lane] words, so each 128 bytes are a matrix of 8 rows by 16 k.
//
// Group scales are stored relative to a power of two in row_scales, so that they keep their
// precision in 16 bits whatever their size.
#pragma once
#include "../ptx/base.cuh"

// The formats with E2M1 codes come first, so that one comparison finds them.
#define FORMAT_fp4 1
#define FORMAT_mxfp4 2
#define FORMAT_nvfp4 3
#define FORMAT_nf4 4
#define FORMAT_table4 5
#define FORMAT_int4 6
#define FORMAT_q4_0 7
#define FORMAT_int8 8
#define FORMAT_q8_0 9
#define FORMAT_fp8 10

#define GATE_none 0
#define GATE_silu 1
#define GATE_gelu_tanh 2
#define GATE_swiglu_oai 3

#define IN_BLOCKS (BLOCK_ROWS > 1)
#define E2M1 (FORMAT <= FORMAT_nvfp4)
#define E4M3 (FORMAT == FORMAT_fp8)
#define TABLE (FORMAT == FORMAT_nf4 || FORMAT == FORMAT_table4)
#define BYTE_SCALES (FORMAT == FORMAT_mxfp4 || FORMAT == FORMAT_nvfp4)

// The most k that any config loads at once. One packed copy then serves them all.
constexpr u32 K_ALIGN = 256;
// GROUP is 0 where a row has one scale and no zero point: there is no meta then.
constexpr u32 CHUNK_K = GROUP > 64 ? GROUP : 64;
constexpr u32 CHUNK_GROUPS = GROUP ? CHUNK_K / GROUP : 0;

// A minifloat's bits, moved into a 16-bit float, are its value over this.
constexpr float SHRINK = E2M1 ? (BF16 ? 0x1p126f : 0x1p14f) : E4M3 ? (BF16 ? 0x1p120f : 0x1p8f) : 1;
// MXFP4's scales reach up to fp16's largest power of two, to leave the most room below.
constexpr float LIFT = FORMAT == FORMAT_mxfp4 && !BF16 ? 2 : 1;
// Packed scales are this many times their own value, which makes up for SHRINK. nvfp4 has factors of its own.
constexpr float GROUP_GAIN = SHRINK * LIFT;
constexpr float ROW_GAIN = !BF16 && !GROUP ? SHRINK : 1 / LIFT;

// Sizes in 16-byte vectors.
constexpr u32 TILE_CODES = 8 * BITS;  // 16 rows by 64 k by BITS, over a vector's 128 bits
constexpr u32 PANEL_CODES = 4 * TILE_CODES;
constexpr u32 MATRIX_CODES = 8;
constexpr u32 TILE_META = 2 * META_WORDS;  // 8 row pairs by META_WORDS, over a vector's 4 words
constexpr u32 PANEL_META = 4 * TILE_META;

static_assert(META_WORDS == CHUNK_GROUPS * (1 + ZEROS) / (1 + BYTE_SCALES), "kernel.yaml disagrees");
static_assert(K_ALIGN % CHUNK_K == 0, "padding adds whole chunks");
static_assert(!IN_BLOCKS || E4M3 && GROUP == 128 && BLOCK_ROWS % 64 == 0, "a block of scales holds whole panels of FP8");

struct Layout {
  u32 panels, steps, chunks;

  INLINE Layout(u32 n, u32 k)
      : panels(ceil_div(n, 64)),
        steps(ceil_div(k, K_ALIGN) * (K_ALIGN / 64)),
        chunks(ceil_div(k, K_ALIGN) * (K_ALIGN / CHUNK_K)) {}

  // Where a tile's first step and first chunk lie, in vectors from the start of its expert.
  INLINE u32 codes(u32 tile) const { return tile / 4 * steps * PANEL_CODES + tile % 4 * TILE_CODES; }
  INLINE u32 meta(u32 tile) const { return tile / 4 * chunks * PANEL_META + tile % 4 * TILE_META; }
};

// One token's share of a step in the q8_1 workspace. It is as long as 64 halves, so the main loop
// moves either kind of activation with the same copies.
struct QuantizedStep {
  signed char q[64];
  float2 scale[2];  // per block of 32: d, and -d * INT_BIAS
  u8 unused[48];
};

// An integer sum that starts from these bits reads as the float INT_BIAS + sum, with no conversion.
// It is 1.5 * 2^23: floats are 1 apart for 2^22 either side of it, and a block's sum is under 2^20.
constexpr float INT_BIAS = 12582912.0f;
constexpr u32 INT_BIAS_BITS = 0x4B400000;
