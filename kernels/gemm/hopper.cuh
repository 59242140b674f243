// Hopper's asynchronous machinery: bulk copies and wgmma.
#pragma once
#include "cluster.cuh"

// A CUtensorMap: the driver fills it in, and the copy engine reads it.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// Makes this thread's writes to shared memory visible to the copy engine.
INLINE void publish_to_copies() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// True in one lane of the warp. ptxas then knows that the copies that follow are uniform.
INLINE bool elected() {
  u32 mine;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p; }" : "=r"(mine));
  return mine;
}

INLINE u64 cache_policy(bool evict_first) {
  u64 policy;
  if (evict_first)
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  else
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
  return policy;
}

// Both addresses and the size must be multiples of 16 bytes.
INLINE void copy_bulk(void* to, const void* from, u32 bytes, Barrier& done, u64 policy) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], %4;"
               :: "r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(&done)), "l"(policy)
               : "memory");
}

// What lies outside the tensor arrives as zeros, and still counts its bytes. X needs no padding.
INLINE void copy_box(void* to, const TensorMap& map, u32 column, u32 row, Barrier& done) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :: "r"(shared_address(to)), "l"(&map), "r"(column), "r"(row), "r"(shared_address(&done))
               : "memory");
}

// What lies outside the tensor is not written.
INLINE void store_box(const TensorMap& map, u32 column, u32 row, const void* from) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
               :: "l"(&map), "r"(column), "r"(row), "r"(shared_address(from))
               : "memory");
}

// Returns when this thread's stores have read their shared memory.
INLINE void await_stores() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

INLINE void prefetch(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

template <u32 N>
INLINE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(N));
}
template <u32 N>
INLINE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(N));
}

INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <u32 PENDING>
INLINE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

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
#define SUMS_64 SUMS_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define SUMS_96 SUMS_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define SUMS_128 SUMS_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define SUMS_192 SUMS_128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79" \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define SUMS_256 SUMS_192 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111" \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define INPUTS_8 "{%4,%5,%6,%7}, %8"
#define INPUTS_16 "{%8,%9,%10,%11}, %12"
#define INPUTS_32 "{%16,%17,%18,%19}, %20"
#define INPUTS_64 "{%32,%33,%34,%35}, %36"
#define INPUTS_96 "{%48,%49,%50,%51}, %52"
#define INPUTS_128 "{%64,%65,%66,%67}, %68"
#define INPUTS_192 "{%96,%97,%98,%99}, %100"
#define INPUTS_256 "{%128,%129,%130,%131}, %132"
#define BIND_8(t) "+f"(d[t][0]), "+f"(d[t][1]), "+f"(d[t][2]), "+f"(d[t][3])
#define BIND_16(t) BIND_8(t), BIND_8(t + 1)
#define BIND_32(t) BIND_16(t), BIND_16(t + 2)
#define BIND_64(t) BIND_32(t), BIND_32(t + 4)
#define BIND_96(t) BIND_64(t), BIND_32(t + 8)
#define BIND_128(t) BIND_64(t), BIND_64(t + 8)
#define BIND_192(t) BIND_128(t), BIND_64(t + 16)
#define BIND_256(t) BIND_128(t), BIND_128(t + 16)
#define WGMMA_FOR(N)                                                                                              \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." HALF "." HALF " {" SUMS_##N "}, " INPUTS_##N ", 1, 1, 1, 0;" \
               : BIND_##N(0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(tokens))
#define WGMMA(N) WGMMA_FOR(N)

// 64 rows from four warps' registers, by TILE_M tokens, by 16 k.
INLINE void wgmma(float (&d)[TILE_M / 8][4], const u32 (&a)[4], u64 tokens) { WGMMA(TILE_M); }
