// Rounds X to 8 bits for act_quant. A block takes a row, and a thread 16 k at a time: a piece.
//
// Rows are padded with zeros to K_ALIGN, and a piece's k are in the order that bytes.cuh gives. The scale of a row's
// line l is at row * row_stride + l * line_stride. Where a whole row has one scale, it is that of line 0.
#include "../formats/layout.cuh"

constexpr float LIMIT = ROUND_FP8 ? 448 : 127;
// Pieces that a thread keeps between finding the scale and rounding. Any more are read twice.
constexpr u32 HELD = 2;

struct alignas(16) Piece {
  u32 pairs[8] = {};

  // `order` is that of act-order weights.
  INLINE void load(const u16* row, const u32* order, u32 piece, u32 k) {
    if (piece * 16 >= k) return;
    if (ACT_ORDER)
      UNROLLED_FOR (u32 i = 0; i < 8; i++)
        pairs[i] = row[order[piece * 16 + 2 * i]] | u32(row[order[piece * 16 + 2 * i + 1]]) << 16;
    else
      UNROLLED_FOR (u32 i = 0; i < 2; i++)
        ((uint4*)pairs)[i] = ((const uint4*)row)[2 * piece + i];
  }

  // The bits of the largest size. They sort as the sizes do, and a NaN comes last, so it reaches the scale and Y.
  INLINE u32 largest() const {
    u32 both = 0;
    UNROLLED_FOR (u32 i = 0; i < 8; i++)
      both = __vmaxu2(both, pairs[i] & 0x7FFF7FFF);
    return max(both & 0xFFFF, both >> 16);
  }

  INLINE uint4 rounded(float factor) const {
    u32 words[4];
    UNROLLED_FOR (u32 t = 0; t < 4; t++) {
      u32 halves[2];
      auto scaled = [&](u32 eight, u32 odd) { return __fmul_rn(from_half(pairs[4 * eight + t], odd), factor); };
      UNROLLED_FOR (u32 i = 0; i < 2; i++)
        halves[i] = ROUND_WEIGHTS ? two_bytes(scaled(i, 0), scaled(i, 1)) : two_bytes(scaled(0, i), scaled(1, i));
      words[t] = __byte_perm(halves[0], halves[1], 0x5410);
    }
    return make_uint4(words[0], words[1], words[2], words[3]);
  }

  // Both round to the nearest, and ties to even.
  INLINE static u32 two_bytes(float first, float second) {
#if ROUND_FP8
    u16 bytes;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(bytes) : "f"(first), "f"(second));
    return bytes;
#else
    return __byte_perm(__float_as_uint(first + INT_BIAS), __float_as_uint(second + INT_BIAS), 0x40);
#endif
  }
};

// A thread's pieces of a row.
struct Share {
  const u16* row;
  const u32* order;
  u32 k;
  Piece held[HELD];

  INLINE Share(const u16* row, const u32* order, u32 k) : row(row), order(order), k(k) {
    UNROLLED_FOR (u32 i = 0; i < HELD; i++)
      held[i].load(row, order, i * blockDim.x + threadIdx.x, k);
  }

  // Calls use(piece, its index), past the end of the row too: every thread makes as many calls, so they can shuffle.
  template <class Use>
  INLINE void each(Use use) const {
    UNROLLED_FOR (u32 i = 0; i < HELD; i++)
      use(held[i], i * blockDim.x + threadIdx.x);
    for (u32 first = HELD * blockDim.x; first * 16 < k; first += blockDim.x) {
      Piece piece;
      piece.load(row, order, first + threadIdx.x, k);
      use(piece, first + threadIdx.x);
    }
  }
};

// The largest of each LANES neighbouring lanes.
template <u32 LANES>
INLINE u32 largest_among(u32 mine) {
  UNROLLED_FOR (u32 apart = 1; apart < LANES; apart *= 2)
    mine = max(mine, __shfl_xor_sync(~0u, mine, apart));
  return mine;
}

INLINE u32 largest_in_block(u32 mine) {
  __shared__ u32 of_warps[32];
  mine = largest_among<32>(mine);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = mine;
  __syncthreads();
  return largest_among<32>(threadIdx.x % 32 < blockDim.x / 32 ? of_warps[threadIdx.x % 32] : 0);
}

// With `ids`, each (token, slot) pair gets a row in its own expert's order.
extern "C" __global__ void __launch_bounds__(1024)
    round_activations(const u16* x, const u32* order, const u32* ids, uint4* out, float* scales, u32 k, u32 pairs_per_row,
                      u32 experts, u32 row_stride, u32 line_stride) {
  allow_next_launch();
  await_previous_launch();
  u32 row = blockIdx.x;
  u32 pieces = ceil_div(k, K_ALIGN) * (K_ALIGN / 16);
  x += u64(ACT_ORDER ? row / pairs_per_row : row) * k;
  if (ACT_ORDER && ids) order += u64(min(ids[row], experts - 1)) * k;

  Share share(x, order, k);
  u32 bits = 0;
  if (!X_GROUPED) {
    share.each([&](const Piece& piece, u32) { bits = max(bits, piece.largest()); });
    bits = largest_in_block(bits);
  }
  share.each([&](const Piece& piece, u32 index) {
    float largest = from_half(X_GROUPED ? largest_among<8>(piece.largest()) : bits, false);
    // Zeros, too, must have a scale that can be divided by.
    if (largest < 0x1p-100f) largest = 0x1p-100f;
    if (index >= pieces) return;
    out[u64(row) * pieces + index] = piece.rounded(LIMIT / largest);
    if (X_GROUPED ? index % 8 == 0 : index == 0) scales[row * row_stride + index / 8 * line_stride] = largest / LIMIT;
  });
}
