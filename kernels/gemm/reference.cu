// Test data and the right answer. This file reads the stored layouts and includes nothing, so that
// it shares no decoding with the packer or the main loop.
using u8 = unsigned char;
using u16 = unsigned short;
using i64 = long long;

enum Format {
  FORMAT_fp4,
  FORMAT_mxfp4,
  FORMAT_nvfp4,
  FORMAT_nf4,
  FORMAT_table4,
  FORMAT_int4,
  FORMAT_q4_0,
  FORMAT_int8,
  FORMAT_q8_0,
  FORMAT_fp8
};

enum Gate { GATE_none, GATE_silu, GATE_gelu_tanh, GATE_swiglu_oai };

__device__ i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ float widen(u16 h) {
  float f;
  asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h));
  return f;
}

__device__ u16 narrow(float f) {
  u16 h;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(f));
  return h;
}

// Random bytes are no fp16 scale: gives each ggml block a plausible one, of either sign.
extern "C" __global__ void draw_block_scales(u8* weight, i64 blocks) {
  if (thread_index() >= blocks) return;
  u16* d = (u16*)(weight + thread_index() * (FORMAT == FORMAT_q4_0 ? 18 : 34));
  *d = narrow((*d & 1 ? -1 : 1) * (0.005f + 0.015f * *d / 65536) / SCALE_DIVISOR);
}

// Random bytes include NaNs, and are mostly tiny. Gives each an exponent as common as it is among real weights, with
// subnormal ones too. A thread takes 16.
extern "C" __global__ void draw_fp8_weights(u8* weight, i64 count) {
  constexpr unsigned long long EXPONENTS = 0xFEEEDDDDCCCBBA90;
  for (i64 i = i64(blockIdx.x) * 4096 + threadIdx.x; i < min(count, i64(blockIdx.x + 1) * 4096); i += 256) {
    int exponent = EXPONENTS >> 4 * (weight[i] / 8 % 16) & 15;
    weight[i] = weight[i] & 128 | min(exponent * 8 + weight[i] % 8, 126);
  }
}

// Scatters the groups over k; multiplying by a prime larger than k / 32 permutes it.
extern "C" __global__ void draw_group_order(int* g_idx, i64 k) {
  if (thread_index() < k)
    g_idx[blockIdx.y * k + thread_index()] = (thread_index() * 1000003 + blockIdx.y * 977) % k / max(STORED_GROUP, 1);
}

// X as the product sees it, in fp32. A warp covers one Q8_1 block.
extern "C" __global__ void exact_activations(const void* x, float* out, i64 count) {
  i64 i = thread_index();
  if (i >= count) return;
  if (!Q8_1) {
    u16 h = ((const u16*)x)[i];
    out[i] = BF16 ? __uint_as_float(unsigned(h) << 16) : widen(h);
    return;
  }
  float v = ((const float*)x)[i];
  float largest = fabsf(v);
  for (int lane = 0; lane < 32; lane++)
    largest = fmaxf(largest, __shfl_sync(~0u, largest, lane));
  float d = largest / 127;
  out[i] = d ? roundf(v * (1 / d)) * widen(narrow(d)) : 0;
}

// The nearest number of a format, worked out from its bits of fraction and its smallest normal exponent.
__device__ float nearest(float v, int fraction_bits, int least_exponent) {
  float step = ldexpf(1, max(ilogbf(v), least_exponent) - fraction_bits);
  return rintf(v / step) * step;
}

__device__ float nearest_e4m3(float v) { return nearest(v, 3, -6); }

__device__ float largest_in_warp(float mine) {
  for (int apart = 16; apart; apart /= 2)
    mine = fmaxf(mine, __shfl_xor_sync(~0u, mine, apart));
  return mine;
}

