// Leaves a tile of Y to the copy engine. Every block ends a tile at about the same
// moment, so direct stores queue for L2 while the tensor cores stand idle.
#pragma once
#include "../loops/ring.cuh"

#if MOE
// Tokens lie anywhere in Y, so each is a copy of its own. A spare vector after each puts them in different banks.
INLINE u32 staged_vector(u32 token, u32 vector) { return token * TOKEN_Y + vector; }

INLINE void start_stores(const Call& c, const TensorMap*, const Work& w, Shared& s, u32 warp) {
  u32 row = w.first_row_tile * 16;
  // A warp starts its copies one by one, so the warps take the tokens in turn.
  for (u32 column = threadIdx.x % 32 * WARPS + warp; column < TILE_M; column += MATH_THREADS)
    if (int token = w.token(c, column); token >= 0 && row < c.n)
      store_bulk(output_at(c, token, row), s.y() + column * TOKEN_Y, min(TILE_N, c.n - row) / COLUMN_ROWS * sizeof(Output));
}
#else
// Each 64 columns are a box, with the swizzle that Y's tensor map undoes.
INLINE u32 staged_vector(u32 token, u32 vector) { return vector / 8 * LINE_X + swizzled(token, vector % 8); }

// A tile that has stepped back also stores tokens of the one before. Both give the same bits: that one has a lower
// number, so it is whole too.
INLINE void start_stores(const Call& c, const TensorMap* y, const Work& w, Shared& s, u32) {
  if (threadIdx.x == 0)
    UNROLLED_FOR (u32 box = 0; box < PANELS / COLUMN_ROWS; box++)
      store_box(*y, w.first_row_tile * 16 / COLUMN_ROWS + box * 64, w.first_token(c), s.y() + box * LINE_X);
}
#endif

INLINE void stage_sums(const Call& c, const TensorMap* y, const Work& w, const Sums& sums, Shared& s, u32 warp) {
  u32 lane = threadIdx.x % 32;
  // The previous tile may still be on its way out of the same memory.
  await_stores();
  barrier<MATH_THREADS>();
#if TRANSPOSED
  UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++) {
    u32 column = (r * 16 + lane % 4 * 4) / COLUMN_ROWS;
    Output* to = (Output*)(s.y() + staged_vector(lane / 4, column / 8)) + column % 8;
    UNROLLED_FOR (u32 t = 0; t < WARP_TOKEN_TILES; t++)
      store_four_rows(to + token_tile_of(warp, t) * staged_vector(8, 0) * 8, as_vector(sums[r][t]));
  }
#else
  UNROLLED_FOR (u32 r = 0; r < ROW_TILES; r++)
    UNROLLED_FOR (u32 i = 0; i < 2; i++) {
      u32 column = ((r * WARPS_N + warp) * 16 + lane / 4 * 2) / COLUMN_ROWS;
      Output* to = (Output*)(s.y() + staged_vector(lane % 4 * 2 + i, column / 8)) + column % 8;
      UNROLLED_FOR (u32 t = 0; t < TOKEN_TILES; t++)
        store_rows(to + staged_vector(8 * t, 0) * 8, sums[r][t][i], sums[r][t][2 + i], true);
    }
#endif
  publish_to_copies();
  barrier<MATH_THREADS>();
  start_stores(c, y, w, s, warp);
  commit_stores();
}
