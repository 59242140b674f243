// How the output is cut into work. A block computes TILE_M tokens by TILE_N rows, over all of k or
// one part of it. Its warps form WARPS_K teams that take turns along k; each warp of a team owns
// ROW_TILES tiles of 16 rows, so weights are private to a warp and only X is shared.
//
// A unit is the k of one stage of the main loop. An item is one part of one tile of the output.
// With multicast, a tile is as wide as MULTICAST blocks. They take each item together, side by side.
#pragma once
#include "layout.cuh"

constexpr u32 WARPS = WARPS_N * WARPS_K,
              MATH_THREADS = 32 * WARPS;
constexpr u32 ROW_TILES = TILE_N / 16 / WARPS_N,  // for each warp
              TOKEN_TILES = TILE_M / 8,
              STEPS = TILE_K / 64;

using Sums = float[ROW_TILES][TOKEN_TILES][4];

#if WIDE_OUTPUT
using Output = float;
#else
using Output = u16;
#endif

// What stays the same for every block of a launch.
struct Call {
  const uint4 *codes, *meta;
  const float2 *row_scales, *row_biases;
  const u16* levels;
  const float* x_scales;  // of rounded X: see round.cu
  Output* y;
  float4* partials;  // the sums of each part of each split tile
  u32* arrivals;  // for each split tile, how many parts are in; zero between calls
  u32 m, n, k;
  u32 split;      // parts of k for each tile that is split
  u32 inverse;    // 2^32 / split, rounded up
  u32 whole;      // the first `whole` tiles are not
  u32 clustered;  // the parts of a tile form a cluster

  // For moe, where a token is a pair of route.cu, and m counts the columns of its tiles.
  const int *tile_experts, *tile_pairs;
  u32 experts, pairs_per_row;

  // The row of X behind a token. Padding gets one that exists.
  INLINE u32 x_row(int token) const { return u32(max(token, 0)) / (MOE ? pairs_per_row : 1); }

  // Divides by a split of two or more. A real division would delay the first load.
  INLINE u32 over_split(u32 v) const { return __umulhi(v, inverse); }
};

// The arguments that every entry point ends with, in the order of `args` in kernel.yaml.
#define CALL_PARAMETERS                                                                                           \
  const uint4 *codes, const uint4 *meta, const float2 *row_scales, const float2 *row_biases, const u16 *levels,   \
      const float *x_scales, Output *y, float4 *partials, u32 *arrivals, u32 m, u32 n, u32 k, u32 split, u32 inverse, \
      u32 whole, u32 clustered
#define CALL_MEMBERS \
  codes, meta, row_scales, row_biases, levels, x_scales, y, partials, arrivals, m, n, k, split, inverse, whole, clustered

// Which of the blocks that share X this is.
INLINE u32 side() { return blockIdx.x % MULTICAST; }

// One item: where it lies in the output, and its share of k.
struct Work {
  u32 token_tile, first_row_tile;
  u32 part = 0,
      parts = 1;
  u32 slot = 0;    // which of the split tiles this is
  u32 begin, end;  // along k, in units
  int expert = 0;  // for moe, as in tile_experts

  INLINE static u32 count(const Call& c) {
    return c.whole + (ceil_div(c.m, TILE_M) * ceil_div(c.n, MULTICAST * TILE_N) - c.whole) * c.split;
  }

  INLINE Work(const Call& c, u32 item, u32 units) : begin(0), end(units) {
    u32 tile = item;
    if (c.split > 1 && item >= c.whole) {
      // A tile's parts are consecutive items, so that they make up one cluster.
      parts = c.split;
      slot = c.over_split(item - c.whole);
      part = item - c.whole - slot * parts;
      tile = c.whole + slot;
      begin = c.over_split(units * part);
      end = c.over_split(units * (part + 1));
    }
    token_tile = 0;
    if (c.m > TILE_M) {
      // Tiles run down a band of tokens before moving along n, so that blocks running together
      // share both weights and X in L2.
      constexpr u32 BAND = 1024 / TILE_M;
      u32 band_tiles = BAND * ceil_div(c.n, MULTICAST * TILE_N),
          band = tile / band_tiles,
          within = tile % band_tiles;
      // The last band may be lower than the rest.
      u32 height = min(BAND, ceil_div(c.m, TILE_M) - band * BAND);
      token_tile = band * BAND + within % height;
      tile = within / height;
    }
    first_row_tile = (tile * MULTICAST + side()) * (TILE_N / 16);
    slot = slot * MULTICAST + side();
    if (MOE) expert = c.tile_experts[token_tile];
    if (unrouted(c)) end = begin;
  }

  // Pairs whose id is no expert's have tiles too, where they are given zeros.
  INLINE bool unrouted(const Call& c) const { return MOE && expert == c.experts; }

  // The call with this tile's expert for its weights.
  INLINE Call of_expert(Call c) const {
    if (!MOE || unrouted(c)) return c;
    Layout layout(c.n, c.k);
    // Offsets within an expert fit 32 bits. Those between experts may not.
    u64 panels_before = u64(expert) * layout.panels;
    c.codes += panels_before * layout.steps * PANEL_CODES;
    c.meta += panels_before * layout.chunks * PANEL_META;
    c.row_scales += panels_before * 32;  // 64 rows, in pairs
    c.row_biases += panels_before * 32;
    return c;
  }

  // The copy engine can take twice as long over a box that hangs past the end of X. So where it loads X, the last tile
  // steps back over tokens of the one before. It starts at a multiple of four, which keeps the tokens' scales aligned.
  INLINE u32 first_token(const Call& c) const {
    u32 own = token_tile * TILE_M;
    return USE_WGMMA && !MOE && own > 0 ? min(own, ceil_div(c.m, 4) * 4 - TILE_M) : own;
  }

  // The row of Y behind a column of the tile, or -1 for padding and for another tile's token.
  INLINE int token(const Call& c, u32 column) const {
    u32 t = first_token(c) + column;
    if (MOE) return c.tile_pairs[t];
    return t < c.m && (!USE_WGMMA || t >= token_tile * TILE_M) ? int(t) : -1;
  }

  // A warp's r-th tile. Past the last panel it repeats a valid one, whose sums are never stored.
  INLINE u32 row_tile(const Layout& layout, u32 warp_n, u32 r) const {
    // Warps take tiles in turn, because wgmma needs four neighbouring warps to hold one panel.
    return min(first_row_tile + r * WARPS_N + warp_n, layout.panels * 4 - 1);
  }
};
