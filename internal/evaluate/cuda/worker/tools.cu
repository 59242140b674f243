// The worker's own kernels, which make test data and check results. Every argument has 8 bytes, and
// a kernel's results start as zeros. The fake driver of the tests has a copy of each in C.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

#define KERNEL extern "C" __global__ void

// Shares the indexes below count among the threads of a grid of any size.
#define EACH(i, count) for (u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += u64(gridDim.x) * blockDim.x)

enum { F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, E4M3, E5M2, BOOL };  // as in plan.Types
enum { UNIFORM = 1, NORMAL, BITS };                                                    // as in plan.Fill

constexpr u8 POISON = 0xFF;

__device__ bool is_integer(u64 type) { return (type >= I8 && type <= U64) || type == BOOL; }

// SplitMix64's mixing function: neighbouring inputs give unrelated outputs.
__device__ u64 scramble(u64 x) {
  x *= 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

// Halves are converted in PTX, since NVRTC may be installed without cuda_fp16.h.
__device__ float from_half(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ u16 to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// FP8 is converted through fp16, since cards before sm_89 have no instruction for it. E5M2 is the top
// byte of an fp16. E4M3, moved down one bit from there, is an fp16 of its value over 2^8.
__device__ float from_e5m2(u8 bits) { return from_half(bits << 8); }

__device__ float from_e4m3(u8 bits) {
  if ((bits & 0x7F) == 0x7F) return from_half(0x7FFF);  // its only NaN; it has no infinity
  return from_half((bits & 0x80) << 8 | (bits & 0x7F) << 7) * 256;
}

// Drops an fp16's low bits, rounding to the nearest, and saturates at the code `largest`.
__device__ u8 shorten(u16 half, int dropped, int largest) {
  int size = ((half & 0x7FFF) + (1 << (dropped - 1))) >> dropped;
  return (half >> 8 & 0x80) | min(size, largest);
}

__device__ double element(const void* data, u64 type, u64 i) {
  switch (type) {
    case F16: return from_half(((const u16*)data)[i]);
    case BF16: return __uint_as_float(u32(((const u16*)data)[i]) << 16);
    case F32: return ((const float*)data)[i];
    case F64: return ((const double*)data)[i];
    case I8: return ((const signed char*)data)[i];
    case I16: return ((const short*)data)[i];
    case I32: return ((const int*)data)[i];
    case I64: return ((const i64*)data)[i];
    case E4M3: return from_e4m3(((const u8*)data)[i]);
    case E5M2: return from_e5m2(((const u8*)data)[i]);
    case BOOL:
    case U8: return ((const u8*)data)[i];
    case U16: return ((const u16*)data)[i];
    case U32: return ((const u32*)data)[i];
    default: return ((const u64*)data)[i];
  }
}

// Returns the element that stands for value, in the low bits.
__device__ u64 element_bits(double value, u64 type) {
  switch (type) {
    case F16: return to_half(value);
    case BF16: return (__float_as_uint(value) + 0x8000) >> 16;  // rounded to the nearest
    case F32: return __float_as_uint(value);
    case F64: return __double_as_longlong(value);
    case E4M3: return shorten(to_half(value / 256), 7, 0x7E);
    case E5M2: return shorten(to_half(value), 8, 0x7B);
    default: return i64(floor(value));
  }
}

__device__ void store(void* data, u64 size, u64 i, u64 bits) {
  switch (size) {
    case 1: ((u8*)data)[i] = bits; break;
    case 2: ((u16*)data)[i] = bits; break;
    case 4: ((u32*)data)[i] = bits; break;
    default: ((u64*)data)[i] = bits;
  }
}

// Each element depends only on the seed and its index, so the data is the same on any card.
KERNEL fill(void* data, u64 count, u64 type, u64 size, u64 how, u64 seed, double low, double high) {
  EACH(i, count) {
    u64 bits = scramble(seed + i);
    // Two independent numbers in [0, 1), each with as many bits as a float has.
    float u = (bits >> 40) * 0x1p-24f;
    float v = (bits & 0xFFFFFF) * 0x1p-24f;
    if (how == NORMAL) {
      bits = element_bits(sqrtf(-2 * __logf(1 - u)) * cospif(2 * v), type);  // Box-Muller
    } else if (how == UNIFORM) {
      double span = high - low + is_integer(type);  // an integer's range includes high
      bits = element_bits(low + u * span, type);
    }
    store(data, size, i, bits);
  }
}

// Adds every thread's value to total, with one atomic for each warp. All 32 threads must call it.
template <class T>
__device__ void add_to(T* total, T value) {
  for (int apart = 16; apart; apart /= 2) value += __shfl_xor_sync(~0u, value, apart);
  if (threadIdx.x % 32 == 0) atomicAdd(total, value);
}

struct Energy {
  double squares;  // of the finite elements
  double finite;   // how many those are
};

KERNEL energy(const void* data, u64 type, u64 count, Energy* result) {
  double squares = 0;
  double finite = 0;
  EACH(i, count) {
    double value = element(data, type, i);
    if (!isfinite(value)) continue;
    squares += value * value;
    finite++;
  }
  add_to(&result->squares, squares);
  add_to(&result->finite, finite);
}

struct Comparison {
  double squares;  // of the errors
  u64 wrong;       // elements that are out by more than limit * (typical + |right|)
  u64 not_first;   // the complement of the first such index, so that a maximum from zero finds it
};

KERNEL compare(const void* got, u64 got_type, const void* right, u64 right_type, u64 count, double typical, double limit,
               Comparison* result) {
  bool wide = (got_type == I64 || got_type == U64) && (right_type == I64 || right_type == U64);
  double squares = 0;
  u64 wrong = 0;
  u64 not_first = 0;
  EACH(i, count) {
    double a = element(got, got_type, i);
    double b = element(right, right_type, i);
    double error = fabs(a - b);
    // Integers above 2^53 can differ and yet round to the same double.
    if (wide && error == 0 && ((const u64*)got)[i] != ((const u64*)right)[i]) {
      error = 1;
    } else if (a == b || (isnan(a) && isnan(b))) {
      continue;  // an element that neither side wrote is NaN in both, and passes
    }
    squares += error * error;
    if (error <= limit * (typical + fabs(b))) continue;  // false for a NaN
    wrong++;
    not_first = max(not_first, ~i);
  }
  add_to(&result->squares, squares);
  add_to(&result->wrong, wrong);
  if (wrong) atomicMax(&result->not_first, not_first);
}

KERNEL check_guards(const u8* start, u64 bytes, u64 band, u64* broken) {
  EACH(i, band) {
    u8 before = start[-1 - i64(i)];
    u8 after = start[bytes + i];
    if (before != POISON || after != POISON) *broken = 1;
  }
}

KERNEL check_zeros(const u8* data, u64 bytes, u64* set) {
  EACH(i, bytes) {
    if (data[i] != 0) *set = 1;
  }
}

// Each word is mixed with its index, so that moving data changes the sum too.
KERNEL checksum(const u8* data, u64 bytes, u64* total) {
  u64 sum = 0;
  EACH(i, bytes / 8) sum += scramble(((const u64*)data)[i] + scramble(i));
  EACH(i, bytes % 8) sum += scramble(data[bytes - 1 - i] + (i << 8));
  add_to(total, sum);
}

// The read floor. Each thread has four loads in flight.
KERNEL read_only(const uint4* __restrict__ data, u64 vectors, u32* sink) {
  constexpr u32 LOADS = 4;
  u32 seen = 0;
#pragma unroll
  for (u32 j = 0; j < LOADS; j++) {
    u64 i = (u64(blockIdx.x) * LOADS + j) * blockDim.x + threadIdx.x;
    uint4 v = __ldcs(data + min(i, vectors - 1));
    seen ^= v.x ^ v.y ^ v.z ^ v.w;
  }
  // This store all but never happens, yet it keeps the compiler from dropping the loads.
  if (seen == 0x74756E61) *sink = seen;
}
