// Barriers in shared memory, and stores to the other blocks of a cluster. For sm_90 and later.
#pragma once
#include "base.cuh"

// An mbarrier. A phase ends when all its arrivals are in, and all the bytes that it was told to expect.
struct Barrier {
  u64 state;

  INLINE void init(u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }
  INLINE void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory"); }
  // At the same barrier of another block. A branch round the call would serialise wgmma.
  INLINE void arrive_in(u32 rank, bool wanted) {
    asm volatile(
        "{ .reg .pred p; .reg .u32 to; setp.ne.u32 p, %2, 0; mapa.shared::cluster.u32 to, %0, %1;"
        " @p mbarrier.arrive.shared::cluster.b64 _, [to]; }" ::"r"(shared_address(this)),
        "r"(rank), "r"(u32(wanted))
        : "memory");
  }
  // Once this thread's cp.async copies have landed.
  INLINE void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(shared_address(this)) : "memory");
  }
  INLINE void arrive_expecting(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }
  // Returns once the phase of that parity has ended. try_wait may give up early, hence the loop.
  INLINE void wait(u32 parity) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(
                     shared_address(this)),
                 "r"(parity)
                 : "memory");
  }
};

INLINE u32 cluster_rank() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

// Makes this thread's new barriers visible to the blocks that wait for its next arrival.
INLINE void publish_to_cluster() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// Relaxed, because an ordered arrival waits for every earlier store to reach L2.
INLINE void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
INLINE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// Stores to the same place in another block, and counts the bytes at its barrier.
INLINE void send(u32 rank, float4* to, Barrier& done, float4 v) {
  asm volatile(
      "{ .reg .u32 to, done; mapa.shared::cluster.u32 to, %1, %0; mapa.shared::cluster.u32 done, %2, %0;"
      " st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [to], {%3, %4, %5, %6}, [done]; }" ::"r"(rank),
      "r"(shared_address(to)), "r"(shared_address(&done)), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w)
      : "memory");
}
