// The wgmma main loop, for sm_90a. One thread keeps a ring of stages full with bulk copies; the
// other warps decode weights into registers and multiply. A block takes every gridDim-th piece of
// work, and the next piece loads while the last is stored.
#pragma once
#include "decode.cuh"
#include "finish.cuh"
#include "hopper.cuh"

// Here the teams share one ring, so a stage holds the steps of all of them.
constexpr u32 PANELS = TILE_N / 64,
              STAGE_STEPS = STEPS * WARPS_K,
              STAGE_K = 64 * STAGE_STEPS;
constexpr u32 STAGE_CHUNKS = at_least_one(STAGE_K / CHUNK_K);

// In vectors. Y and X come first in memory because their swizzle needs 1024-byte alignment.
constexpr u32 STEP_X = TILE_M * 8,
              STAGE_X = STAGE_STEPS * STEP_X;
// A run is one panel's share of a stage. The layout keeps it contiguous, so it is one bulk copy.
constexpr u32 RUN_CODES = STAGE_STEPS * PANEL_CODES,
              RUN_META = STAGE_CHUNKS * PANEL_META;
constexpr u32 STAGE_WEIGHTS = PANELS * (RUN_CODES + RUN_META);
constexpr u32 STAGED_Y = STAGED ? PANELS * STEP_X : 0;

struct Shared {
  // 128 barriers are 1024 bytes, which keeps `memory` aligned.
  Barrier full[32], empty[32], spare[64];  // finish() uses the last
  uint4 memory[TABLE_BYTES / 16 + STAGED_Y + STAGES * (STAGE_X + STAGE_WEIGHTS)];

  INLINE uint4* y(u32 panel) { return memory + TABLE_BYTES / 16 + panel * STEP_X; }
  INLINE uint4* x(u32 stage) { return y(0) + STAGED_Y + stage * STAGE_X; }
  INLINE uint4* codes(u32 stage, u32 panel) { return x(STAGES) + stage * STAGE_WEIGHTS + panel * RUN_CODES; }
  INLINE uint4* meta(u32 stage, u32 panel) { return codes(stage, PANELS) + panel * RUN_META; }

  INLINE void load(Packed (&packed)[ROW_TILES], u32 stage, u32 step, u32 warp_n) {
    UNROLL for (u32 r = 0; r < ROW_TILES; r++) {
      u32 panel = r * (WARPS_N / 4) + warp_n / 4;
      packed[r].load(codes(stage, panel) + step * PANEL_CODES + warp_n % 4 * TILE_CODES,
                     meta(stage, panel) + step * 64 / CHUNK_K * PANEL_META + warp_n % 4 * TILE_META, threadIdx.x % 32);
    }
  }

  // Says that this warp has finished with a stage. A branch round the call would serialise wgmma.
  INLINE void release(u32 stage, bool held) {
    __syncwarp();
    if (held) empty[stage].arrive();
  }
};
// The manifest works out the same size, to rule configs out before they are compiled.
static_assert(sizeof(Shared::memory) == PIPELINE_BYTES, "kernel.yaml disagrees");

// A place in the ring. The producer and each consumer keep their own, and go round in the same order.
struct Ring {
  u32 stage = 0,
      parity = 0;
  INLINE void advance() {
    if (++stage == STAGES)
      stage = 0,
      parity ^= 1;
  }
};

