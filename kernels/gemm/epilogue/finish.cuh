// From accumulators to Y. Partial sums are added in fp32 in a fixed order, so results repeat to the
// bit: teams through shared memory, then the parts of a split tile through a cluster's shared
// memory or a workspace. Sums keep the accumulator's layout throughout, a float4 a lane.
#pragma once
#include "scaling.cuh"
#include "store.cuh"
#if ARCH >= 90
#include "../ptx/cluster.cuh"
#endif

// A fragment is 16 rows by 8 tokens: 32 lanes of one float4, or 512 bytes.
constexpr u32 FRAGMENTS = TILE_N / 16 * TOKEN_TILES;

INLINE void add(float4& sum, float4 v) { sum.x += v.x, sum.y += v.y, sum.z += v.z, sum.w += v.w; }

// The number of one of a warp's fragments.
INLINE u32 fragment_of(u32 warp_n, u32 r, u32 t) { return row_tile_of(warp_n, r) * TOKEN_TILES + token_tile_of(warp_n, t); }

// Calls put(fragment, sums) for each of a warp's fragments.
template <class Put>
INLINE void each_fragment(const Sums& sums, u32 warp_n, Put put) {
  UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
    UNROLLED_FOR (u32 t = 0; t < WARP_TOKEN_TILES; t++)
      put(fragment_of(warp_n, r, t), as_vector(sums[r][t]));
}

// The same for a warp's share of the whole block's sums. Teams have left theirs in `scratch`.
template <class Put>
INLINE void each_total(const Sums& sums, const float4* scratch, u32 warp, Put put) {
  if (WARPS_K == 1) return each_fragment(sums, warp, put);
  TWICE_UNROLLED_FOR (u32 f = warp; f < FRAGMENTS; f += WARPS) {
    float4 sum = scratch[f * 32];
    UNROLLED_FOR (u32 team = 1; team < WARPS_K; team++)
      add(sum, scratch[(team * FRAGMENTS + f) * 32]);
    put(f, sum);
  }
}

#if ARCH >= 90
// The blocks of a cluster take turns to own fragments. Each sends its sums to their owners, who add them.
struct Exchange {
  const Call& c;
  const Work& w;
  float4* inbox;
  Barrier& full;

  // Says that this warp has left the pipeline's memory, where the inbox lies.
  INLINE void open() const {
    if (threadIdx.x == 0) {
      full.init(1);
      // Each fragment that this block owns comes from every part, its own included.
      full.arrive_expecting(c.over_split(FRAGMENTS + w.parts - 1 - w.part) * w.parts * 512);
      publish_to_cluster();
    }
    __syncwarp();
    cluster_arrive();
  }
  INLINE void await_peers() const { cluster_wait(); }

  INLINE void put(u32 fragment, float4 v) const {
    // The owner is part fragment % parts.
    u32 first = c.over_split(fragment) * w.parts;
    send((fragment - first) * MULTICAST + side(), inbox + (first + w.part) * 32, full, v);
  }

  INLINE void collect(u32 warp) const {
    full.wait(0);
    ROLLED_FOR (u32 first = warp * w.parts; first + w.part < FRAGMENTS; first += WARPS * w.parts) {
      float4 sum = inbox[first * 32];
      add(sum, inbox[(first + 1) * 32]);
      TWICE_UNROLLED_FOR (u32 part = 2; part < w.parts; part++)
        add(sum, inbox[(first + part) * 32]);
      store_fragment(c, w, first + w.part, sum);
    }
  }
};
#endif

