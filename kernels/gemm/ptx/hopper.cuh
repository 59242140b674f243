// Hopper's copy engine, and its way of moving registers between warpgroups.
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
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], %4;" ::"r"(
          shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&done)), "l"(policy)
      : "memory");
}

// What lies outside the tensor arrives as zeros, and still counts its bytes. X needs no padding.
INLINE void copy_box(void* to, const TensorMap& map, u32 column, u32 row, Barrier& done) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&done))
      : "memory");
}

// The same, to the same place in each block whose rank has its bit set. Each one's barrier counts the bytes.
INLINE void multicast_box(void* to, const TensorMap& map, u32 column, u32 row, Barrier& done, u16 ranks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&done)), "h"(ranks)
      : "memory");
}

INLINE void prefetch_bulk(const void* from, u32 bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

// What lies outside the tensor is not written.
INLINE void store_box(const TensorMap& map, u32 column, u32 row, const void* from) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&map), "r"(column),
               "r"(row), "r"(shared_address(from))
               : "memory");
}

INLINE void store_bulk(void* to, const void* from, u32 bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), "r"(shared_address(from)), "r"(bytes)
               : "memory");
}

INLINE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Returns when this thread's committed stores have read their shared memory.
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
