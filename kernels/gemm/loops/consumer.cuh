// A math warp of the wgmma loop. It decodes weights into registers, and multiplies them by X in shared memory.
#pragma once
#include "../epilogue/scaling.cuh"
#include "../ptx/wgmma.cuh"
#include "ring.cuh"

constexpr u32 SLICES = STEPS * STEP_SLICES;  // for each team and stage
static_assert(WARPS_N % 4 == 0, "four warps issue a wgmma together");
static_assert(DEPTH <= (SPAN ? SPAN / 32 : STEP_SLICES), "a batch stays within a span, or else a step");

struct Consumer {
  Shared& s;
  u32 team, warp_n, table;
  Ring ring;
  u32 last_stage = 0;

  // Describes the team's share of the current stage's X, for one slice.
  INLINE u64 tokens(u32 slice) const {
    u32 first = descriptor_start(s.x(0), 1);  // a swizzled layout ignores the stride
    return token_descriptor(first + ring.stage * STAGE_X + (team * LINES + slice / 4) * LINE_X + slice % 4 * 2);
  }

  INLINE void load(Packed& packed, u32 step, u32 r) const { s.load(packed, ring.stage, team * STEPS + step, warp_n, r); }

#if SPAN
  static constexpr u32 SPAN_SLICES = SPAN / 32;
  static constexpr u32 SPAN_STEPS = ceil_div(SPAN, 64);

  // Starts a span of one row tile, DEPTH slices at a time, so that later ones are decoded while earlier ones run.
  template <u32 TOKENS>
  INLINE void start_span(Product (&products)[TOKEN_TILES][4], const Packed (&packed)[SPAN_STEPS], u32 first) const {
    UNROLLED_FOR (u32 batch = 0; batch < SPAN_SLICES; batch += DEPTH) {
      u32 a[DEPTH][4];
      UNROLLED_FOR (u32 j = 0; j < DEPTH; j++)
        decode_slice(a[j], packed[(batch + j) / 2], (first + batch + j) % 2, table);
      pin(a);
      wgmma_fence();
      UNROLLED_FOR (u32 j = 0; j < DEPTH; j++)
        wgmma<TOKENS>(products, a[j], tokens(first + batch + j), batch + j > 0);
    }
    wgmma_commit();
  }

  // A warpgroup waits for each span and then scales it. The other warpgroups use the tensor cores meanwhile.
  template <u32 TOKENS>
  INLINE void multiply(Sums& sums, const Work& w) {
    constexpr u32 TURNS_IN_STAGE = SLICES / SPAN_SLICES * ROW_TILES;
    Product products[TOKEN_TILES][4] = {};
    ROLLED_FOR (u32 unit = w.begin; unit < w.end; unit++, ring.advance()) {
      s.full[ring.stage].wait(ring.parity);
      Packed packed[TURNS_IN_STAGE][SPAN_STEPS];
      auto load_turn = [&](u32 turn) {
        UNROLLED_FOR (u32 i = 0; i < SPAN_STEPS; i++)
          load(packed[turn][i], turn / ROW_TILES * SPAN / 64 + i, turn % ROW_TILES);
      };
      load_turn(0);
      UNROLLED_FOR (u32 turn = 0; turn < TURNS_IN_STAGE; turn++) {
        u32 r = turn % ROW_TILES;
        u32 first = turn / ROW_TILES * SPAN_SLICES;
        start_span<TOKENS>(products, packed[turn], first);
        float2 scales = span_scales(packed[turn][0], first % 2);
        if (!E4M3 && turn + 1 < TURNS_IN_STAGE) load_turn(turn + 1);
        const float2* line_scales = (const float2*)s.x_scales(ring.stage, team * LINES + first / 4) + threadIdx.x % 4;
        wgmma_wait<0>();
        pin(products);
        // E4M3 codes go to wgmma as they are, so their registers are free only now.
        if (E4M3 && turn + 1 < TURNS_IN_STAGE) load_turn(turn + 1);
        UNROLLED_FOR (u32 t = 0; t < TOKENS / 8; t++)
          add_span(sums[r][t], products[t], scales, X_GROUPED ? line_scales[t * 4] : float2{});
        pin(sums[r]);
      }
      last_stage = ring.stage;
      s.release(last_stage, unit + 1 < w.end);
    }
  }
#else
  // Multiplies DEPTH slices, and returns with only those products still running. The caller
  // decodes the next ones meanwhile, into other registers.
  template <u32 TOKENS>
  INLINE void multiply_batch(Running (&sums)[ROW_TILES][TOKEN_TILES][4], const Packed (&packed)[ROW_TILES],
                             u32 first) const {
    u32 a[DEPTH][ROW_TILES][4];
    UNROLLED_FOR (u32 j = 0; j < DEPTH; j++)
      UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++) {
        decode_slice(a[j][r], packed[r], first % STEP_SLICES + j, table);
        pin(a[j][r]);
      }
    // The hardware requires this between a write to a register and a wgmma that reads it.
    wgmma_fence();
    UNROLLED_FOR (u32 j = 0; j < DEPTH; j++)
      UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
        wgmma<TOKENS>(sums[r], a[j][r], tokens(first + j), true);
    wgmma_commit();
    wgmma_wait<1>();
  }

  template <u32 TOKENS>
  INLINE void multiply(Sums& sums, const Work& w) {
    Running running[ROW_TILES][TOKEN_TILES][4] = {};
    pin(running);
    ROLLED_FOR (u32 unit = w.begin; unit < w.end; unit++, ring.advance()) {
      s.full[ring.stage].wait(ring.parity);
      // The next step's codes load while this one's are decoded. E4M3 codes go to wgmma as they are, and loading
      // them early would take a third set of registers.
      constexpr u32 AHEAD = ROUNDED && E4M3 ? 0 : 1;
      Packed packed[STEPS][ROW_TILES];
      auto load_step = [&](u32 step) {
        UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
          load(packed[step][r], step, r);
      };
      if (AHEAD) load_step(0);
      UNROLLED_FOR (u32 slice = 0; slice < SLICES; slice += DEPTH) {
        u32 step = slice / STEP_SLICES;
        if (slice % STEP_SLICES == 0 && step + AHEAD < STEPS) load_step(step + AHEAD);
        multiply_batch<TOKENS>(running, packed[step], slice);
        // Only now have the products that read the previous stage all retired.
        if (slice == 0) s.release(last_stage, unit > w.begin);
      }
      last_stage = ring.stage;
    }
    wgmma_wait<0>();
    pin(running);
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
      UNROLLED_FOR (u32 t = 0; t < TOKEN_TILES; t++)
        UNROLLED_FOR (u32 i = 0; i < 4; i++)
          sums[r][t][i] = running[r][t][i];
  }
#endif

  // multiply() keeps the last stage, which has the tokens' scales.
  INLINE void release_last(Sums& sums, const Work& w) {
    if (ROUNDED && !X_GROUPED && w.end > w.begin)
      scale_tokens(sums, [&](u32 pair) { return ((const float2*)s.x_scales(last_stage, 0))[pair]; });
    s.release(last_stage, w.end > w.begin);
  }
};
