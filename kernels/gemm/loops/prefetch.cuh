// Brings a block's first weights to L2 while the launch before still runs. L2 is coherent, so this is right even if
// that launch writes them.
#pragma once
#include "../ptx/hopper.cuh"
#include "work.cuh"

// One thread calls it. It covers STAGES runs, each of RUN_UNITS units of UNIT_STEPS steps.
template <u32 UNIT_STEPS, u32 RUN_UNITS>
INLINE void prefetch_weights(const Call& c, const Work& w) {
  constexpr u32 RUN_STEPS = RUN_UNITS * UNIT_STEPS;
  if (TILE_N < 64 && w.first_row_tile % 4) return;  // of the blocks that share a panel, the first fetches it
  Layout layout(c.n, c.k);
  for (u32 unit = w.begin; unit + (RUN_UNITS - 1) < min(w.begin + STAGES * RUN_UNITS, w.end); unit += RUN_UNITS)
    UNROLLED_FOR (u32 p = 0; p < ceil_div(TILE_N, 64); p++) {
      u32 tile = w.panel_tile(layout, p);
      prefetch_bulk(c.codes + (layout.codes(tile) + unit * (UNIT_STEPS * PANEL_CODES)), RUN_STEPS * PANEL_CODES * 16);
      if (META_WORDS)
        prefetch_bulk(c.meta + (layout.meta(tile) + unit * UNIT_STEPS * 64 / CHUNK_K * PANEL_META),
                      at_least_one(RUN_STEPS * 64 / CHUNK_K) * PANEL_META * 16);
    }
}
