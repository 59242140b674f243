// The launches before and after the grouped product. A pair is token * top_k + slot. A pair whose
// id is not an expert (such as -1 for padding) is unrouted, and contributes zero.
#include "../gemm/ptx/base.cuh"

// One for each expert that the manifest allows, and one for unrouted pairs.
constexpr u32 MAX_BINS = 1024 + 1;

// Calls use(pair, bin) for the block's pairs that have a bin. Eight ids load at once.
template <class Use>
INLINE void each_pair(const u32* ids, u32 pairs, u32 experts, u32 bins, Use use) {
  for (u32 first = threadIdx.x; first < pairs; first += 8 * blockDim.x) {
    u32 bin[8];
    // ids is unsigned here, so a negative id is above every expert's.
    UNROLLED_FOR (u32 i = 0; i < 8; i++)
      bin[i] = first + i * blockDim.x < pairs ? min(ids[first + i * blockDim.x], experts) : bins;
    UNROLLED_FOR (u32 i = 0; i < 8; i++)
      if (bin[i] < bins) use(first + i * blockDim.x, bin[i]);
  }
}

// Turns each bin's count of pairs into its first tile, and puts the total after the last. One warp calls it.
INLINE void place_bins(const u32* counts, u32* first_tiles, u32 bins, u32 tile_m) {
  u32 each = ceil_div(bins, 32);
  u32 begin = min(threadIdx.x * each, bins);
  u32 end = min(begin + each, bins);
  u32 mine = 0;
  for (u32 bin = begin; bin < end; bin++)
    mine += ceil_div(counts[bin], tile_m);
  u32 through = mine;
  UNROLLED_FOR (u32 apart = 1; apart < 32; apart *= 2)
    if (u32 before = __shfl_up_sync(~0u, through, apart); threadIdx.x >= apart) through += before;
  for (u32 bin = begin, tile = through - mine; bin < end; tile += ceil_div(counts[bin++], tile_m))
    first_tiles[bin] = tile;
  if (threadIdx.x == 31) first_tiles[bins] = through;
}

// Deals the pairs into tiles of one expert each. Their order within an expert varies from run to run, which changes
// no result: every column of a tile is computed alike.
//
// tile_experts gets each tile's expert, or -1 if the tile is not needed, and after those the number that are.
// tile_pairs gets each column's pair, or -1 for padding. With one bin more than experts, unrouted pairs get tiles too.
//
// Each block counts all the pairs, so none waits for another. It then writes only its own bins, since scattered stores
// are the slow part. The number of blocks is a power of two.
extern "C" __global__ void __launch_bounds__(1024)
    sort_pairs(const u32* __restrict__ ids, int* tile_experts, int* tile_pairs, u32 pairs, u32 experts, u32 bins, u32 tile_m,
               u32 tiles) {
  __shared__ u32 counts[MAX_BINS], first_tiles[MAX_BINS + 1], dealt[MAX_BINS];
  allow_next_launch();
  for (u32 bin = threadIdx.x; bin < bins; bin += blockDim.x)
    counts[bin] = dealt[bin] = 0;
  __syncthreads();
  each_pair(ids, pairs, experts, bins, [&](u32, u32 bin) { atomicAdd(&counts[bin], 1); });
  __syncthreads();
  if (threadIdx.x < 32) place_bins(counts, first_tiles, bins, tile_m);
  __syncthreads();

  each_pair(ids, pairs, experts, bins, [&](u32 pair, u32 bin) {
    if ((bin & gridDim.x - 1) == blockIdx.x) tile_pairs[first_tiles[bin] * tile_m + atomicAdd(&dealt[bin], 1)] = pair;
  });
  // Eight threads finish each bin.
  for (u32 bin = threadIdx.x / 8 * gridDim.x + blockIdx.x; bin < bins; bin += blockDim.x / 8 * gridDim.x) {
    u32 first = first_tiles[bin];
    u32 end = first_tiles[bin + 1];
    for (u32 tile = first + threadIdx.x % 8; tile < end; tile += 8)
      tile_experts[tile] = bin;
    for (u32 column = first * tile_m + counts[bin] + threadIdx.x % 8; column < end * tile_m; column += 8)
      tile_pairs[column] = -1;
  }
  for (u32 tile = first_tiles[bins] + thread_in_grid(); tile <= tiles; tile += gridDim.x * blockDim.x)
    tile_experts[tile] = tile < tiles ? -1 : int(first_tiles[bins]);
  // This ran beside the launch that makes X ready. The next one, by waiting for this, waits for both.
  await_previous_launch();
}

INLINE float widen(float v) { return v; }
INLINE float widen(u16 v) { return from_half(v, false); }
INLINE void narrow(float& to, float v) { to = v; }
INLINE void narrow(u16& to, float v) { to = to_half(v); }

template <class T, u32 WIDTH>
struct alignas(sizeof(T) * WIDTH) Columns {
  T at[WIDTH];
};

// Adds WIDTH columns of a token's products in slot order, each times its gate.
template <u32 WIDTH, class Product, class Output>
INLINE void add_slots(const Product* products, const u32* ids, const float* gates, Output* y, u32 n, u32 slots,
                      u32 experts) {
  float sums[WIDTH] = {};
  // An unrouted pair's row holds anything. Reading it all the same lets the loads start together.
  FOUR_TIMES_UNROLLED_FOR (u32 slot = 0; slot < slots; slot++) {
    auto product = *(const Columns<Product, WIDTH>*)(products + u64(slot) * n);
    float gate = gates[slot];
    bool routed = ids[slot] < experts;
    UNROLLED_FOR (u32 i = 0; i < WIDTH; i++)
      sums[i] = routed ? fmaf(gate, widen(product.at[i]), sums[i]) : sums[i];
  }
  Columns<Output, WIDTH> out;
  UNROLLED_FOR (u32 i = 0; i < WIDTH; i++)
    narrow(out.at[i], sums[i]);
  *(Columns<Output, WIDTH>*)y = out;
}

// The gated sum. A thread takes four columns, at once where rows are aligned for that.
template <class Product, class Output>
__global__ void combine(const Product* products, const u32* ids, const float* gates, Output* y, u32 n, u32 slots,
                        u32 experts) {
  u64 row = blockIdx.x;
  u32 first = (blockIdx.y * blockDim.x + threadIdx.x) * 4;
  products += row * slots * n;
  ids += row * slots;
  gates += row * slots;
  y += row * n;
  await_previous_launch();
  if (n % 4 == 0 && first < n) return add_slots<4>(products + first, ids, gates, y + first, n, slots, experts);
  for (u32 column = first; column < min(first + 4, n); column++)
    add_slots<1>(products + column, ids, gates, y + column, n, slots, experts);
}
