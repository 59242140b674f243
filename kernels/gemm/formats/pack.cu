// From each format's stored layout (docs/formats.md) to the packed one (layout.cuh).
// Rows are numbered through all experts; blockIdx.y is the expert.
#include "decode.cuh"

#define GGML (FORMAT == FORMAT_q4_0 || FORMAT == FORMAT_q8_0)

// Reads one expert's weights as a checkpoint has them. Rows are counted as they are packed.
struct Stored {
  const u8 *weight, *scales;
  u32 n, k;

  INLINE u32 groups() const { return STORED_GROUP ? ceil_div(k, at_least_one(STORED_GROUP)) : 1; }
  // A checkpoint has all of a gate's rows, and then the up rows.
  INLINE u32 source(u32 row) const { return GATE ? row % 2 * (n / 2) + row / 2 : row; }
  INLINE u64 flat(u32 row) const { return u64(blockIdx.y) * n + source(row); }
  INLINE const u8* block(u32 row, u32 b) const { return weight + (flat(row) * (k / 32) + b) * (2 + 4 * BITS); }

  // Integer codes are unsigned: offset by 8 or 128.
  INLINE u32 code(u32 row, u32 col) const {
    if (FORMAT == FORMAT_int4)
      return ((const u32*)weight)[(u64(blockIdx.y) * (k / 8) + col / 8) * n + source(row)] >> col % 8 * 4 & 15;
    if (E4M3) return weight[flat(row) * k + col];
    if (FORMAT == FORMAT_int8) return weight[flat(row) * k + col] ^ 128;
    if (FORMAT == FORMAT_q8_0) return block(row, col / 32)[2 + col % 32] ^ 128;
    if (FORMAT == FORMAT_q4_0) return block(row, col / 32)[2 + col % 16] >> col % 32 / 16 * 4 & 15;
    // Table formats keep even k in the high nibble, as bitsandbytes does. E2M1 keeps it in the low one.
    return weight[(flat(row) * k + col) / 2] >> (col % 2 != TABLE ? 4 : 0) & 15;
  }

  INLINE u32 scale_byte(u32 row, u32 group) const { return scales[flat(row) * groups() + group]; }

  INLINE float scale(u32 row, u32 group) const {
    if (GGML) return from_fp16(*(const u16*)block(row, group));
    if (FORMAT == FORMAT_int4)
      return from_fp16(((const u16*)scales)[(u64(blockIdx.y) * groups() + group) * n + source(row)]);
    if (IN_BLOCKS)
      return (
          (const float*)scales)[(u64(blockIdx.y) * ceil_div(n, BLOCK_ROWS) + source(row) / BLOCK_ROWS) * groups() + group];
    if (FORMAT != FORMAT_mxfp4) return ((const float*)scales)[flat(row) * groups() + group];
    // A block of zeros may carry any exponent, and must not set the row's range.
    const uint4 codes = ((const uint4*)weight)[flat(row) * groups() + group];
    return (codes.x | codes.y | codes.z | codes.w) & 0x77777777 ? ldexpf(1, int(scale_byte(row, group)) - 127) : 0;
  }
};

// Dividing by it is exact. It is at least the smallest normal float, so that zeros can be divided too.
INLINE float power_of_two_below(float v) { return __uint_as_float(max(__float_as_uint(v) & 0x7F800000, 0x00800000)); }

// Levels are packed over this, so that a table of any size fits 16 bits.
INLINE float table_range(const float* table) {
  float largest = 0;
  for (u32 i = 0; TABLE && i < 16; i++)
    largest = fmaxf(largest, fabsf(table[i]));
  return TABLE ? power_of_two_below(largest) : 1;
}

// Act-order: lists k group by group, so that each group's weights lie together.
KERNEL pack_order(const u32* g_idx, u32* order, u32 k) {
  u32 group = thread_in_grid();
  u32 next = group * STORED_GROUP;
  u32 end = min(next + STORED_GROUP, k);
  g_idx += u64(blockIdx.y) * k;
  order += u64(blockIdx.y) * k;
  for (u32 col = 0; col < k && next < end; col++)
    if (g_idx[col] == group) order[next++] = col;
  // A group with too few columns is the caller's mistake, but must not leave a wild index.
  while (next < end)
    order[next++] = 0;
}

