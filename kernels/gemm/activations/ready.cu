// Work on X that a call must do before the main loop. Both kernels are timed.
#include "../formats/layout.cuh"

// Quantises fp32 X as ggml's Q8_1 does. Q8_1's block sum is not needed: weights are made signed.
KERNEL quantize_activations(const float* x, QuantizedStep* out, u32 k, u32 rows) {
  // Eight lanes take a block of 32, a float4 each. A row is rounded up to whole steps, with zeros.
  u32 blocks = ceil_div(k, 64) * 2;
  u64 index = thread_in_grid() / 8;
  u64 row = index / blocks;
  u32 block = index % blocks;
  u32 quarter = threadIdx.x % 8;
  float4 v = row < rows && block * 32 < k ? ((const float4*)(x + row * k))[block * 8 + quarter] : float4{};
  float largest = fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
  UNROLLED_FOR (u32 apart = 1; apart < 8; apart *= 2)
    largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, apart));
  // Not before the shuffles, which need every lane.
  if (row >= rows) return;

  float d = largest / 127;
  float inverse = d ? 1 / d : 0;
  QuantizedStep& step = out[index / 2];
  ((char4*)step.q)[block % 2 * 8 + quarter] =
      make_char4(roundf(v.x * inverse), roundf(v.y * inverse), roundf(v.z * inverse), roundf(v.w * inverse));
  // ggml divides by the fp32 d, but stores it in fp16.
  d = from_fp16(to_fp16(d));
  if (quarter == 0) step.scale[block % 2] = make_float2(d, -d * INT_BIAS);
}

// Puts X's columns in the order that act-order weights were packed in. With `ids`, each
// (token, slot) pair gets a row in its own expert's order.
KERNEL permute_activations(const u16* x, const u32* order, const u32* ids, u16* out, u32 k, u32 pairs_per_row, u32 experts) {
  u64 row = blockIdx.x;
  u32 column = blockIdx.y * blockDim.x + threadIdx.x;
  u32 expert = ids ? ids[row] : 0;
  if (column < k && expert < experts) out[row * k + column] = x[row / pairs_per_row * k + order[u64(expert) * k + column]];
}