INLINE void produce(const Call& c, const TensorMap& x, Shared& s) {
  Layout layout(c.n, c.k);
  // Weights that only one block reads should not push X out of L2.
  u64 policy = cache_policy(c.m <= TILE_M);
  Ring ring;
  for (u32 item = blockIdx.x; item < Work::count(c); item += gridDim.x) {
    Work w(c, item, ceil_div(c.k, STAGE_K));
    _Pragma("unroll 1") for (u32 unit = w.begin; unit < w.end; unit++, ring.advance()) {
      Barrier& full = s.full[ring.stage];
      // A new barrier counts as having ended a phase of parity 1, so the first lap does not wait.
      s.empty[ring.stage].wait(ring.parity ^ 1);
      full.arrive_expecting((STAGE_X + STAGE_WEIGHTS) * 16);
      UNROLL for (u32 p = 0; p < PANELS; p++) {
        // Past the last panel a valid one is loaded again, so that the byte count never varies.
        u32 tile = min(w.first_row_tile + 4 * p, 4 * layout.panels - 4) / 4 * 4;
        copy_bulk(s.codes(ring.stage, p), c.codes + (layout.codes(tile) + unit * RUN_CODES), RUN_CODES * 16, full,
                  policy);
        if (META_WORDS)
          copy_bulk(s.meta(ring.stage, p), c.meta + (layout.meta(tile) + unit * STAGE_K / CHUNK_K * PANEL_META),
                    RUN_META * 16, full, policy);
      }
      UNROLL for (u32 step = 0; step < STAGE_STEPS; step++)
        copy_box(s.x(ring.stage) + step * STEP_X, x, unit * STAGE_K + step * 64, w.token_tile * TILE_M, full);
    }
  }
}

// wgmma writes the sums while other code runs. The compiler must not move or copy them meanwhile.
INLINE void pin(Sums& sums) {
  UNROLL for (u32 r = 0; r < ROW_TILES; r++)
    UNROLL for (u32 t = 0; t < TOKEN_TILES; t++)
      UNROLL for (u32 i = 0; i < 4; i++)
        pin(sums[r][t][i]);
}

// Multiplies DEPTH times 16 k, and returns with only those products still running. The caller
// decodes the next ones meanwhile, into other registers.
INLINE void multiply(Sums& sums, const Packed (&packed)[ROW_TILES], u32 first, u32 tokens, u32 table) {
  u32 a[DEPTH][ROW_TILES][4];
  UNROLL for (u32 j = 0; j < DEPTH; j++)
    UNROLL for (u32 r = 0; r < ROW_TILES; r++) {
      decode(a[j][r], packed[r], first + j, table);
      UNROLL for (u32 i = 0; i < 4; i++)
        pin(a[j][r][i]);
    }
  // The hardware requires this between a write to a register and a wgmma that reads it.
  wgmma_fence();
  UNROLL for (u32 j = 0; j < DEPTH; j++)
    UNROLL for (u32 r = 0; r < ROW_TILES; r++)
      wgmma(sums[r], a[j][r], token_descriptor(tokens + 2 * (first + j)));
  wgmma_commit();
  wgmma_wait<1>();
}

// Leaves a tile of Y to the copy engine. Every block ends a tile at about the same
// moment, so direct stores queue for L2 while the tensor cores stand idle.
INLINE void stage_sums(const TensorMap& y, const Work& w, const Sums& sums, Shared& s, u32 warp) {
  u32 lane = threadIdx.x % 32,
      group = warp / 4;
  // The previous tile may still be on its way out of the same memory.
  if (threadIdx.x == 0) await_stores();
  barrier<MATH_THREADS>();
  UNROLL for (u32 i = 0; i < 2; i++) {
    u32 token = lane % 4 * 2 + i;
    // The XOR is the 128-byte swizzle that Y's tensor map undoes.
    u32* to = (u32*)(s.y(group) + token * 8 + ((warp % 4 * 2 + lane / 16) ^ token)) + lane / 4 % 4;
    UNROLL for (u32 r = 0; r < ROW_TILES; r++)
      UNROLL for (u32 t = 0; t < TOKEN_TILES; t++)
        to[(r * (WARPS_N / 4) * STEP_X + t * 64) * 4] = to_half2(sums[r][t][i], sums[r][t][2 + i]);
  }
  publish_to_copies();
  barrier<MATH_THREADS>();
  if (threadIdx.x == 0)
    UNROLL for (u32 panel = 0; panel < PANELS; panel++)
      store_box(y, w.first_row_tile * 16 + panel * 64, w.token_tile * TILE_M, s.y(panel));
}

