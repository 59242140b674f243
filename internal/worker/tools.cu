// The worker's own kernels. Types are numbered as in plan.Types, and fills as in plan.Fill.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

#define KERNEL extern "C" __global__ void
#define EACH(i, count) for (u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += u64(gridDim.x) * blockDim.x)

enum { F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64 };
enum { UNIFORM = 1, NORMAL, BITS };

__device__ u64 scramble(u64 x) {
  x *= 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

__device__ double element(const void* p, u64 type, u64 i) {
  float f;
  switch (type) {
    case F16: asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(((const u16*)p)[i])); return f;
    case BF16: return __uint_as_float(u32(((const u16*)p)[i]) << 16);
    case F32: return ((const float*)p)[i];
    case F64: return ((const double*)p)[i];
    case I8: return ((const signed char*)p)[i];
    case I16: return ((const short*)p)[i];
    case I32: return ((const int*)p)[i];
    case I64: return ((const i64*)p)[i];
    case U8: return ((const u8*)p)[i];
    case U16: return ((const u16*)p)[i];
    case U32: return ((const u32*)p)[i];
    default: return ((const u64*)p)[i];
  }
}

__device__ u64 float_bits(double v, u64 type) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(float(v)));
  u32 single = __float_as_uint(v);
  return type == F16 ? half : type == BF16 ? (single + 0x8000) >> 16 : type == F32 ? single : __double_as_longlong(v);
}

KERNEL fill(void* p, u64 count, u64 type, u64 size, u64 how, u64 seed, double low, double high) {
  EACH(i, count) {
    u64 bits = scramble(seed + i);
    float u = (bits >> 40) * 0x1p-24f, v = (bits & 0xFFFFFF) * 0x1p-24f;
    if (how != BITS) {
      double x = how == NORMAL ? sqrtf(-2 * __logf(1 - u)) * cospif(2 * v) : low + u * (high - low + (type >= I8));
      bits = type >= I8 ? i64(floor(x)) : float_bits(x, type);
    }
    if (size == 1) ((u8*)p)[i] = bits;
    else if (size == 2) ((u16*)p)[i] = bits;
    else if (size == 4) ((u32*)p)[i] = bits;
    else ((u64*)p)[i] = bits;
  }
}

template <class T>
__device__ void add_warp(T* total, T v) {
  for (int apart = 16; apart; apart /= 2) v += __shfl_xor_sync(~0u, v, apart);
  if (threadIdx.x % 32 == 0) atomicAdd(total, v);
}

// The sum of the squares of the finite elements, and how many those are.
KERNEL energy(const void* p, u64 type, u64 count, double* result) {
  double sum = 0, finite = 0;
  EACH(i, count) {
    double v = element(p, type, i);
    if (isfinite(v)) sum += v * v, finite++;
  }
  add_warp(result, sum);
  add_warp(result + 1, finite);
}

// The sum of the squared errors, the count of elements that are out by more than
// limit * (rms + |right|), and the complement of the first such index. An element that neither side
// wrote is NaN in both, and passes.
KERNEL compare(const void* got, u64 got_type, const void* right, u64 right_type, u64 count, double rms, double limit, double* result) {
  double sum = 0;
  u64 wrong = 0, first = 0;
  EACH(i, count) {
    double a = element(got, got_type, i), b = element(right, right_type, i);
    if (a == b || isnan(a) && isnan(b)) continue;
    sum += (a - b) * (a - b);
    if (!(fabs(a - b) <= limit * (rms + fabs(b))) && !wrong++) first = ~i;
  }
  add_warp(result, sum);
  add_warp((u64*)result + 1, wrong);
  if (wrong) atomicMax((u64*)result + 2, first);
}

KERNEL check_guards(const u8* start, u64 bytes, u64 band, u64* broken) {
  EACH(i, band) if ((start[-1 - i64(i)] & start[bytes + i]) != 0xFF) *broken = 1;
}

KERNEL checksum(const u8* p, u64 bytes, u64* total) {
  u64 sum = 0;
  EACH(i, bytes / 8) sum += scramble(((const u64*)p)[i] + scramble(i));
  EACH(i, bytes % 8) sum += scramble(p[bytes - 1 - i] + (i << 8));
  add_warp(total, sum);
}

// The read floor. Each thread has four loads in flight; the store keeps them from being dropped.
KERNEL read_only(const uint4* __restrict__ p, u64 vectors, u32* sink) {
  u32 seen = 0;
#pragma unroll
  for (u32 j = 0; j < 4; j++) {
    uint4 v = __ldcs(p + min((u64(blockIdx.x) * 4 + j) * blockDim.x + threadIdx.x, vectors - 1));
    seen ^= v.x ^ v.y ^ v.z ^ v.w;
  }
  if (seen == 0x74756E61) *sink = seen;
}
