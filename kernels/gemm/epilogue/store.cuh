// From whole sums to Y, through the gate if there is one.
#pragma once
#include "../loops/work.cuh"

constexpr u32 COLUMN_ROWS = GATE ? 2 : 1;  // the rows of W behind a column of Y

// Each activation is its input times a sigmoid.
INLINE float gated(float gate, float up) {
  float logit = gate;
  if (GATE == GATE_gelu_tanh) logit = 1.5957691216f * gate * fmaf(0.044715f * gate, gate, 1);  // 2 sqrt(2 / pi)
  if (GATE == GATE_swiglu_oai) {
    // Not fminf, which would turn a NaN into a number.
    gate = gate > 7 ? 7 : gate;
    up = (up > 7 ? 7 : up < -7 ? -7 : up) + 1;
    logit = 1.702f * gate;
  }
  return __fdividef(gate, 1 + __expf(-logit)) * up;
}

INLINE void store_pair(u16* y, float a, float b) { *(u32*)y = to_half2(a, b); }
INLINE void store_pair(float* y, float a, float b) { *(float2*)y = make_float2(a, b); }
INLINE void store_one(u16* y, float a) { *y = to_half(a); }
INLINE void store_one(float* y, float a) { *y = a; }

// Stores what a lane's two rows come to. `has_second` is false only past the end of an odd n.
INLINE void store_rows(Output* y, float first, float second, bool has_second) {
  if (GATE) return store_one(y, gated(first, second));
  // A pair is one store, which must be aligned to its size. With an odd n, every other token's is not.
  if (!ODD_N) return store_pair(y, first, second);
  store_one(y, first);
  if (has_second) store_one(y + 1, second);
}

INLINE float4 as_vector(const float (&v)[4]) { return make_float4(v[0], v[1], v[2], v[3]); }

INLINE Output* output_at(const Call& c, int token, u32 row) {
  return c.y + u64(u32(token)) * (c.n / COLUMN_ROWS) + row / COLUMN_ROWS;
}

#if TRANSPOSED
// Stores what a lane's four rows come to, all at once.
INLINE void store_four_rows(Output* y, float4 v) {
  if (GATE) return store_pair(y, gated(v.x, v.y), gated(v.z, v.w));
  *(uint2*)y = make_uint2(to_half2(v.x, v.y), to_half2(v.z, v.w));
}
static_assert(!WIDE_OUTPUT && !ODD_N, "four rows are one aligned store");

INLINE void store_fragment(const Call& c, const Work& w, u32 fragment, float4 v) {
  u32 row = (w.first_row_tile + fragment / TOKEN_TILES) * 16 + threadIdx.x % 4 * 4;
  int token = w.token(c, fragment % TOKEN_TILES * 8 + threadIdx.x % 32 / 4);
  if (token >= 0 && row < c.n) store_four_rows(output_at(c, token, row), v);
}

// Stores a warp's sums as they stand in its registers.
INLINE void store_sums(const Call& c, const Work& w, const Sums& sums, u32 warp) {
  u32 row = w.first_row_tile * 16 + threadIdx.x % 4 * 4;
  UNROLLED_FOR (u32 t = 0; t < WARP_TOKEN_TILES; t++) {
    int token = w.token(c, token_tile_of(warp, t) * 8 + threadIdx.x % 32 / 4);
    Output* y = output_at(c, token, row);
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
      if (token >= 0 && row + 16 * r < c.n) store_four_rows(y + 16 * r / COLUMN_ROWS, as_vector(sums[r][t]));
  }
}
#else
// v.x and v.y are the lane's first row for its two tokens, and v.z and v.w its second row.
INLINE void store_fragment(const Call& c, const Work& w, u32 fragment, float4 v) {
  u32 lane = threadIdx.x % 32;
  u32 row = (w.first_row_tile + fragment / TOKEN_TILES) * 16 + lane / 4 * 2;
  UNROLLED_FOR (u32 i = 0; i < 2; i++) {
    int token = w.token(c, fragment % TOKEN_TILES * 8 + lane % 4 * 2 + i);
    if (token >= 0 && row < c.n) store_rows(output_at(c, token, row), i ? v.y : v.x, i ? v.w : v.z, row + 1 < c.n);
  }
}

// Stores a warp's sums as they stand in its registers.
INLINE void store_sums(const Call& c, const Work& w, const Sums& sums, u32 warp) {
  u32 lane = threadIdx.x % 32;
  u32 row = (w.first_row_tile + warp) * 16 + lane / 4 * 2;
  UNROLLED_FOR (u32 t = 0; t < 2 * TOKEN_TILES; t++) {
    int token = w.token(c, t / 2 * 8 + lane % 4 * 2 + t % 2);
    Output* y = output_at(c, token, row);
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++) {
      u32 below = r * WARPS_N * 16;
      if (token >= 0 && row + below < c.n)
        store_rows(y + below / COLUMN_ROWS, sums[r][t / 2][t % 2], sums[r][t / 2][2 + t % 2], row + below + 1 < c.n);
    }
  }
}
#endif
