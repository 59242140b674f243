// The wgmma instruction: 64 rows from four warps' registers, by TILE_M tokens in shared memory, by one slice.
// Transposed, it takes 64 tokens by WGMMA_ROWS rows, both in shared memory.
#pragma once
#include "../loops/operands.cuh"

INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <u32 PENDING>
INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// The low word of a descriptor: an address, and how far apart matrices lie along k. Both count vectors.
INLINE u32 descriptor_start(const uint4* first, u32 k_stride) {
  return shared_address(first) / 16 % 0x4000 | k_stride << 16;
}

// Describes rows as layout.cuh has them for FP8 in blocks: not swizzled, and with half a tile from each eight to the next.
INLINE u64 row_descriptor(u32 start) { return start | u64(TILE_CODES / 2) << 32; }

// Describes tokens that lie 128 bytes apart, swizzled, in groups of eight. `start` is the low word.
INLINE u64 token_descriptor(u32 start) {
  u64 descriptor;
  // The high word: groups are 1024 bytes apart, counted in 16s, and bit 30 selects the 128-byte swizzle.
  asm("mov.b64 %0, {%1, %2};" : "=l"(descriptor) : "r"(start), "n"(1024 >> 4 | 1 << 30));
  return descriptor;
}

// wgmma names every accumulator register, so its operand lists are spelt out for each token count.
#define SUMS_8 "%0,%1,%2,%3"
#define SUMS_16 SUMS_8 ",%4,%5,%6,%7"
#define SUMS_32 SUMS_16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define SUMS_48 SUMS_32 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define SUMS_64 SUMS_48 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define SUMS_80 SUMS_64 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define SUMS_96 SUMS_80 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define SUMS_128 SUMS_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define SUMS_160 SUMS_128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define SUMS_192 SUMS_160 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define SUMS_256                                                                 \
  SUMS_192                                                                       \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111" \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define INPUTS_8 "{%4,%5,%6,%7}, %8"
#define INPUTS_16 "{%8,%9,%10,%11}, %12"
#define INPUTS_32 "{%16,%17,%18,%19}, %20"
#define INPUTS_48 "{%24,%25,%26,%27}, %28"
#define INPUTS_64 "{%32,%33,%34,%35}, %36"
#define INPUTS_80 "{%40,%41,%42,%43}, %44"
#define INPUTS_96 "{%48,%49,%50,%51}, %52"
#define INPUTS_128 "{%64,%65,%66,%67}, %68"
#define INPUTS_160 "{%80,%81,%82,%83}, %84"
#define INPUTS_192 "{%96,%97,%98,%99}, %100"
#define INPUTS_256 "{%128,%129,%130,%131}, %132"
#define DESCRIPTORS_64 "%32, %33"
#define DESCRIPTORS_128 "%64, %65"
#define DESCRIPTORS_192 "%96, %97"
#define BIND_8(t) SUM(d[t][0]), SUM(d[t][1]), SUM(d[t][2]), SUM(d[t][3])
#define BIND_16(t) BIND_8(t), BIND_8(t + 1)
#define BIND_32(t) BIND_16(t), BIND_16(t + 2)
#define BIND_48(t) BIND_32(t), BIND_16(t + 4)
#define BIND_64(t) BIND_32(t), BIND_32(t + 4)
#define BIND_80(t) BIND_64(t), BIND_16(t + 8)
#define BIND_96(t) BIND_64(t), BIND_32(t + 8)
#define BIND_128(t) BIND_64(t), BIND_64(t + 8)
#define BIND_160(t) BIND_128(t), BIND_32(t + 16)
#define BIND_192(t) BIND_128(t), BIND_64(t + 16)
#define BIND_256(t) BIND_128(t), BIND_128(t + 16)

// Floats also say that neither operand is negated, and halves that X is not transposed.
#if ROUND_INT8
#define SUM "+r"
#define TYPES ".s32." OPERAND_TYPES
#define FLAGS ""
#elif ROUND_FP8
#define SUM "+f"
#define TYPES ".f32." OPERAND_TYPES
#define FLAGS ", 1, 1"
#else
#define SUM "+f"
#define TYPES ".f32." OPERAND_TYPES
#define FLAGS ", 1, 1, 0"
#endif

#define OPCODE(N) "wgmma.mma_async.sync.aligned.m64n" #N SLICE_SHAPE TYPES
#define WGMMA_FOR(N, ADDS, PLACES, ...) \
  asm volatile(OPCODE(N) " {" SUMS_##N "}, " PLACES##_##N ", " #ADDS FLAGS ";" : BIND_##N(0) : __VA_ARGS__)

#if TRANSPOSED
#define WGMMA(N, ADDS) WGMMA_FOR(N, ADDS, DESCRIPTORS, "l"(tokens), "l"(rows))

// Adds the product to d, or else puts it there.
INLINE void wgmma(float (&d)[WGMMA_ROWS / 8][4], u64 tokens, u64 rows, bool adds) {
  if (adds) WGMMA(WGMMA_ROWS, 1);
  if (!adds) WGMMA(WGMMA_ROWS, 0);
}
#else
#define WGMMA(N, ADDS) WGMMA_FOR(N, ADDS, INPUTS, "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(tokens))

// Adds the product for a tile's first TOKENS to d, or else puts it there.
template <u32 TOKENS>
INLINE void wgmma(Product (&d)[TILE_M / 8][4], const u32 (&a)[4], u64 tokens, bool adds) {
#if SHORT_M
  if (TOKENS == SHORT_M && adds) WGMMA(SHORT_M, 1);
  if (TOKENS == SHORT_M && !adds) WGMMA(SHORT_M, 0);
#endif
  if (TOKENS == TILE_M && adds) WGMMA(TILE_M, 1);
  if (TOKENS == TILE_M && !adds) WGMMA(TILE_M, 0);
}
#endif

// wgmma writes its sums while other code runs. The compiler must not move or copy them meanwhile.
template <class T, u32 N>
INLINE void pin(T (&array)[N]) {
  UNROLLED_FOR (u32 i = 0; i < N; i++)
    pin(array[i]);
}
