// The mma.sync main loop. Each team runs its own ring of STAGES stages. A team of one warp waits for
// no other; larger ones share one barrier a stage, since racecheck cannot follow a barrier for each.
#pragma once
#include "../epilogue/finish.cuh"
#include "../ptx/mma.cuh"
#if ARCH >= 90
#include "prefetch.cuh"
#endif

constexpr u32 TEAM_THREADS = 32 * WARPS_N;
constexpr u32 STAGE_CHUNKS = at_least_one(TILE_K / CHUNK_K);

// A stage, in vectors: the team's X, then each warp's codes and scales, then X's group scales.
constexpr u32 STAGE_X = LINES * TILE_M * 8;
constexpr u32 WARP_CODES = STEPS * ROW_TILES * TILE_CODES;
constexpr u32 WARP_META = STAGE_CHUNKS * ROW_TILES * TILE_META;
constexpr u32 X_SCALES_AT = STAGE_X + WARPS_N * (WARP_CODES + WARP_META);
constexpr u32 STAGE = X_SCALES_AT + (X_GROUPED ? LINES * TILE_M / 4 : 0);
// The manifest works out the same size, to rule configs out before they are compiled.
static_assert(TABLE_BYTES + WARPS_K * STAGES * STAGE * 16 == PIPELINE_BYTES, "kernel.yaml disagrees");

static_assert(ARCH >= 80 || STAGES == 2, "without cp.async, only one stage can wait in registers");
static_assert(TEAM_THREADS % (8 * LINES) == 0, "a thread always copies the same vector of a row");
static_assert(MULTICAST == 1 && !(TRANSPOSED || STREAM_K || STAGED), "these need wgmma");

// The copies that one thread makes for each stage. Sources are offsets that step along k: given a
// formula instead, the compiler works the whole address out again in every pass of the main loop.
struct Loader {
  static constexpr u32 X_COPIES = ceil_div(STAGE_X, TEAM_THREADS);
  static constexpr u32 META_COPIES = ceil_div(WARP_META, 32);
  static constexpr u32 CODE_COPIES = WARP_CODES / 32;
  static constexpr u32 COPIES = CODE_COPIES + META_COPIES + X_COPIES;
  // A thread always copies the same vector of a row, from tokens that are this far apart.
  static constexpr u32 TOKENS_APART = TEAM_THREADS / (8 * LINES);

  const Call& c;
  const uint4* activations;
  // Where each copy reads next, in vectors.
  u32 codes[ROW_TILES];
  u32 meta[at_least_one(META_COPIES)];
  u32 x[X_COPIES];
  u32 unit;        // of k, for the next stage
  u32 tokens = 0;  // how many of the copies of X are of real tokens; those come first
  int x_left;      // vectors from this thread's to the end of a row of X
  u32 lane;
  u32 own;     // where in a stage this lane's codes start
  u32 column;  // its first token within the tile
  u32 vector;  // which vector of that token's stage it copies

  INLINE Loader(const Call& c, const Work& w, const uint4* activations, u32 team, u32 warp_n)
      : c(c), activations(activations), unit(w.begin + team) {
    Layout layout(c.n, c.k);
    lane = threadIdx.x % 32;
    own = STAGE_X + warp_n * (WARP_CODES + WARP_META) + lane;
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
      codes[r] = layout.codes(w.row_tile(layout, warp_n, r)) + lane + unit * (STEPS * PANEL_CODES);
    UNROLLED_FOR (int i = 0; i < int(META_COPIES); i++) {
      u32 piece = i * 32 + lane;
      u32 tile = piece / at_least_one(TILE_META);
      meta[i] = layout.meta(w.row_tile(layout, warp_n, tile % ROW_TILES)) + (chunk(unit) + tile / ROW_TILES) * PANEL_META +
                piece % at_least_one(TILE_META);
    }
    column = (warp_n * 32 + lane) / (8 * LINES);
    vector = lane % (8 * LINES);
    // X is not padded as the weights are. Past the end of a row, or of the batch, zeros are copied.
    u32 first = unit * (8 * LINES) + vector;
    x_left = x_vectors(c.k) - first;
    UNROLLED_FOR (u32 i = 0; i < X_COPIES; i++) {
      int token = w.token(c, min(column + i * TOKENS_APART, TILE_M - 1));
      tokens += token >= 0;
      x[i] = c.x_row(token) * x_vectors(c.k) + first;
    }
    if (x_left <= 0) tokens = 0;
  }

  INLINE static u32 chunk(u32 unit) { return unit * TILE_K / CHUNK_K; }

  INLINE void advance() {
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
      pin(codes[r] += WARPS_K * STEPS * PANEL_CODES);
    // A group may be longer than the teams' stride. Then only some passes move on to the next chunk.
    u32 chunks = WARPS_K * TILE_K % CHUNK_K ? chunk(unit + WARPS_K) - chunk(unit) : chunk(WARPS_K);
    UNROLLED_FOR (int i = 0; i < int(META_COPIES); i++)
      pin(meta[i] += chunks * PANEL_META);
    UNROLLED_FOR (u32 i = 0; i < X_COPIES; i++)
      pin(x[i] += WARPS_K * LINES * 8);
    x_left -= WARPS_K * LINES * 8;
    unit += WARPS_K;
    pin(tokens = x_left > 0 ? tokens : 0);
  }

