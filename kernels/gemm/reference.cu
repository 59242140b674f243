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
  FORMAT_q8_0
};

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
  *d = narrow((*d & 1 ? -1 : 1) * (0.005f + 0.015f * *d / 65536));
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
  float v = ((const float*)x)[i],
        largest = fabsf(v);
  for (int lane = 0; lane < 32; lane++)
    largest = fmaxf(largest, __shfl_sync(~0u, largest, lane));
  float d = largest / 127;
  out[i] = d ? roundf(v * (1 / d)) * widen(narrow(d)) : 0;
}

struct Weights {
  const u8 *data, *scales;
  const unsigned* zero_points;
  const int* g_idx;
  const float *global_scale, *table;
  i64 n, k;

  // E2M1 or E4M3, worked out from the fields and not by the decoders' shifts. An exponent of 0 is subnormal.
  __device__ static float minifloat(int bits, int exponent_bits, int mantissa_bits) {
    int mantissa = bits % (1 << mantissa_bits),
        exponent = (bits >> mantissa_bits) % (1 << exponent_bits);
    int bias = (1 << (exponent_bits - 1)) - 1;
    float size =
        (exponent ? mantissa + (1 << mantissa_bits) : mantissa) * exp2f(max(exponent, 1) - bias - mantissa_bits);
    return bits >> (exponent_bits + mantissa_bits) ? -size : size;
  }

  __device__ float at(i64 expert, i64 row, int col) const {
    // With one scale a row, every column falls in group 0.
    constexpr int SPAN = STORED_GROUP ? STORED_GROUP : 1 << 30;
    i64 groups = (k + SPAN - 1) / SPAN,
        group = g_idx ? g_idx[expert * k + col] : col / SPAN;
    i64 element = (expert * n + row) * k + col,
        scale = (expert * n + row) * groups + group;
    if (FORMAT == FORMAT_int4) {
      int q = ((const unsigned*)data)[(expert * k + col) / 8 * n + row] >> 4 * (col % 8) & 15,
          zero = 8;
      // GPTQ stores each zero point less one.
      if (zero_points)
        zero = ((zero_points[(expert * groups + group) * ((n + 7) / 8) + row / 8] >> 4 * (row % 8) & 15) + 1) % 16;
      return (q - zero) * widen(((const u16*)scales)[(expert * groups + group) * n + row]);
    }
    if (FORMAT == FORMAT_q4_0) {
      const u8* block = data + element / 32 * 18;
      return ((col % 32 < 16 ? block[2 + col % 16] % 16 : block[2 + col % 16] / 16) - 8) * widen(*(const u16*)block);
    }
    if (FORMAT == FORMAT_q8_0) {
      const u8* block = data + element / 32 * 34;
      return (signed char)block[2 + col % 32] * widen(*(const u16*)block);
    }
    if (FORMAT == FORMAT_int8) return (signed char)data[element] * ((const float*)scales)[scale];
    int low = data[element / 2] % 16,
        high = data[element / 2] / 16;
    if (FORMAT == FORMAT_nf4 || FORMAT == FORMAT_table4)
      return table[col % 2 ? low : high] * ((const float*)scales)[scale];
    float value = minifloat(col % 2 ? high : low, 2, 1);
    if (FORMAT == FORMAT_mxfp4) return value * exp2f(scales[scale] - 127);
    if (FORMAT == FORMAT_nvfp4) return value * minifloat(scales[scale], 4, 3) * global_scale[expert];
    return value * ((const float*)scales)[scale];
  }
};

// One warp for each weight row and TOKENS rows of the output. With `ids`, output row i is the sum
// over `slots` (token, slot) pairs, weighted by `gates` if there are any.
extern "C" __global__ void reference(const float* x, const u8* data, const u8* scales, const unsigned* zero_points,
                                     const int* g_idx, const float* global_scale, const float* table, const int* ids,
                                     const float* gates, float* y, i64 m, i64 n, i64 k, int slots, int pairs_per_row,
                                     int experts) {
  // Eight tokens share the decoding of a weight. In moe each token has experts of its own.
  constexpr int TOKENS = MOE ? 1 : 8;
  Weights w{data, scales, zero_points, g_idx, global_scale, table, n, k};
  i64 warp = thread_index() / 32,
      row = warp % n,
      first = warp / n * TOKENS;
  if (first >= m) return;
  float sum[TOKENS] = {};
  for (i64 pair = first * slots; pair < (first + 1) * slots; pair++) {
    int expert = ids ? ids[pair] : 0;
    if (expert < 0 || expert >= experts) continue;
    const float* tokens = x + pair / pairs_per_row * k;
#pragma unroll 1
    for (int col = threadIdx.x % 32; col < k; col += 32) {
      float weight = w.at(expert, row, col) * (gates ? gates[pair] : 1);
      for (int t = 0; t < TOKENS; t++)
        if (first + t < m) sum[t] += weight * tokens[t * k + col];
    }
  }
  for (int t = 0; t < TOKENS; t++) {
    for (int apart = 16; apart; apart /= 2)
      sum[t] += __shfl_xor_sync(~0u, sum[t], apart);
    if (threadIdx.x % 32 == 0 && first + t < m) y[(first + t) * n + row] = sum[t];
  }
}
