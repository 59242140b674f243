// How the output is cut into work. A block computes TILE_M tokens by TILE_N rows, over all of k or
// one part of it. Its warps form WARPS_K teams that take turns along k; each warp of a team owns
// ROW_TILES tiles of 16 rows, so weights are private to a warp and only X is shared. With
// TRANSPOSED it is the tokens that warps share out.
//
// A unit is the k of one stage of the main loop. An item is one part of one tile of the output.
// With multicast, a tile is as wide as MULTICAST blocks. They take each item together, side by side.
#pragma once
#include "../formats/layout.cuh"

constexpr u32 WARPS = WARPS_N * WARPS_K;
constexpr u32 MATH_THREADS = 32 * WARPS;
constexpr u32 TOKEN_TILES = TILE_M / 8;
constexpr u32 STEPS = TILE_K / 64;
constexpr u32 ROW_TILES = TILE_N / 16 / (TRANSPOSED ? 1 : WARPS_N);         // for each warp
constexpr u32 WARP_TOKEN_TILES = TOKEN_TILES / (TRANSPOSED ? WARPS_N : 1);  // likewise

static_assert(TILE_M % (8 * MULTICAST) == 0 && TILE_K % 64 == 0, "a tile is whole fragments and steps");
static_assert(TRANSPOSED ? TILE_M % (16 * WARPS_N) == 0 : TILE_N % (16 * WARPS_N) == 0, "warps share a tile evenly");
static_assert(K_ALIGN % TILE_K == 0, "no stage reaches past the padding of k");
static_assert(WARPS_K == 1 || !(TRANSPOSED || STREAM_K || STAGED), "these keep a tile's sums in one team's registers");

// A fragment is 16 rows by 8 tokens. With g = lane / 4 and t = lane % 4, a lane has row 2g for tokens 2t and 2t + 1, and
// then row 2g + 1. Transposed, it has rows 4t to 4t + 3 for token g.
using Sums = float[ROW_TILES][WARP_TOKEN_TILES][4];

// Where a warp's r-th row tile and t-th token tile lie in the block's tile. Warps take turns, because wgmma needs four
// neighbouring warps to hold one panel, or if transposed 64 tokens.
INLINE u32 row_tile_of(u32 warp_n, u32 r) { return TRANSPOSED ? r : r * WARPS_N + warp_n; }
INLINE u32 token_tile_of(u32 warp_n, u32 t) {
  return TRANSPOSED ? warp_n / 4 * 4 * WARP_TOKEN_TILES + t / 2 * 8 + warp_n % 4 * 2 + t % 2 : t;
}

#define DISPATCH_sorted 0
#define DISPATCH_scanned 1
#define DISPATCH_by_slot 2
constexpr bool BY_SLOT = DISPATCH == DISPATCH_by_slot;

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
  u32* arrivals;     // for each split tile, how many parts are in; zero between calls
  u32 m, n, k;
  u32 split;      // parts of k for each tile that is split
  u32 inverse;    // 2^32 / split, rounded up
  u32 whole;      // the first `whole` tiles are not
  u32 clustered;  // the parts of a tile form a cluster
  u32 overlaps;   // the launch may start before earlier work ends, and lets later work do so

  // For moe, where a token is a pair of route.cu, and m counts the columns of its tiles.
  const int *tile_experts, *tile_pairs;
  u32 experts, pairs_per_row;
  // For moe with no sort. By slot, an item is one pair, and for a gated sum a token's pairs are the parts of a tile.
  const u32* ids;
  const float* gates;
  u32 own_pair;

  // `experts` for a pair that has none. It reads from L2, so that a look before the previous launch ends leaves nothing
  // stale.
  INLINE int expert_of(u32 pair) const { return min(*(const volatile u32*)(ids + pair), experts); }

  // The row of X behind a token. Padding gets one that exists.
  INLINE u32 x_row(int token) const { return (BY_SLOT ? own_pair : u32(max(token, 0))) / (MOE ? pairs_per_row : 1); }

  // Divides by a split of two or more. A real division would delay the first load.
  INLINE u32 over_split(u32 v) const { return __umulhi(v, inverse); }
};

