// What goes on a warp's fp32 sums after the main loop, where it costs no precision and little time.
#pragma once
#include "operands.cuh"

// `scales(i)` gives the scales of rounded X for the tile's tokens 2i and 2i + 1.
template <class Scales>
INLINE void scale_tokens(Sums& sums, Scales scales) {
  UNROLL for (u32 t = 0; t < TOKEN_TILES; t++) {
    float2 pair = scales(t * 4 + threadIdx.x % 4);
    UNROLL for (u32 r = 0; r < ROW_TILES; r++)
      UNROLL for (u32 i = 0; i < 4; i++)
        sums[r][t][i] *= i % 2 ? pair.y : pair.x;
  }
}

// The scales and biases of a lane's rows. They are loaded before the main loop, which hides the wait.
struct RowFactors {
  float2 scales[ROW_TILES], biases[ROW_TILES];

  INLINE RowFactors(const Call& c, const Work& w, u32 warp_n) {
    UNROLL for (u32 r = 0; r < ROW_TILES; r++) {
      u32 pair = w.row_tile(Layout(c.n, c.k), warp_n, r) * 8 + threadIdx.x % 32 / 4;
      scales[r] = load_early(c.row_scales + pair);
      if (BIAS) biases[r] = load_early(c.row_biases + pair);
    }
  }

  INLINE void apply(Sums& sums, const Call& c, const Work& w, u32 team) const {
#if ROUNDED
    // Row scales were packed for the 16-bit decoders.
    constexpr float GAIN = 1 / (ROW_GAIN * BYTE_GAIN);
#else
    constexpr float GAIN = 1;
#endif
    // Of all the sums that will be added up, one gets the bias.
    bool adds_bias = team == 0 && w.part == 0 && !w.unrouted(c);
    UNROLL for (u32 r = 0; r < ROW_TILES; r++)
      UNROLL for (u32 i = 0; i < 4; i++) {
        float scale = (i < 2 ? scales[r].x : scales[r].y) * GAIN,
              bias = BIAS && adds_bias ? (i < 2 ? biases[r].x : biases[r].y) : 0;
        UNROLL for (u32 t = 0; t < TOKEN_TILES; t++)
          sums[r][t][i] = BIAS ? fmaf(sums[r][t][i], scale, bias) : sums[r][t][i] * scale;
      }
  }
};
