// The wgmma main loop, for sm_90a. While the producer keeps the ring full, the other warps decode weights
// into registers and multiply. A block takes every gridDim-th item, and the next loads while the last is stored.
#pragma once
#include "finish.cuh"
#include "producer.cuh"
#include "staged.cuh"
#include "wgmma.cuh"

// MATH_REGISTERS is set when the math warps need more than an equal share. The producer then comes
// as a whole warpgroup, since only those can give registers away.
constexpr u32 THREADS = MATH_THREADS + (MATH_REGISTERS || MOE ? 128 : 32);
constexpr u32 SLICES = STEPS * STEP_SLICES;  // for each team and stage

// One math warp.
struct Consumer {
  Shared& s;
  u32 team, warp_n, table;
  Ring ring;
  u32 last_stage = 0;

  // Describes the team's share of the current stage's X, for one slice.
  INLINE u64 tokens(u32 slice) const {
    // The low word of a descriptor: an address over 16, and a stride that this layout ignores.
    u32 first = shared_address(s.x(0)) / 16 % 0x4000 | 1 << 16;
    return token_descriptor(first + ring.stage * STAGE_X + (team * LINES + slice / 4) * LINE_X + slice % 4 * 2);
  }

  INLINE void load(Packed& packed, u32 step, u32 r) const { s.load(packed, ring.stage, team * STEPS + step, warp_n, r); }

#if SPAN
  static constexpr u32 SPAN_SLICES = SPAN / 32,
                       SPAN_STEPS = ceil_div(SPAN, 64);

  // Starts a span of one row tile, DEPTH slices at a time, so that later ones are decoded while earlier ones run.
  template <u32 TOKENS>
  INLINE void start_span(Product (&products)[TOKEN_TILES][4], const Packed (&packed)[SPAN_STEPS], u32 first) const {
    UNROLL for (u32 batch = 0; batch < SPAN_SLICES; batch += DEPTH) {
      u32 a[DEPTH][4];
      UNROLL for (u32 j = 0; j < DEPTH; j++)
        decode_slice(a[j], packed[(batch + j) / 2], (first + batch + j) % 2, table);
      pin(a);
      wgmma_fence();
      UNROLL for (u32 j = 0; j < DEPTH; j++)
        wgmma<TOKENS>(products, a[j], tokens(first + batch + j), batch + j > 0);
    }
    wgmma_commit();
  }