// The block that arrives last adds all the parts. Nothing spins, and the counter wraps to zero.
INLINE void join_parts(const Call& c, const Work& w, const float4* parts, u32 warp) {
  barrier<MATH_THREADS>();
  bool last = false;
  if (threadIdx.x == 0) {
    // The first fence publishes this part before the count. The second keeps the reads of the others after it.
    __threadfence();
    last = atomicInc(c.arrivals + w.slot, w.parts - 1) == w.parts - 1;
    __threadfence();
  }
  if (!barrier_any<MATH_THREADS>(last)) return;

  // A batch keeps several loads in flight, within 32 registers. __ldcg reads from L2, since L1 does not see
  // what other SMs wrote.
  constexpr u32 EACH = ceil_div(FRAGMENTS, WARPS);
  constexpr u32 BATCH = EACH < 8 ? EACH : 8;
  ROLLED_FOR (u32 first = warp; first < FRAGMENTS; first += BATCH * WARPS) {
    float4 sum[BATCH] = {};
    ROLLED_FOR (u32 part = 0; part < w.parts; part++)
      UNROLLED_FOR (u32 i = 0; i < BATCH; i++)
        add(sum[i], __ldcg(parts + (part * FRAGMENTS + min(first + i * WARPS, FRAGMENTS - 1)) * 32));
    UNROLLED_FOR (u32 i = 0; i < BATCH; i++)
      if (first + i * WARPS < FRAGMENTS) store_fragment(c, w, first + i * WARPS, sum[i]);
  }
}

// Tells every thread whether all the other parts are in the workspace. If so, it clears their count.
INLINE bool others_have_arrived(const Call& c, const Work& w) {
  bool arrived = false;
  if (threadIdx.x == 0) {
    arrived = atomicCAS(c.arrivals + w.slot, w.parts - 1, 0) == w.parts - 1;
    __threadfence();
  }
  return barrier_any<MATH_THREADS>(arrived);
}

// In a stream, a tile's first part is the last of its block's stretch, so it usually ends after the others. Its sums then
// stay in registers. They are added in join_parts's order, so the bits are the same either way.
INLINE void finish_in_stream(const Call& c, const Work& w, Sums& sums, u32 warp) {
  float4* parts = c.partials + u64(w.first_partial) * FRAGMENTS * 32 + threadIdx.x % 32;
  if (w.part > 0 || w.parts > 1 && !others_have_arrived(c, w)) {
    float4* mine = parts + w.part * FRAGMENTS * 32;
    each_fragment(sums, warp, [&](u32 f, float4 v) { mine[f * 32] = v; });
    return join_parts(c, w, parts, warp);
  }
  ROLLED_FOR (u32 part = 1; part < w.parts; part++)
    UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
      UNROLLED_FOR (u32 t = 0; t < WARP_TOKEN_TILES; t++) {
        float4 v = __ldcg(parts + (part * FRAGMENTS + fragment_of(warp, r, t)) * 32);
        float (&sum)[4] = sums[r][t];
        sum[0] += v.x, sum[1] += v.y, sum[2] += v.z, sum[3] += v.w;
      }
  store_sums(c, w, sums, warp);
}

// `scratch` is the pipeline's memory, which is only written once every warp has left the main loop.
// From sm_90 on, the eight bytes before it are free for a barrier.
INLINE void finish(const Call& c, const Work& w, const Sums& sums, float4* scratch, u32 warp) {
  u32 lane = threadIdx.x % 32;
#if ARCH >= 90
  Exchange exchange{c, w, scratch + lane + (WARPS_K > 1 ? WARPS_K * FRAGMENTS * 32 : 0), ((Barrier*)scratch)[-1]};
  if (c.clustered) exchange.open();
#endif
  scratch += lane;
  if (WARPS_K > 1) {
    barrier<MATH_THREADS>();
    each_fragment(sums, warp % WARPS_N, [&](u32 f, float4 v) { scratch[(warp / WARPS_N * FRAGMENTS + f) * 32] = v; });
    barrier<MATH_THREADS>();
  }
  if (!STAGED && w.parts == 1) {  // a staged store has taken the whole tiles
    if constexpr (WARPS_K == 1)
      store_sums(c, w, sums, warp);
    else
      each_total(sums, scratch, warp, [&](u32 f, float4 v) { store_fragment(c, w, f, v); });
#if ARCH >= 90
  } else if (c.clustered) {
    exchange.await_peers();
    each_total(sums, scratch, warp, [&](u32 f, float4 v) { exchange.put(f, v); });
    exchange.collect(warp);
#endif
  } else {
    float4* parts = c.partials + u64(w.slot) * w.parts * FRAGMENTS * 32 + lane;
    float4* mine = parts + w.part * FRAGMENTS * 32;
    each_total(sums, scratch, warp, [&](u32 f, float4 v) { mine[f * 32] = v; });
    join_parts(c, w, parts, warp);
  }
}
