// What goes on a warp's fp32 sums after the main loop, where it costs no precision and little time.
#pragma once
#include "../loops/operands.cuh"
#include "store.cuh"

#if ROUNDED
// Row scales were packed for the 16-bit decoders.
constexpr float SUM_GAIN = 1 / (ROW_GAIN * BYTE_GAIN);
#else
constexpr float SUM_GAIN = 1;
#endif

// Of all the sums that will be added up for one expert, one gets the bias.
INLINE bool adds_bias(const Call& c, const Work& w, u32 team) {
  return team == 0 && (BY_SLOT || w.part == 0) && !w.unrouted(c);
}

#if TRANSPOSED
// A panel's even rows share a scale, and so do its odd ones. Those are loaded before the main loop, which hides the wait.
struct RowFactors {
  float2 scales[ROW_TILES / 4];

  INLINE RowFactors(const Call& c, const Work& w, u32) {
    UNROLLED_FOR (u32 p = 0; p < ROW_TILES / 4; p++)
      scales[p] = load_early(c.row_scales + w.panel_tile(Layout(c.n, c.k), p) * 8);
  }

  INLINE void apply(Sums& sums, const Call& c, const Work& w, u32 team) const {
    const float4* biases = (const float4*)w.of_expert(c).row_biases + threadIdx.x % 4;
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++) {
      float4 four = BIAS && adds_bias(c, w, team) ? biases[w.row_tile(Layout(c.n, c.k), 0, r) * 4] : float4{};
      float bias[4] = {four.x, four.y, four.z, four.w};
      UNROLLED_FOR (u32 t = 0; t < WARP_TOKEN_TILES; t++)
        UNROLLED_FOR (u32 i = 0; i < 4; i++)
          sums[r][t][i] = fmaf(sums[r][t][i], (i % COLUMN_ROWS ? scales[r / 4].y : scales[r / 4].x) * SUM_GAIN, bias[i]);
    }
  }
};
#else
// `scales(i)` gives the scales of rounded X for the tile's tokens 2i and 2i + 1.
template <class Scales>
INLINE void scale_tokens(Sums& sums, Scales scales) {
  UNROLLED_FOR (u32 t = 0; t < TOKEN_TILES; t++) {
    float2 pair = scales(t * 4 + threadIdx.x % 4);
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
      UNROLLED_FOR (u32 i = 0; i < 4; i++)
        sums[r][t][i] *= i % 2 ? pair.y : pair.x;
  }
}

// The scales and biases of a lane's rows. They are loaded before the main loop, which hides the wait.
struct RowFactors {
  float2 scales[ROW_TILES], biases[ROW_TILES];
  float share = 1;  // by slot, the pair's gate

  INLINE RowFactors(const Call& c, const Work& w, u32 warp_n) {
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++) {
      u32 pair = w.row_tile(Layout(c.n, c.k), warp_n, r) * 8 + threadIdx.x % 32 / 4;
      scales[r] = load_early(c.row_scales + pair);
      if (BIAS) biases[r] = load_early(c.row_biases + pair);
    }
    if (BY_SLOT && c.gates && !w.unrouted(c)) share = c.gates[c.own_pair];
  }

  INLINE void apply(Sums& sums, const Call& c, const Work& w, u32 team) const {
    bool biased = adds_bias(c, w, team);
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
      UNROLLED_FOR (u32 i = 0; i < 4; i++) {
        float scale = (i < 2 ? scales[r].x : scales[r].y) * SUM_GAIN * share;
        float bias = BIAS && biased ? (i < 2 ? biases[r].x : biases[r].y) * share : 0;
        UNROLLED_FOR (u32 t = 0; t < TOKEN_TILES; t++)
          sums[r][t][i] = BIAS ? fmaf(sums[r][t][i], scale, bias) : sums[r][t][i] * scale;
      }
  }
};
#endif
