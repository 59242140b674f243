// The wgmma main loop, for sm_90a. While the producer keeps the ring full, the other warps multiply.
// A block takes every gridDim-th item, and the next loads while the last is stored.
#pragma once
#include "../epilogue/finish.cuh"
#include "../epilogue/staged.cuh"
#include "prefetch.cuh"
#include "producer.cuh"
#if TRANSPOSED
#include "transposed_consumer.cuh"
#else
#include "consumer.cuh"
#endif

// MATH_REGISTERS is set when the math warps need more than an equal share. The producer then comes
// as a whole warpgroup, since only those can give registers away.
constexpr u32 THREADS = MATH_THREADS + (MATH_REGISTERS || MOE ? 128 : 32);
// A quarter of an SM has 512 registers a lane: 40 + 2 * 232, or 32 + 3 * 160.
constexpr u32 PRODUCER_REGISTERS = WARPS == 8 ? 40 : 32;
static_assert(PRODUCER_REGISTERS + WARPS / 4 * MATH_REGISTERS <= 512, "kernel.yaml promises registers that the SM lacks");
static_assert(DISPATCH == DISPATCH_sorted, "the producer gathers tokens from sorted tiles");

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
    if (STAGED && w.parts == 1 && !w.streamed)
      stage_sums(c, y, w, sums, s, warp);
    else if (STREAM_K)
      finish_in_stream(c, w, sums, warp);
    else
      finish(c, w, sums, (float4*)s.memory, warp);
    __syncwarp();  // shows the compiler that the loop is uniform
  });
  if (STAGED) await_stores();
}

// In moe, the launch before says how many of the tiles that routing could need are in use.
INLINE Call after_previous_launch(Call c) {
  if (MOE || ROUNDED || c.overlaps) await_previous_launch();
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
    if (c.overlaps) allow_next_launch();
    if (ROUNDED || c.overlaps) prefetch_weights<STAGE_STEPS, 1>(c, first_item(c));
#endif
    UNROLLED_FOR (u32 i = 0; i < STAGES; i++) {
      s.full[i].init(1 + GATHERERS);  // and the bulk copies count their bytes
      s.empty[i].init(MATH_THREADS + (MULTICAST - 1) * WARPS);
    }
    publish_to_copies();
    if (MULTICAST > 1) publish_to_cluster();
  }
  __syncthreads();
  if (MULTICAST > 1) cluster_arrive(), cluster_wait();
  if (warp >= WARPS) {
    if constexpr (MATH_REGISTERS > 0) shrink_registers<PRODUCER_REGISTERS>();
    if (MOE || warp == WARPS && elected()) produce(after_previous_launch(c), x, s, warp);
  } else {
    if constexpr (MATH_REGISTERS > 0) grow_registers<MATH_REGISTERS>();
    if (TABLE && c.overlaps) await_previous_launch();  // which may have packed the table
    u32 table = fill_table<MATH_THREADS>(s.memory, c.levels);
    consume(after_previous_launch(c), y, s, warp, table);
  }
}