  // Calls copy(number, place in the stage, source, valid) for the next stage.
  template <class Copy>
  INLINE void each(Copy copy) const {
    UNROLLED_FOR (u32 i = 0; i < CODE_COPIES; i++) {
      u32 half = i % (BITS / 4);
      u32 r = i / (BITS / 4) % ROW_TILES;
      u32 step = i / (BITS / 4 * ROW_TILES);
      copy(i, own + i * 32, c.codes + codes[r] + (step * PANEL_CODES + half * 32), true);
    }
    UNROLLED_FOR (int i = 0; i < int(META_COPIES); i++)
      if (int(i * 32 + lane) < int(WARP_META)) copy(CODE_COPIES + i, own + WARP_CODES + i * 32, c.meta + meta[i], true);
    UNROLLED_FOR (u32 i = 0; i < X_COPIES; i++) {
      u32 token = column + i * TOKENS_APART;
      if (STAGE_X % TEAM_THREADS == 0 || token < TILE_M)
        copy(CODE_COPIES + META_COPIES + i, vector / 8 * TILE_M * 8 + swizzled(token, vector % 8), activations + x[i],
             i < tokens);
    }
  }

#if ARCH >= 80
  // Commits even when there is nothing to copy, because await_oldest() counts groups.
  INLINE void start(u32 stage, u32 end) {
    if (unit < end) each([&](u32, u32 to, const uint4* from, bool valid) { copy_async(stage + to * 16, from, valid); });
    // Whoever copies the start of a line copies its scale too.
    if (X_GROUPED && unit < end && vector % 8 == 0)
      UNROLLED_FOR (u32 i = 0; i < X_COPIES; i++)
        if (u32 token = column + i * TOKENS_APART; token < TILE_M)
          copy_async(stage + X_SCALES_AT * 16 + (vector / 8 * TILE_M + token) * 4, c.x_scales + x[i] / 8);
    commit_copies();
  }
  INLINE void land(u32, u32) { advance(); }
  INLINE void await_oldest() { await_copies<STAGES - 2>(); }
#else
  // Without cp.async, the next stage waits in registers while this one is multiplied.
  uint4 held[COPIES];
  INLINE void start(u32, u32 end) {
    if (unit < end) each([&](u32 i, u32, const uint4* from, bool valid) { held[i] = valid ? __ldg(from) : uint4{}; });
  }
  INLINE void land(u32 stage, u32 end) {
    if (unit < end) each([&](u32 i, u32 to, const uint4*, bool) { shared_at(stage)[to] = held[i]; });
    advance();
  }
  INLINE void await_oldest() {}
#endif
};

using Accumulators = Accumulator[ROW_TILES][TOKEN_TILES];

#if Q8_1
INLINE void multiply_step(Accumulators& acc, const Packed (&packed)[ROW_TILES], const uint4* stage, u32 step, u32 slot,
                          u32) {
  const uint4* x = stage + step * TILE_M * 8;
  UNROLLED_FOR (u32 t = 0; t < TOKEN_TILES; t++) {
    u32 b[4];
    load_tokens(b, x + t * 64, 0, slot);
    float4 scales[2];
    UNROLLED_FOR (u32 i = 0; i < 2; i++)
      scales[i] = *(const float4*)(x + t * 64 + swizzled(slot % 4 * 2 + i, 4));
    // One integer mma covers exactly one ggml block, so both scales apply to its whole sum.
    UNROLLED_FOR (u32 block = 0; block < 2; block++)
      UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++) {
        u32 a[4];
        int dot[4] = {INT_BIAS_BITS, INT_BIAS_BITS, INT_BIAS_BITS, INT_BIAS_BITS};
        expand(a, packed[r], block);
        mma(dot, a, b[2 * block], b[2 * block + 1]);
        UNROLLED_FOR (u32 i = 0; i < 4; i++) {
          float4 s = scales[i % 2];
          // dot reads as INT_BIAS + sum. One fma scales it by X's d and takes the bias off.
          float scaled = fmaf(__int_as_float(dot[i]), block ? s.z : s.x, block ? s.w : s.y);
          acc[r][t].v[i] = fmaf(scaled, from_fp16(packed[r].meta[block] >> i / 2 * 16), acc[r][t].v[i]);
        }
      }
  }
}
#else
INLINE void multiply_step(Accumulators& acc, const Packed (&packed)[ROW_TILES], const uint4* stage, u32 step, u32 slot,
                          u32 table) {
  u32 line = step * STEP_SLICES / 4;
  // Half a line is two slices, which one load of X covers.
  UNROLLED_FOR (u32 first = 0; first < STEP_SLICES; first += 2) {
    // Decoding costs more than a load of X, so weights are decoded once and reused for every token tile.
    u32 a[2][ROW_TILES][4];
    UNROLLED_FOR (u32 j = 0; j < 2; j++)
      UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
        decode_slice(a[j][r], packed[r], first + j, table);
    UNROLLED_FOR (u32 t = 0; t < TOKEN_TILES; t++) {
      u32 b[4];
      load_tokens(b, stage + line * TILE_M * 8 + t * 64, (step * STEP_SLICES + first) % 4 / 2, slot);
#if SPAN
      float2 x_scales = X_GROUPED ? ((const float2*)(stage + X_SCALES_AT))[line * TILE_M / 2 + t * 4 + slot % 4] : float2{};
      Product products[ROW_TILES][4];
      UNROLLED_FOR (u32 j = 0; j < 2; j++)
        UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++) {
          // A longer span is added a step at a time.
          if (j == 0 || SPAN == 32) products[r][0] = products[r][1] = products[r][2] = products[r][3] = 0;
          mma(products[r], a[j][r], b[2 * j], b[2 * j + 1]);
          if (j == 1 || SPAN == 32) add_span(acc[r][t].v, products[r], span_scales(packed[r], j), x_scales);
        }
#else
      UNROLLED_FOR (u32 j = 0; j < 2; j++)
        UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
          mma(acc[r][t].v, a[j][r], b[2 * j], b[2 * j + 1]);
#endif
    }
  }
}
#endif

