// Scalar types and PTX wrappers. NVRTC has no headers, so 16-bit floats live in pairs in a u32.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__
#define KERNEL extern "C" __global__ void
#define UNROLLED_FOR _Pragma("unroll") for
#define TWICE_UNROLLED_FOR _Pragma("unroll 2") for
#define FOUR_TIMES_UNROLLED_FOR _Pragma("unroll 4") for
#define ROLLED_FOR _Pragma("unroll 1") for

// The type's name in PTX, pasted into instructions.
#if BF16
#define HALF "bf16"
#else
#define HALF "f16"
#endif

__host__ __device__ constexpr u32 ceil_div(u32 a, u32 b) { return (a + b - 1) / b; }
__host__ __device__ constexpr u32 at_least_one(u32 a) { return a ? a : 1; }

INLINE u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

INLINE float from_fp16(u16 h) {
  float f;
  asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h));
  return f;
}

INLINE u16 to_fp16(float f) {
  u16 h;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(f));
  return h;
}

// "Half" is the activations' 16-bit type: fp16 or bf16.
INLINE u16 to_half(float f) {
  u16 h;
  asm("cvt.rn." HALF ".f32 %0, %1;" : "=h"(h) : "f"(f));
  return h;
}

// One of a pair of halves.
INLINE float from_half(u32 pair, bool high) {
  if (BF16) return __uint_as_float(high ? pair & 0xFFFF0000 : pair << 16);
  return from_fp16(high ? pair >> 16 : pair);
}

// Arithmetic on pairs of fp16, whatever the activations' type.
INLINE u32 to_fp16_pair(float low, float high) { return to_fp16(low) | u32(to_fp16(high)) << 16; }
INLINE u32 fma_fp16_pairs(u32 a, u32 b, u32 c) {
  u32 d;
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c));
  return d;
}

INLINE u32 to_half2(float low, float high) {
#if ARCH >= 80
  u32 pair;
  asm("cvt.rn." HALF "x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
#else
  return to_half(low) | u32(to_half(high)) << 16;
#endif
}

INLINE u32 fma2(u32 a, u32 b, u32 c) {
  u32 d;
  asm("fma.rn." HALF "x2 %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c));
  return d;
}

// Before sm_90, fma is the only bf16 arithmetic.
// The addend is -0, which alone leaves every product's sign as it is. 0x3F80 and 0x3C00 are 1.
INLINE u32 mul2(u32 a, u32 b) { return fma2(a, b, 0x80008000); }
INLINE u32 add2(u32 a, u32 b) { return fma2(a, BF16 ? 0x3F803F80 : 0x3C003C00, b); }

// Copies one half of a pair into both. ptxas folds this form into the consuming instruction.
INLINE u32 splat(u32 pair, bool high) {
  u16 lo, hi;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(lo), "=h"(hi) : "r"(pair));
  asm("mov.b32 %0, {%1, %1};" : "=r"(pair) : "h"(high ? hi : lo));
  return pair;
}

// A three-input logic function, given by its value on 0xF0, 0xCC and 0xAA.
template <u32 TABLE>
INLINE u32 logic(u32 a, u32 b, u32 c) {
  u32 d;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(d) : "r"(a), "r"(b), "r"(c), "n"(TABLE & 0xFF));
  return d;
}

// (a & mask) | set, and a where the mask is set with b elsewhere. Each is one instruction.
INLINE u32 and_or(u32 a, u32 mask, u32 set) { return logic<(0xF0 & 0xCC) | 0xAA>(a, mask, set); }
INLINE u32 blend(u32 mask, u32 a, u32 b) { return logic<(0xF0 & 0xCC) | (0x0F & 0xAA)>(mask, a, b); }

// Each nibble of `choice` picks one of the eight bytes. Unlike __byte_perm, this heeds a nibble's top bit,
// which asks for the byte's sign in all eight bits.
INLINE u32 pick_bytes(u32 low, u32 high, u32 choice) {
  u32 d;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(d) : "r"(low), "r"(high), "r"(choice));
  return d;
}

// For launches that overlap. The first lets the next launch start. The second returns when the one before has ended.
INLINE void allow_next_launch() {
#if ARCH >= 90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
INLINE void await_previous_launch() {
#if ARCH >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// PTX addresses shared memory with 32 bits.
INLINE u32 shared_address(const void* p) { return u32(__cvta_generic_to_shared(p)); }
INLINE uint4* shared_at(u32 address) { return (uint4*)__cvta_shared_to_generic(address); }

#if ARCH >= 75
// Loads four matrices of 8 rows by 16 bytes. Each lane names a row, and gets word lane % 4 of each matrix's row lane / 4.
INLINE void load_matrices(u32 (&words)[4], const uint4* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row))
               : "memory");
}
#endif

// Keeps the compiler from seeing how `v` came about, and from moving a use of it across a wait or a fence.
INLINE void pin(float& v) { asm volatile("" : "+f"(v)::"memory"); }
INLINE void pin(u32& v) { asm volatile("" : "+r"(v)::"memory"); }
INLINE void pin(int& v) { asm volatile("" : "+r"(v)::"memory"); }

// Volatile, so that the load is issued here and not where its result is first needed.
INLINE float2 load_early(const float2* p) {
  float2 v;
  asm volatile("ld.global.nc.v2.f32 {%0, %1}, [%2];" : "=f"(v.x), "=f"(v.y) : "l"(p));
  return v;
}

// For the first THREADS threads of a block, when its other warps do not take part.
template <u32 THREADS>
INLINE void barrier() {
  asm volatile("bar.sync 1, %0;" ::"n"(THREADS) : "memory");
}

// The same, and it tells every thread whether any of them passed true.
template <u32 THREADS>
INLINE bool barrier_any(bool mine) {
  u32 any;
  asm volatile("{ .reg .pred p, q; setp.ne.u32 p, %1, 0; bar.red.or.pred q, 1, %2, p; selp.u32 %0, 1, 0, q; }"
               : "=r"(any)
               : "r"(u32(mine)), "n"(THREADS)
               : "memory");
  return any;
}

#if ARCH >= 80
// Starts a 16-byte copy to shared memory, of zeros if the source is not valid.
INLINE void copy_async(u32 to, const uint4* from, bool valid) {
  // .cg passes L1 by: a block reads each byte once.
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }" ::"r"(to), "l"(from),
               "r"(u32(valid))
               : "memory");
}

INLINE void copy_async(u32 to, const float* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from) : "memory");
}

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Returns when at most PENDING of this thread's groups are unfinished.
// Other threads' copies need a barrier too.
template <int PENDING>
INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
#endif