// The arguments that every entry point ends with, in the order of `args` in kernel.yaml.
#define CALL_PARAMETERS                                                                                               \
  const uint4 *codes, const uint4 *meta, const float2 *row_scales, const float2 *row_biases, const u16 *levels,       \
      const float *x_scales, Output *y, float4 *partials, u32 *arrivals, u32 m, u32 n, u32 k, u32 split, u32 inverse, \
      u32 whole, u32 clustered, u32 overlaps
#define CALL_MEMBERS                                                                                                       \
  codes, meta, row_scales, row_biases, levels, x_scales, y, partials, arrivals, m, n, k, split, inverse, whole, clustered, \
      overlaps

// Which of the blocks that share X this is.
INLINE u32 side() { return blockIdx.x % MULTICAST; }

// One item: where it lies in the output, and its share of k.
struct Work {
  u32 token_tile, first_row_tile;
  u32 part = 0;
  u32 parts = 1;
  u32 slot = 0;    // which of the split tiles this is
  u32 begin, end;  // along k, in units
  int expert = 0;  // for moe, as in tile_experts
  // For stream.cuh:
  bool streamed = false;
  u32 first_partial = 0;  // where in the workspace the tile's parts start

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
      begin = BY_SLOT ? 0 : c.over_split(units * part);
      end = BY_SLOT ? units : c.over_split(units * (part + 1));
    }
    token_tile = 0;
    if (c.m > TILE_M) {
      // Tiles run down a band of tokens before moving along n, so that blocks running together
      // share both weights and X in L2.
      constexpr u32 BAND = 1024 / TILE_M;
      u32 band_tiles = BAND * ceil_div(c.n, MULTICAST * TILE_N);
      u32 band = tile / band_tiles;
      u32 within = tile % band_tiles;
      // The last band may be lower than the rest.
      u32 height = min(BAND, ceil_div(c.m, TILE_M) - band * BAND);
      token_tile = band * BAND + within % height;
      tile = within / height;
    }
    first_row_tile = (tile * MULTICAST + side()) * (TILE_N / 16);
    slot = slot * MULTICAST + side();
    if (MOE) expert = DISPATCH == DISPATCH_sorted ? c.tile_experts[token_tile] : c.expert_of(pair(c));
    if (unrouted(c)) end = begin;
  }

  // With no sort, the pair that the item is for.
  INLINE u32 pair(const Call& c) const { return BY_SLOT ? token_tile * c.split + part : token_tile; }

  // Pairs whose id is no expert's have tiles too, where they are given zeros.
  INLINE bool unrouted(const Call& c) const { return MOE && expert == c.experts; }

  // The call with this tile's expert for its weights.
  INLINE Call of_expert(Call c) const {
    c.own_pair = pair(c);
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
    if (BY_SLOT) return column == 0 ? int(token_tile) : -1;
    if (MOE) return c.tile_pairs[DISPATCH == DISPATCH_scanned ? column : t];
    return t < c.m && (!USE_WGMMA || t >= token_tile * TILE_M) ? int(t) : -1;
  }

  // A warp's r-th tile. Past the last panel it repeats a valid one, whose sums are never stored.
  INLINE u32 row_tile(const Layout& layout, u32 warp_n, u32 r) const {
    return min(first_row_tile + row_tile_of(warp_n, r), layout.panels * 4 - 1);
  }

  // The first tile of one of the item's panels. Past the last panel it repeats a valid one, so that copies never vary in
  // size.
  INLINE u32 panel_tile(const Layout& layout, u32 panel) const {
    return min(first_row_tile + 4 * panel, 4 * layout.panels - 4) / 4 * 4;
  }
};
