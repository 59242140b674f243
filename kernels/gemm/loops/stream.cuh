// Stream-K. The tiles after the first `whole` are laid end to end along k, and each block takes an equal stretch, so
// that no SM is idle in the last wave.
#pragma once
#include "work.cuh"

struct Stream {
  const Call& c;
  u32 units;  // of one tile
  u32 place = blockIdx.x / MULTICAST;
  u32 places = gridDim.x / MULTICAST;
  u32 length = (Work::count(c) - c.whole) * units;  // at least `places`, so that no stretch is empty
  u32 from = place * length / places;
  u32 to = (place + 1) * length / places;

  // A block takes every places-th whole tile, and then those that its stretch touches.
  INLINE u32 whole_or_streamed(u32 tile) const { return tile < c.whole ? tile : c.whole + from / units; }
  INLINE u32 first_tile() const { return whole_or_streamed(place); }
  INLINE u32 tile_after(u32 tile) const { return tile < c.whole ? whole_or_streamed(tile + places) : tile + 1; }
  INLINE u32 end_tile() const { return c.whole + ceil_div(to, units); }

  // The place whose stretch holds a unit.
  INLINE u32 owner(u32 unit) const { return ((unit + 1) * places - 1) / length; }

  INLINE Work share_of(u32 tile) const {
    Work w(c, tile, units);
    if (tile < c.whole) return w;
    u32 number = tile - c.whole;
    u32 start = number * units;
    u32 first_owner = owner(start);
    w.streamed = true;
    w.begin = max(from, start) - start;
    w.end = min(to - start, units);
    w.part = place - first_owner;
    w.parts = owner(start + units - 1) - first_owner + 1;
    w.slot = number * MULTICAST + side();
    // Each earlier part ended where a stretch or a tile does.
    w.first_partial = (first_owner + number) * MULTICAST + side() * w.parts;
    return w;
  }
};