// What a block can do while the launch before still runs. In moe, `w` is only a guess until then.
INLINE void overlap_previous_launch(const Call& c, const Work& w) {
#if ARCH >= 90
  allow_next_launch();
  if (threadIdx.x == 0) prefetch_weights<STEPS, WARPS_K>(w.of_expert(c), w);
#endif
}

INLINE void multiply_tile(const Call& c, const Work& w, const uint4* x) {
  extern __shared__ __align__(128) uint4 header[];
  uint4* memory = header + (ARCH >= 90 ? 8 : 0);  // room for finish()'s barrier
  // The shuffle tells the compiler that the whole warp has one value, so it can use uniform registers.
  u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  u32 team = WARPS_K > 1 ? warp / WARPS_N : 0;
  u32 warp_n = warp % WARPS_N;
  u32 slot = fragment_slot(threadIdx.x % 32);

  // The first copies start before any other set-up, which then hides their latency.
  Loader loader(c, w, x, team, warp_n);
  u32 current = shared_address(memory) + TABLE_BYTES + team * STAGES * STAGE * 16;
  u32 vacant = current;
  ROLLED_FOR (u32 s = 0; s < STAGES - 1; s++, vacant += STAGE * 16) {
    loader.start(vacant, w.end);
    loader.land(vacant, w.end);
  }
  RowFactors rows(c, w, warp_n);
  u32 table = fill_table<MATH_THREADS>(memory, c.levels);

  Accumulators acc;
  // Teams that share a barrier must all reach it, so they test their own unit only after it.
  ROLLED_FOR (u32 to_wrap = STAGES, unit = w.begin; unit + (WARPS_N == 1 ? team : 0) < w.end; unit += WARPS_K) {
    loader.await_oldest();
    // After this the current stage is all there, and every warp has left the vacant one.
    if (WARPS_N == 1)
      __syncwarp();
    else
      __syncthreads();
    if (WARPS_N > 1 && WARPS_K > 1 && unit + team >= w.end) break;
    loader.start(vacant, w.end);

    const uint4 *stage = shared_at(current), *own = stage + STAGE_X + warp_n * (WARP_CODES + WARP_META);
    UNROLLED_FOR (u32 step = 0; step < STEPS; step++) {
      Packed packed[ROW_TILES];
      UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
        packed[r].load(own + (step * ROW_TILES + r) * TILE_CODES,
                       own + WARP_CODES + (step * 64 / CHUNK_K * ROW_TILES + r) * TILE_META, slot);
      multiply_step(acc, packed, stage, step, slot, table);
    }

    loader.land(vacant, w.end);
    vacant = current;
    current += STAGE * 16;
    if (--to_wrap == 0) {
      to_wrap = STAGES;
      current -= STAGES * STAGE * 16;
    }
    pin(current);
  }

  Sums sums;
  UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
    UNROLLED_FOR (u32 t = 0; t < TOKEN_TILES; t++)
      acc[r][t].gather(sums[r][t]);
  if (ROUNDED && !X_GROUPED && w.end > w.begin)
    scale_tokens(sums, [&](u32 pair) {
      auto scale = [&](u32 column) { return c.x_scales[c.x_row(w.token(c, column)) * (x_vectors(c.k) / 8)]; };
      return make_float2(scale(2 * pair), scale(2 * pair + 1));
    });
  rows.apply(sums, c, w, team);
  finish(c, w, sums, (float4*)memory, warp);
}
