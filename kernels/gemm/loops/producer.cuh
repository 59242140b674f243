// Keeps the ring full. One thread starts the bulk copies. In moe, a tile's tokens lie anywhere in X, so a whole
// warpgroup gathers them.
#pragma once
#include "ring.cuh"

constexpr u32 GATHERERS = MOE ? 128 : 0;

#if MOE
using Activations = const uint4*;

// Eight neighbouring threads copy one line of a token, and one thread its scales.
struct Tokens {
  static constexpr u32 APART = GATHERERS / 8;
  static constexpr u32 COPIES = ceil_div(TILE_M, APART);
  static constexpr u32 SCALE_COPIES = ceil_div(TILE_M, GATHERERS);
  static constexpr u32 PADDING = ~0u;
  u32 starts[COPIES];  // of this thread's tokens' rows, in vectors
  u32 first_scales[SCALE_COPIES];

  INLINE static u32 bulk_bytes(const Call&, bool) { return 0; }
  INLINE static u32 column(u32 i) { return threadIdx.x % GATHERERS / 8 + i * APART; }
  INLINE static u32 scale_column(u32 i) { return threadIdx.x % GATHERERS + i * GATHERERS; }

  INLINE Tokens(const Call& c, const Work& w) {
    UNROLLED_FOR (u32 i = 0; i < COPIES; i++) {
      int token = w.token(c, min(column(i), TILE_M - 1));
      starts[i] = token < 0 ? PADDING : c.x_row(token) * x_vectors(c.k);
    }
    UNROLLED_FOR (u32 i = 0; i < SCALE_COPIES; i++)
      first_scales[i] = c.x_row(w.token(c, min(scale_column(i), TILE_M - 1))) * (x_vectors(c.k) / 8);
  }

  INLINE void copy(const Call& c, Activations x, Shared& s, u32 stage, u32 unit, bool scaled) const {
    u32 vector = threadIdx.x % 8;
    u32 to = shared_address(s.x(stage) + swizzled(column(0), vector));
    if (TILE_M % APART == 0 || column(0) < TILE_M)
      UNROLLED_FOR (u32 line = 0; line < STAGE_LINES; line++) {
        u32 along = (unit * STAGE_LINES + line) * 8 + vector;
        // Padding, and whatever lies past the end of a row, is zeros.
        const uint4* from = x + along;
        UNROLLED_FOR (u32 i = 0; i < COPIES; i++)
          copy_async(to + (line * LINE_X + i * APART * 8) * 16, from + starts[i],
                     starts[i] != PADDING && along < x_vectors(c.k));
      }
    UNROLLED_FOR (int line = 0; line < int(SCALED_LINES); line++)
      UNROLLED_FOR (u32 i = 0; i < SCALE_COPIES; i++)
        if (scaled && scale_column(i) < TILE_M)
          copy_async(shared_address(s.x_scales(stage, line) + scale_column(i)),
                     c.x_scales + (first_scales[i] + (X_GROUPED ? unit * STAGE_LINES + line : 0)));
    s.full[stage].arrive_after_copies();
  }
};
#else
using Activations = const TensorMap&;

struct Tokens {
  u32 first;

  // A box is no higher than X, since the copy engine is slow to fill rows with zeros. The columns that it then leaves
  // unwritten are never stored.
  INLINE static u32 bulk_bytes(const Call& c, bool scaled) {
    u32 rows = MULTICAST > 1 ? TILE_M : min(c.m, TILE_M);
    return (STAGE_LINES * rows * 8 + (scaled ? STAGE_SCALES : 0)) * 16;
  }

  INLINE Tokens(const Call& c, const Work& w) : first(w.first_token(c)) {}

  INLINE void copy(const Call& c, Activations x, Shared& s, u32 stage, u32 unit, bool scaled) const {
    UNROLLED_FOR (u32 line = 0; line < STAGE_LINES; line++) {
      uint4* to = s.x(stage) + line * LINE_X;
      u32 column = (unit * STAGE_LINES + line) * 64;  // the tensor map counts pairs of bytes
      if (MULTICAST == 1)
        copy_box(to, x, column, first, s.full[stage]);
      else
        multicast_box(to + side() * (LINE_X / 2), x, column, first + side() * (TILE_M / 2), s.full[stage],
                      3 << (cluster_rank() & ~1));
    }
    // Each line's scales lie together, padded to whole tiles.
    if (scaled)
      UNROLLED_FOR (int line = 0; line < int(SCALED_LINES); line++) {
        u32 lines_before = X_GROUPED ? unit * STAGE_LINES + line : 0;
        copy_bulk(s.x_scales(stage, line), c.x_scales + (lines_before * ceil_div(c.m, TILE_M) * TILE_M + first), TILE_M * 4,
                  s.full[stage], cache_policy(false));
      }
  }
};
#endif

INLINE void copy_weights(const Call& c, const Work& w, Shared& s, u32 stage, u32 unit, u64 policy) {
  Layout layout(c.n, c.k);
  UNROLLED_FOR (u32 p = 0; p < PANELS; p++) {
    u32 tile = w.panel_tile(layout, p);
    const uint4* run = c.codes + (layout.codes(tile) + unit * RUN_CODES);
    if (TRANSPOSED)
      // wgmma wants all of a step's rows equally far apart, so there the panels take turns.
      UNROLLED_FOR (u32 step = 0; step < STAGE_STEPS; step++)
        copy_bulk(s.codes(stage, 0) + (step * PANELS + p) * PANEL_CODES, run + step * PANEL_CODES, PANEL_CODES * 16,
                  s.full[stage], policy);
    else
      copy_bulk(s.codes(stage, p), run, RUN_CODES * 16, s.full[stage], policy);
    if (META_WORDS)
      copy_bulk(s.meta(stage, p), c.meta + (layout.meta(tile) + unit * STAGE_K / CHUNK_K * PANEL_META), RUN_META * 16,
                s.full[stage], policy);
  }
}

INLINE void produce(const Call& c, Activations x, Shared& s, u32 warp) {
  // Weights that only one block reads should not push X out of L2.
  u64 policy = cache_policy(c.m <= TILE_M * (MOE ? c.experts : 1));
  Ring ring;
  each_item(c, [&](const Work& w) {
    Tokens tokens(c, w);
    Call weights = w.of_expert(c);
    ROLLED_FOR (u32 unit = w.begin; unit < w.end; unit++, ring.advance()) {
      bool scaled = X_GROUPED || ROUNDED && unit + 1 == w.end;
      // A new barrier counts as having ended a phase of parity 1, so the first lap does not wait.
      s.empty[ring.stage].wait(ring.parity ^ 1);
      if (!MOE || warp == WARPS && elected()) {
        s.full[ring.stage].arrive_expecting(STAGE_WEIGHTS * 16 + Tokens::bulk_bytes(c, scaled));
        copy_weights(weights, w, s, ring.stage, unit, policy);
      }
      tokens.copy(c, x, s, ring.stage, unit, scaled);
    }
  });
  // A thread must outlast its cp.async copies, and a block the other one's arrivals at its barriers.
  if (MOE || MULTICAST > 1)
    ROLLED_FOR (u32 i = 0; i < STAGES; i++, ring.advance())
      s.empty[ring.stage].wait(ring.parity ^ 1);
}