  // A warpgroup waits for each span and then scales it. The other warpgroups use the tensor cores meanwhile.
  template <u32 TOKENS>
  INLINE void multiply(Sums& sums, const Work& w) {
    constexpr u32 TURNS_IN_STAGE = SLICES / SPAN_SLICES * ROW_TILES;
    Product products[TOKEN_TILES][4] = {};
    _Pragma("unroll 1") for (u32 unit = w.begin; unit < w.end; unit++, ring.advance()) {
      s.full[ring.stage].wait(ring.parity);
      Packed packed[TURNS_IN_STAGE][SPAN_STEPS];
      auto load_turn = [&](u32 turn) {
        UNROLL for (u32 i = 0; i < SPAN_STEPS; i++)
          load(packed[turn][i], turn / ROW_TILES * SPAN / 64 + i, turn % ROW_TILES);
      };
      load_turn(0);
      UNROLL for (u32 turn = 0; turn < TURNS_IN_STAGE; turn++) {
        u32 r = turn % ROW_TILES,
            first = turn / ROW_TILES * SPAN_SLICES;
        start_span<TOKENS>(products, packed[turn], first);
        float2 scales = span_scales(packed[turn][0], first % 2);
        if (!E4M3 && turn + 1 < TURNS_IN_STAGE) load_turn(turn + 1);
        const float2* line_scales = (const float2*)s.x_scales(ring.stage, team * LINES + first / 4) + threadIdx.x % 4;
        wgmma_wait<0>();
        pin(products);
        // E4M3 codes go to wgmma as they are, so their registers are free only now.
        if (E4M3 && turn + 1 < TURNS_IN_STAGE) load_turn(turn + 1);
        UNROLL for (u32 t = 0; t < TOKENS / 8; t++)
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
  INLINE void multiply_batch(Running (&sums)[ROW_TILES][TOKEN_TILES][4], const Packed (&packed)[ROW_TILES], u32 first) const {
    u32 a[DEPTH][ROW_TILES][4];
    UNROLL for (u32 j = 0; j < DEPTH; j++)
      UNROLL for (u32 r = 0; r < ROW_TILES; r++) {
        decode_slice(a[j][r], packed[r], first % STEP_SLICES + j, table);
        pin(a[j][r]);
      }
    // The hardware requires this between a write to a register and a wgmma that reads it.
    wgmma_fence();
    UNROLL for (u32 j = 0; j < DEPTH; j++)
      UNROLL for (u32 r = 0; r < ROW_TILES; r++)
        wgmma<TOKENS>(sums[r], a[j][r], tokens(first + j), true);
    wgmma_commit();
    wgmma_wait<1>();
  }

  template <u32 TOKENS>
  INLINE void multiply(Sums& sums, const Work& w) {
    Running running[ROW_TILES][TOKEN_TILES][4] = {};
    pin(running);
    _Pragma("unroll 1") for (u32 unit = w.begin; unit < w.end; unit++, ring.advance()) {
      s.full[ring.stage].wait(ring.parity);
      // The next step's codes load while this one's are decoded. E4M3 codes go to wgmma as they are, and loading
      // them early would take a third set of registers.
      constexpr u32 AHEAD = ROUNDED && E4M3 ? 0 : 1;
      Packed packed[STEPS][ROW_TILES];
      auto load_step = [&](u32 step) {
        UNROLL for (u32 r = 0; r < ROW_TILES; r++)
          load(packed[step][r], step, r);
      };
      if (AHEAD) load_step(0);
      UNROLL for (u32 slice = 0; slice < SLICES; slice += DEPTH) {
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
    UNROLL for (u32 r = 0; r < ROW_TILES; r++)
      UNROLL for (u32 t = 0; t < TOKEN_TILES; t++)
        UNROLL for (u32 i = 0; i < 4; i++)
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

INLINE void consume(const Call& c, const TensorMap* y, Shared& s, u32 warp, u32 table) {
  Consumer consumer{s, WARPS_K > 1 ? warp / WARPS_N : 0, warp % WARPS_N, table};
  each_item(c, [&](const Work& w) {
    RowFactors rows(w.of_expert(c), w, consumer.warp_n);
    Sums sums = {};
    // An expert's last tile often has only a few tokens. They come first, and a narrower wgmma covers them.
    if (SHORT_M && __shfl_sync(~0u, w.token(c, SHORT_M), 0) < 0)
      consumer.multiply<SHORT_M ? SHORT_M : TILE_M>(sums, w);
    else
      consumer.multiply<TILE_M>(sums, w);
    consumer.release_last(sums, w);
    rows.apply(sums, c, w, consumer.team);
    if (STAGED && w.parts == 1)
      stage_sums(c, y, w, sums, s, warp);
    else
      finish(c, w, sums, (float4*)s.memory, warp);
    __syncwarp();  // shows the compiler that the loop is uniform
  });
  if (STAGED) await_stores();
}

// In moe, the launch before says how many of the tiles that routing could need are in use.
INLINE Call after_previous_launch(Call c) {
  if (MOE || ROUNDED) await_previous_launch();
  if (MOE) c.m = __shfl_sync(~0u, c.tile_experts[c.m / TILE_M], 0) * TILE_M;
  return c;
}

// `y` is for gemm's staged store.
INLINE void multiply_items(const Call& c, Activations x, const TensorMap* y) {
  extern __shared__ __align__(1024) uint4 memory[];
  Shared& s = *(Shared*)memory;
  u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == WARPS && elected()) {
#if !MOE
    prefetch(x);
    if (ROUNDED) prefetch_weights(c);
#endif
    UNROLL for (u32 i = 0; i < STAGES; i++) {
      s.full[i].init(1 + GATHERERS);  // and the bulk copies count their bytes
      s.empty[i].init(MATH_THREADS + (MULTICAST - 1) * WARPS);
    }
    publish_to_copies();
    if (MULTICAST > 1) publish_to_cluster();
  }
  __syncthreads();
  if (MULTICAST > 1) cluster_arrive(), cluster_wait();
  if (warp >= WARPS) {
    // A quarter of an SM has 512 registers a lane: 40 + 2 * 232, or 32 + 3 * 160.
    if constexpr (MATH_REGISTERS > 0) shrink_registers<WARPS == 8 ? 40 : 32>();
    if (MOE || warp == WARPS && elected()) produce(after_previous_launch(c), x, s, warp);
  } else {
    if constexpr (MATH_REGISTERS > 0) grow_registers<MATH_REGISTERS>();
    u32 table = fill_table<MATH_THREADS>(s.memory, c.levels);
    consume(after_previous_launch(c), y, s, warp, table);
  }
}
