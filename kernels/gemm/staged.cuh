// Leaves a tile of Y to the copy engine, a token at a time. Every block ends a tile at about the same
// moment, so direct stores queue for L2 while the tensor cores stand idle.
#pragma once
#include "ring.cuh"

INLINE void stage_sums(const Call& c, const Work& w, const Sums& sums, Shared& s, u32 warp) {
  u32 lane = threadIdx.x % 32;
  // The previous tile may still be on its way out of the same memory.
  await_stores();
  barrier<MATH_THREADS>();
  UNROLL for (u32 t = 0; t < 2 * TOKEN_TILES; t++) {
    Output* to = (Output*)s.y(t / 2 * 8 + lane % 4 * 2 + t % 2) + (warp * 16 + lane / 4 * 2) / COLUMN_ROWS;
    UNROLL for (u32 r = 0; r < ROW_TILES; r++)
      store_rows(to + r * WARPS_N * 16 / COLUMN_ROWS, sums[r][t / 2][t % 2], sums[r][t / 2][2 + t % 2], true);
  }
  publish_to_copies();
  barrier<MATH_THREADS>();
  // A warp starts its copies one by one, so the warps take the tokens in turn.
  u32 row = w.first_row_tile * 16;
  for (u32 column = lane * WARPS + warp; column < TILE_M; column += MATH_THREADS)
    if (int token = w.token(c, column); token >= 0 && row < c.n)
      store_bulk(output_at(c, token, row), s.y(column), min(TILE_N, c.n - row) / COLUMN_ROWS * sizeof(Output));
  commit_stores();
}