// Rounds the fp32 X in place, as act_quant does. A warp takes the `span` columns that share a scale.
extern "C" __global__ void round_exactly(float* x, i64 rows, i64 k, i64 span) {
  i64 spans = (k + span - 1) / span;
  i64 warp = thread_index() / 32;
  i64 first = warp % spans * span;
  i64 end = min(first + span, k);
  if (warp >= rows * spans) return;
  x += warp / spans * k;
  float largest = 0x1p-100f;
  float limit = ROUND_FP8 ? 448 : 127;
  for (i64 col = first + threadIdx.x % 32; col < end; col += 32)
    largest = fmaxf(largest, fabsf(x[col]));
  largest = largest_in_warp(largest);
  for (i64 col = first + threadIdx.x % 32; col < end; col += 32) {
    float scaled = x[col] * (limit / largest);
    x[col] = (ROUND_FP8 ? nearest_e4m3(scaled) : rintf(scaled)) * (largest / limit);
  }
}

struct Weights {
  const u8 *data, *scales;
  const unsigned* zero_points;
  const int* g_idx;
  const float *global_scale, *table;
  i64 n, k;

  // E2M1 or E4M3, worked out from the fields and not by the decoders' shifts. An exponent of 0 is subnormal.
  __device__ static float minifloat(int bits, int exponent_bits, int mantissa_bits) {
    int mantissa = bits % (1 << mantissa_bits);
    int exponent = (bits >> mantissa_bits) % (1 << exponent_bits);
    int bias = (1 << (exponent_bits - 1)) - 1;
    float size = (exponent ? mantissa + (1 << mantissa_bits) : mantissa) * exp2f(max(exponent, 1) - bias - mantissa_bits);
    return bits >> (exponent_bits + mantissa_bits) ? -size : size;
  }

  // With one scale a row, every column falls in group 0.
  static constexpr int GROUP_K = STORED_GROUP ? STORED_GROUP : 1 << 30;

  __device__ float int4_scale(i64 expert, i64 row, i64 group) const {
    return widen(((const u16*)scales)[(expert * ((k + GROUP_K - 1) / GROUP_K) + group) * n + row]);
  }

  // For fold_scales: the power of two at or below a row's largest scale. A whole warp calls it.
  __device__ float range(i64 expert, i64 row) const {
    float largest = 0x1p-126f;
    for (i64 group = threadIdx.x % 32; group * GROUP_K < k; group += 32)
      largest = fmaxf(largest, fabsf(int4_scale(expert, row, group)));
    return ldexpf(1, ilogbf(largest_in_warp(largest)));
  }

  // Rounds level * scale to 8 bits, by the steps in docs/formats.md.
  __device__ static float folded(int level, float scale, float range) {
    float gain = ROUND_FP8 ? 8 : ZEROS ? 4 : 7.875f;
    float relative = BF16 ? nearest(scale / range, 7, -126) : widen(narrow(scale / range));
    float weight = level * widen(narrow(relative * gain));
    return (ROUND_FP8 ? nearest_e4m3(widen(narrow(weight))) : rintf(weight)) * (range / gain);
  }

  __device__ float at(i64 expert, i64 row, int col, float range) const {
    i64 groups = (k + GROUP_K - 1) / GROUP_K;
    i64 group = g_idx ? g_idx[expert * k + col] : col / GROUP_K;
    i64 element = (expert * n + row) * k + col;
    i64 scale = (expert * ((n + BLOCK_ROWS - 1) / BLOCK_ROWS) + row / BLOCK_ROWS) * groups + group;
    if (FORMAT == FORMAT_int4) {
      int q = ((const unsigned*)data)[(expert * k + col) / 8 * n + row] >> 4 * (col % 8) & 15;
      int zero = 8;
      // GPTQ stores each zero point less one.
      if (zero_points)
        zero = ((zero_points[(expert * groups + group) * ((n + 7) / 8) + row / 8] >> 4 * (row % 8) & 15) + 1) % 16;
      float step = int4_scale(expert, row, group);
      return ROUND_WEIGHTS ? folded(q - zero, step, range) : (q - zero) * step;
    }
    if (FORMAT == FORMAT_q4_0) {
      const u8* block = data + element / 32 * 18;
      return ((col % 32 < 16 ? block[2 + col % 16] % 16 : block[2 + col % 16] / 16) - 8) * widen(*(const u16*)block);
    }
    if (FORMAT == FORMAT_q8_0) {
      const u8* block = data + element / 32 * 34;
      return (signed char)block[2 + col % 32] * widen(*(const u16*)block);
    }
    if (FORMAT == FORMAT_int8) {
      int zero = zero_points ? ((const signed char*)zero_points)[scale] : 0;
      return ((signed char)data[element] - zero) * ((const float*)scales)[scale];
    }
    if (FORMAT == FORMAT_fp8) return minifloat(data[element], 4, 3) * ((const float*)scales)[scale];
    int low = data[element / 2] % 16;
    int high = data[element / 2] / 16;
    if (FORMAT == FORMAT_nf4 || FORMAT == FORMAT_table4) return table[col % 2 ? low : high] * ((const float*)scales)[scale];
    float value = minifloat(col % 2 ? high : low, 2, 1);
    if (FORMAT == FORMAT_mxfp4) return value * exp2f(scales[scale] - 127);
    if (FORMAT == FORMAT_nvfp4) return value * minifloat(scales[scale], 4, 3) * global_scale[expert];
    return value * ((const float*)scales)[scale];
  }
};

