// From accumulators to Y. Partial sums are added in fp32 in a fixed order, so results repeat to the
// bit: teams through shared memory, then the parts of a split tile through a cluster's shared
// memory or a workspace. Sums keep the accumulator's layout throughout, a float4 a lane.
#pragma once
#include "work.cuh"

using Sums = float[ROW_TILES][TOKEN_TILES][4];
constexpr u32 FRAGMENTS = TILE_N / 16 * TOKEN_TILES;

INLINE void add(float4& sum, float4 v) { sum.x += v.x, sum.y += v.y, sum.z += v.z, sum.w += v.w; }

INLINE void store_pair(u16* y, float a, float b) { *(u32*)y = to_half2(a, b); }
INLINE void store_pair(float* y, float a, float b) { *(float2*)y = make_float2(a, b); }
INLINE void store_one(u16* y, float a) { *y = to_half(a); }
INLINE void store_one(float* y, float a) { *y = a; }

INLINE void store_fragment(const Call& c, const Work& w, u32 fragment, float4 v) {
  u32 lane = threadIdx.x % 32, row = (w.first_row_tile + fragment / TOKEN_TILES) * 16 + lane / 4 * 2;
  UNROLL for (u32 i = 0; i < 2; i++) {
    int token = w.token(c, fragment % TOKEN_TILES * 8 + lane % 4 * 2 + i);
    if (token < 0 || row >= c.n) continue;
    Output* y = c.y + u64(token) * c.n + row;
    store_one(y, i ? v.y : v.x);
    if (row + 1 < c.n) store_one(y + 1, i ? v.w : v.z);
  }
}

// Stores a warp's sums as they stand in its registers.
INLINE void store_sums(const Call& c, const Work& w, const Sums& sums, u32 warp) {
  u32 lane = threadIdx.x % 32, row = (w.first_row_tile + warp) * 16 + lane / 4 * 2;
  UNROLL for (u32 t = 0; t < 2 * TOKEN_TILES; t++) {
    int token = w.token(c, t / 2 * 8 + lane % 4 * 2 + t % 2);
    Output* y = c.y + u64(u32(token)) * c.n + row;
    UNROLL for (u32 r = 0; r < ROW_TILES; r++) {
      u32 below = r * WARPS_N * 16;
      float a = sums[r][t / 2][t % 2], b = sums[r][t / 2][2 + t % 2];
      if (!ODD_N) {
        if (token >= 0 && row + below < c.n) store_pair(y + below, a, b);
      } else if (token >= 0) {
        if (row + below < c.n) store_one(y + below, a);
        if (row + below + 1 < c.n) store_one(y + below + 1, b);
      }
    }
  }
}

INLINE void spill_sums(float4* to, const Sums& sums, u32 warp_n) {
  UNROLL for (u32 r = 0; r < ROW_TILES; r++)
    UNROLL for (u32 t = 0; t < TOKEN_TILES; t++)
      to[((r * WARPS_N + warp_n) * TOKEN_TILES + t) * 32] =
          make_float4(sums[r][t][0], sums[r][t][1], sums[r][t][2], sums[r][t][3]);
}

// The block that arrives last adds all the parts. Nothing spins, and the counter wraps to zero.
INLINE void join_parts(const Call& c, const Work& w, const float4* parts, u32 warp) {
  barrier<MATH_THREADS>(0);
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(c.arrivals + w.slot, w.parts - 1) == w.parts - 1;
    __threadfence();
  }
  if (!barrier_any<MATH_THREADS>(0, last)) return;

  constexpr u32 EACH = ceil_div(FRAGMENTS, WARPS), BATCH = EACH < 8 ? EACH : 8;
  _Pragma("unroll 1") for (u32 first = warp; first < FRAGMENTS; first += BATCH * WARPS) {
    float4 sum[BATCH] = {};
    _Pragma("unroll 1") for (u32 part = 0; part < w.parts; part++)
      UNROLL for (u32 i = 0; i < BATCH; i++)
        add(sum[i], __ldcg(parts + (part * FRAGMENTS + min(first + i * WARPS, FRAGMENTS - 1)) * 32));
    UNROLL for (u32 i = 0; i < BATCH; i++)
      if (first + i * WARPS < FRAGMENTS) store_fragment(c, w, first + i * WARPS, sum[i]);
  }
}

// `scratch` may be the pipeline's memory: it is only written once every warp has left the main loop.
INLINE void finish(const Call& c, const Work& w, Sums& sums, const float2 (&scales)[ROW_TILES], float4* scratch, u32 warp) {
  UNROLL for (u32 r = 0; r < ROW_TILES; r++)
    UNROLL for (u32 t = 0; t < TOKEN_TILES; t++)
      UNROLL for (u32 i = 0; i < 4; i++) sums[r][t][i] *= i < 2 ? scales[r].x : scales[r].y;

  u32 lane = threadIdx.x % 32;
  bool clustered = ARCH >= 90 && c.clustered;
  float4* parts = c.partials + u64(w.slot) * w.parts * FRAGMENTS * 32 + lane;
  float4* my_part = parts + w.part * FRAGMENTS * 32;
  scratch += lane;

  if (WARPS_K > 1 || clustered) {
    barrier<MATH_THREADS>(0);
    spill_sums(scratch + warp / WARPS_N * FRAGMENTS * 32, sums, warp % WARPS_N);
  }
  if (WARPS_K > 1) {
    barrier<MATH_THREADS>(0);
    _Pragma("unroll 1") for (u32 f = warp; f < FRAGMENTS; f += WARPS) {
      float4 sum = scratch[f * 32];
      UNROLL for (u32 team = 1; team < WARPS_K; team++) add(sum, scratch[(team * FRAGMENTS + f) * 32]);
      if (clustered) scratch[f * 32] = sum;
      else if (w.parts > 1) my_part[f * 32] = sum;
      else store_fragment(c, w, f, sum);
    }
  } else if (w.parts == 1) {
    store_sums(c, w, sums, warp);
  } else if (!clustered) {
    spill_sums(my_part, sums, warp);
  }

#if ARCH >= 90
  if (clustered) {
    cluster_barrier();
    _Pragma("unroll 1") for (u32 f = w.part * WARPS + warp; f < FRAGMENTS; f += w.parts * WARPS) {
      float4 first = load_from_peer(scratch + f * 32, 0);
      add(first, load_from_peer(scratch + f * 32, 1));
      _Pragma("unroll 2") for (u32 rank = 2; rank < w.parts; rank++) add(first, load_from_peer(scratch + f * 32, rank));
      store_fragment(c, w, f, first);
    }
    cluster_farewell();
    return;
  }
#endif
  if (w.parts > 1) join_parts(c, w, parts, warp);
}