// One thread for each row: its row scale, bias, group scales and zero points.
KERNEL pack_scales(const u8* weight, const u8* scales, const u32* zero_points, const float* global_scale, const float* table,
                   const float* biases, u32* meta, float* row_scales, float* row_biases, u16* levels, u32 n, u32 k) {
  Stored stored{weight, scales, n, k};
  Layout layout(n, k);
  u32 row = thread_in_grid();
  u32 groups = stored.groups();
  u64 panel = u64(blockIdx.y) * layout.panels + row / 64;
  if (TABLE && row < 16 && blockIdx.y == 0) levels[row] = to_half(table[row] / table_range(table));
  if (BIAS) row_biases[panel * 64 + row % 64] = row < n ? biases[stored.flat(row)] : 0;

  // What the decoder's output must be multiplied by, apart from the format's own scales.
  float gain = Q8_1 && BITS == 4 ? 0x1p-4f : table_range(table) * ROW_GAIN;
  // Padding rows keep 0. nvfp4's factor completes what scale_pair() starts: 2^7 * 2^7, or 2^118 * 2^8.
  float range = 0;
  if (row < n && FORMAT == FORMAT_nvfp4) {
    range = global_scale[blockIdx.y] * (BF16 ? 0x1p8f : 0x1p7f);
  } else if (row < n && !STORED_GROUP) {
    range = stored.scale(row, 0);
  } else if (row < n) {
    for (u32 g = 0; g < groups; g++)
      range = fmaxf(range, fabsf(stored.scale(row, g)));
    range = power_of_two_below(range);
  }
  row_scales[panel * 64 + row % 64] = range * gain;

  for (u32 g = 0; g < layout.chunks * CHUNK_GROUPS; g++) {
    u32 chunk = g / at_least_one(CHUNK_GROUPS);
    u32 within = g % at_least_one(CHUNK_GROUPS);
    u32 group = STORED_GROUP ? g : 0;
    u32* record = meta + ((panel * layout.chunks + chunk) * 32 + row % 64 / 2) * META_WORDS;
    bool real = row < n && group < groups;
    u32 bits = 0;
    if (real && FORMAT == FORMAT_nvfp4) {
      bits = stored.scale_byte(row, g) & 127;
    } else if (real) {
      bits = to_half((STORED_GROUP ? stored.scale(row, g) / range : 1) * GROUP_GAIN);
      if (BYTE_SCALES) bits >>= BF16 ? 7 : 8;
    }
    if (BYTE_SCALES)
      ((u8*)record)[2 * within + row % 2] = bits;
    else
      ((u16*)record)[2 * within + row % 2] = bits;
#if ZEROS && BITS == 8
    float zero = real ? ((const signed char*)zero_points)[stored.flat(row) * groups + group] : 0;
    ((u16*)record)[2 * (CHUNK_GROUPS + within) + row % 2] = to_half(-zero);
#elif ZEROS
    // GPTQ stores each zero point less one.
    const u32* words = zero_points + (u64(blockIdx.y) * groups + group) * ceil_div(n, 8);
    u32 zero = real ? (words[stored.source(row) / 8] >> stored.source(row) % 8 * 4) + 1 & 15 : 0;
    ((u16*)record)[2 * (CHUNK_GROUPS + within) + row % 2] = zero_bias(zero, zero) >> row % 2 * 16;
#endif
  }
}

// One block for each panel and step; one thread for each lane of each tile.
KERNEL pack_codes(const u8* weight, const u32* order, u32* codes, u32 n, u32 k) {
  Stored stored{weight, nullptr, n, k};
  u32 steps = Layout(n, k).steps;
  u32 tile = threadIdx.x / 32;
  u32 lane = threadIdx.x % 32;
  u32 first_row = blockIdx.x / steps * 64 + tile * 16 + lane / 4 * 2;
  u32 first_col = blockIdx.x % steps * 64;
  codes += ((u64(blockIdx.y) * gridDim.x + blockIdx.x) * PANEL_CODES + tile * TILE_CODES + (IN_BLOCKS ? 0 : lane)) * 4;

  // A fragment register holds WIDTH neighbouring k of one row; a word holds REGISTERS of them.
  // Those are neighbours, except that an E4M3 word has both registers of one row.
  constexpr u32 WIDTH = Q8_1 ? 4 : 2;
  constexpr u32 REGISTERS = 32 / BITS / WIDTH;
  ROLLED_FOR (u32 w = 0; w < BITS; w++) {
    u32 word = 0;
    UNROLLED_FOR (u32 e = 0; e < REGISTERS * WIDTH; e++) {
      u32 reg = E4M3 ? w / 2 * 4 + w % 2 + e / WIDTH * 2 : w * REGISTERS + e / WIDTH;
      u32 row = first_row + reg % 2;
      u32 col = first_col + (reg / 2 * 4 + lane % 4) * WIDTH + e % WIDTH;
      if (row < n && col < k)
        word |= place(stored.code(row, order ? order[u64(blockIdx.y) * k + col] : col), reg % 4, e % WIDTH);
    }
    // A lane's first four words are one vector. With 8 bits, its next four lie after all 32 lanes'.
    codes[IN_BLOCKS ? w % 2 * 128 + w / 2 * 32 + lane : w / 4 * 128 + w % 4] = word;
  }
}