INLINE void consume(const Call& c, const TensorMap& y, Shared& s, u32 warp) {
  u32 lane = threadIdx.x % 32,
      team = WARPS_K > 1 ? warp / WARPS_N : 0,
      warp_n = warp % WARPS_N;
  u32 table = fill_table<MATH_THREADS>(s.memory, c.levels);
  // The low word of a descriptor: an address over 16, and a stride that this layout ignores.
  u32 first_tokens = shared_address(s.x(0)) / 16 % 0x4000 | 1 << 16;
  Ring ring;
  for (u32 item = blockIdx.x; item < Work::count(c); item += gridDim.x) {
    Work w(c, item, ceil_div(c.k, STAGE_K));
    float2 row_scales[ROW_TILES];
    UNROLL for (u32 r = 0; r < ROW_TILES; r++)
      row_scales[r] = load_early(c.row_scales + w.row_tile(Layout(c.n, c.k), warp_n, r) * 8 + lane / 4);

    Sums sums = {};
    pin(sums);
    u32 previous = 0;
    _Pragma("unroll 1") for (u32 unit = w.begin; unit < w.end; unit++, ring.advance()) {
      s.full[ring.stage].wait(ring.parity);
      // Two sets, so that the next step's codes load while this one's are decoded.
      Packed packed[2][ROW_TILES];
      s.load(packed[0], ring.stage, team * STEPS, warp_n);
      UNROLL for (u32 slice = 0; slice < 4 * STEPS; slice += DEPTH) {
        u32 i = slice / 4,
            step = team * STEPS + i;
        if (slice % 4 == 0 && i + 1 < STEPS) s.load(packed[(i + 1) % 2], ring.stage, step + 1, warp_n);
        multiply(sums, packed[i % 2], slice % 4, first_tokens + ring.stage * STAGE_X + step * STEP_X, table);
        // Only now have the products that read the previous stage all retired.
        if (slice == 0) s.release(previous, unit > w.begin);
      }
      previous = ring.stage;
    }
    wgmma_wait<0>();
    pin(sums);
    s.release(previous, w.end > w.begin);
    scale_rows(sums, row_scales);
    if (STAGED && w.parts == 1)
      stage_sums(y, w, sums, s, warp);
    else
      finish(c, w, sums, (float4*)s.memory, warp);
    __syncwarp();  // shows the compiler that the loop is uniform
  }
  if (STAGED && threadIdx.x == 0) await_stores();
}

// MATH_REGISTERS is set when the math warps need more than an equal share. The producer then comes
// as a whole warpgroup, since only those can give registers away.
extern "C" __global__ void __launch_bounds__(MATH_THREADS + (MATH_REGISTERS ? 128 : 32), 1)
    gemm(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap staged_y, CALL_PARAMETERS) {
  extern __shared__ __align__(1024) uint4 memory[];
  Shared& s = *(Shared*)memory;
  Call c CALL;
  u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == WARPS && elected()) {
    prefetch(x);
    UNROLL for (u32 i = 0; i < STAGES; i++)
      s.full[i].init(1),              // the producer arrives, and its copies count their bytes
      s.empty[i].init(MATH_THREADS);  // every math thread arrives
    publish_to_copies();
  }
  __syncthreads();
  if (warp >= WARPS) {
    // A quarter of an SM has 512 registers a lane: 40 + 2 * 232, or 32 + 3 * 160.
    if constexpr (MATH_REGISTERS > 0) shrink_registers<WARPS == 8 ? 40 : 32>();
    if (warp == WARPS && elected()) produce(c, x, s);
  } else {
    if constexpr (MATH_REGISTERS > 0) grow_registers<MATH_REGISTERS>();
    consume(c, staged_y, s, warp);
  }
}