__device__ float gated(float gate, float up) {
  if (GATE == GATE_silu) return gate / (1 + expf(-gate)) * up;
  if (GATE == GATE_gelu_tanh) return gate / 2 * (1 + tanhf(0.7978845608f * (gate + 0.044715f * gate * gate * gate))) * up;
  gate = fminf(gate, 7);
  return gate / (1 + expf(-1.702f * gate)) * (fmaxf(-7, fminf(up, 7)) + 1);
}

// One warp for each column and TOKENS rows of the output. With `ids`, output row i is the sum
// over `slots` (token, slot) pairs, weighted by `gates` if there are any.
extern "C" __global__ void reference(const float* x, const u8* data, const u8* scales, const unsigned* zero_points,
                                     const int* g_idx, const float* global_scale, const float* table, const float* biases,
                                     const int* ids, const float* gates, float* y, i64 m, i64 n, i64 k, int slots,
                                     int pairs_per_row, int experts) {
  // Eight tokens share the decoding of a weight. In moe each token has experts of its own.
  constexpr int TOKENS = MOE ? 1 : 8;
  constexpr int ROWS = GATE == GATE_none ? 1 : 2;  // of W, for a column
  Weights w{data, scales, zero_points, g_idx, global_scale, table, n, k};
  i64 columns = n / ROWS;
  i64 warp = thread_index() / 32;
  i64 column = warp % columns;
  i64 first = warp / columns * TOKENS;
  if (first >= m) return;
  float total[TOKENS] = {};
  for (i64 pair = first * slots; pair < (first + 1) * slots; pair++) {
    int expert = ids ? ids[pair] : 0;
    if (expert < 0 || expert >= experts) continue;
    const float* tokens = x + pair / pairs_per_row * k;
    float sum[ROWS][TOKENS] = {};
    for (int r = 0; r < ROWS; r++) {
      i64 row = r * columns + column;
      float range = ROUND_WEIGHTS ? w.range(expert, row) : 1;
#pragma unroll 1
      for (int col = threadIdx.x % 32; col < k; col += 32) {
        float weight = w.at(expert, row, col, range);
        for (int t = 0; t < TOKENS; t++)
          if (first + t < m) sum[r][t] += weight * tokens[t * k + col];
      }
      for (int t = 0; t < TOKENS; t++) {
        for (int apart = 16; apart; apart /= 2)
          sum[r][t] += __shfl_xor_sync(~0u, sum[r][t], apart);
        if (biases) sum[r][t] += biases[expert * n + row];
      }
    }
    for (int t = 0; t < TOKENS; t++)
      total[t] += (ROWS == 1 ? sum[0][t] : gated(sum[0][t], sum[ROWS - 1][t])) * (gates ? gates[pair] : 1);
  }
  for (int t = 0; t < TOKENS; t++)
    if (threadIdx.x % 32 == 0 && first + t < m) y[(first + t) * columns + column] = total[t];
}
