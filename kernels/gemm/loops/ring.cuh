// The wgmma loop's shared memory: a ring of stages, each with a barrier that says it is full and one that says it is empty.
#pragma once
#include "../ptx/hopper.cuh"
#include "operands.cuh"
#include "stream.cuh"
#include "../epilogue/store.cuh"

// Here the teams share one ring, so a stage holds the steps of all of them.
constexpr u32 PANELS = TILE_N / 64;
constexpr u32 STAGE_STEPS = STEPS * WARPS_K;
constexpr u32 STAGE_LINES = LINES * WARPS_K;
constexpr u32 STAGE_K = 64 * STAGE_STEPS;
constexpr u32 STAGE_CHUNKS = at_least_one(STAGE_K / CHUNK_K);

// In vectors. X and Y come first in memory because their swizzle needs 1024-byte alignment.
constexpr u32 LINE_X = TILE_M * 8;
constexpr u32 STAGE_X = STAGE_LINES * LINE_X;
// A run is one panel's share of a stage. The layout keeps it contiguous, so it is one bulk copy.
constexpr u32 RUN_CODES = STAGE_STEPS * PANEL_CODES;
constexpr u32 RUN_META = STAGE_CHUNKS * PANEL_META;
constexpr u32 STAGE_WEIGHTS = PANELS * (RUN_CODES + RUN_META);
// Rounded X has scales for each line, or else one set, which comes with an item's last stage.
constexpr u32 SCALED_LINES = X_GROUPED ? STAGE_LINES : ROUNDED;
constexpr u32 STAGE_SCALES = SCALED_LINES * TILE_M / 4;
// A token's share of a staged Y, as staged.cuh lays it out.
constexpr u32 TOKEN_Y = TILE_N / COLUMN_ROWS / 8 + MOE;
constexpr u32 STAGED_Y = STAGED ? TILE_M * TOKEN_Y : 0;

static_assert(TILE_N % 64 == 0, "the producer copies whole panels");
static_assert(K_ALIGN % STAGE_K == 0, "no stage reaches past the padding of k");
static_assert(STAGES <= 32, "each stage has two barriers");
static_assert(!STAGED || MOE || PANELS % COLUMN_ROWS == 0, "a staged store moves boxes of 64 columns");

struct Shared {
  // 128 barriers are 1024 bytes, which keeps `memory` aligned.
  Barrier full[32], empty[32], spare[64];  // finish() uses the last
  uint4 memory[TABLE_BYTES / 16 + STAGES * (STAGE_X + STAGE_WEIGHTS + STAGE_SCALES) + STAGED_Y];

  INLINE uint4* x(u32 stage) { return memory + TABLE_BYTES / 16 + stage * STAGE_X; }
  INLINE uint4* y() { return x(STAGES); }
  INLINE uint4* codes(u32 stage, u32 panel) { return y() + STAGED_Y + stage * STAGE_WEIGHTS + panel * RUN_CODES; }
  INLINE uint4* meta(u32 stage, u32 panel) { return codes(stage, PANELS) + panel * RUN_META; }
  INLINE float* x_scales(u32 stage, u32 line) { return (float*)(codes(STAGES, 0) + stage * STAGE_SCALES) + line * TILE_M; }

  // One step of a warp's r-th tile.
  INLINE void load(Packed& packed, u32 stage, u32 step, u32 warp_n, u32 r) {
    u32 panel = r * (WARPS_N / 4) + warp_n / 4;
    packed.load(codes(stage, panel) + step * PANEL_CODES + warp_n % 4 * TILE_CODES,
                meta(stage, panel) + step * 64 / CHUNK_K * PANEL_META + warp_n % 4 * TILE_META, threadIdx.x % 32);
  }

  // Says that this warp has finished with a stage. A branch round the call would serialise wgmma.
  INLINE void release(u32 stage, bool held) {
    __syncwarp();
    if (held) empty[stage].arrive();
    // The block beside this one writes half of its X.
    if (MULTICAST > 1) empty[stage].arrive_in(cluster_rank() ^ 1, held && threadIdx.x % 32 == 0);
  }
};
// The manifest works out the same size, to rule configs out before they are compiled.
static_assert(sizeof(Shared::memory) == PIPELINE_BYTES, "kernel.yaml disagrees");

// A place in the ring. The producer and each consumer keep their own, and go round in the same order.
struct Ring {
  u32 stage = 0;
  u32 parity = 0;
  INLINE void advance() {
    if (++stage == STAGES) {
      stage = 0;
      parity ^= 1;
    }
  }
};

// Calls use(work) for each item that this block takes.
template <class Use>
INLINE void each_item(const Call& c, Use use) {
#if STREAM_K
  Stream stream{c, ceil_div(c.k, STAGE_K)};
  for (u32 tile = stream.first_tile(); tile < stream.end_tile(); tile = stream.tile_after(tile))
    use(stream.share_of(tile));
#else
  for (u32 item = blockIdx.x / MULTICAST; item < Work::count(c); item += gridDim.x / MULTICAST)
    use(Work(c, item, ceil_div(c.k, STAGE_K)));
#endif
}

INLINE Work first_item(const Call& c) {
  if (!STREAM_K) return Work(c, blockIdx.x / MULTICAST, ceil_div(c.k, STAGE_K));
  Stream stream{c, ceil_div(c.k, STAGE_K)};
  return stream.share_of(stream.first_tile());
}
