// The kernels of the worker's tools.cu, on the host. They read only types of 4 and 8 bytes.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

enum { F32 = 2, F64 = 3, I32 = 6, I64 = 7, U32 = 10, U64 = 11 };
enum { UNIFORM = 1 };

static uint64_t hash(uint64_t x) {
  x = (x + 1) * 0xD6E8FEB86659FD93;
  return (x ^ x >> 32) * 0xD6E8FEB86659FD93;
}

static long double element(const void* data, uint64_t type, uint64_t i) {
  switch (type) {
    case F32: return ((const float*)data)[i];
    case F64: return ((const double*)data)[i];
    case I32: return ((const int32_t*)data)[i];
    case I64: return ((const int64_t*)data)[i];
    case U32: return ((const uint32_t*)data)[i];
    case U64: return ((const uint64_t*)data)[i];
    default: abort();
  }
}

// Any fill but a uniform one lies between -1 and 1. Narrow types get random bits.
static void fill(Function* function, const Word* args) {
  char* data = args[0].p;
  uint64_t count = args[1].u, type = args[2].u, size = args[3].u, how = args[4].u, seed = args[5].u;
  double low = how == UNIFORM ? args[6].f : -1;
  double high = how == UNIFORM ? args[7].f : 1;
  for (uint64_t i = 0; i < count; i++) {
    uint64_t bits = hash(seed + i);
    double value = low + (high - low) * (bits >> 40) * 0x1p-24;
    if (type == F32) {
      ((float*)data)[i] = value;
    } else if (type == F64) {
      ((double*)data)[i] = value;
    } else {
      if (size >= 4) bits = llround(value);
      memcpy(data + i * size, &bits, size);
    }
  }
}

static void energy(Function* function, const Word* args) {
  Word* result = args[3].p;
  for (uint64_t i = 0; i < args[2].u; i++) {
    double value = element(args[0].p, args[1].u, i);
    if (!isfinite(value)) continue;
    result[0].f += value * value;
    result[1].f++;
  }
}

static void compare(Function* function, const Word* args) {
  double typical = args[5].f, limit = args[6].f;
  Word* result = args[7].p;
  for (uint64_t i = 0; i < args[4].u; i++) {
    long double got = element(args[0].p, args[1].u, i);
    long double right = element(args[2].p, args[3].u, i);
    if (got == right || (isnan(got) && isnan(right))) continue;
    double error = fabsl(got - right);
    result[0].f += error * error;
    if (error <= limit * (typical + fabsl(right))) continue;
    if (result[1].u++ == 0) result[2].u = ~i;
  }
}

static void check_guards(Function* function, const Word* args) {
  const unsigned char* start = args[0].p;
  uint64_t bytes = args[1].u, band = args[2].u;
  uint64_t* broken = args[3].p;
  for (uint64_t i = 0; i < band; i++) {
    if (*(start - 1 - i) != 0xFF || start[bytes + i] != 0xFF) *broken = 1;
  }
}

static void check_zeros(Function* function, const Word* args) {
  const unsigned char* data = args[0].p;
  uint64_t* set = args[2].p;
  for (uint64_t i = 0; i < args[1].u; i++) *set |= data[i] != 0;
}

static void checksum(Function* function, const Word* args) {
  const unsigned char* data = args[0].p;
  uint64_t* total = args[2].p;
  for (uint64_t i = 0; i < args[1].u; i++) *total += hash(i << 8 | data[i]);
}

static void read_only(Function* function, const Word* args) { *clock_us += FLOOR_US; }

static void trusting_energy(Function* function, const Word* args) {
  Word* result = args[3].p;
  result[0].f = result[1].f = 1;
}

static void find_nothing(Function* function, const Word* args) {}

Kernel* find_tool(const char* symbol) {
  static const struct {
    const char* name;
    Kernel* kernel;
  } tools[] = {
      {"fill", fill},         {"energy", energy},       {"compare", compare}, {"check_guards", check_guards},
      {"checksum", checksum}, {"read_only", read_only}, {"check_zeros", check_zeros},
  };
  for (size_t i = 0; i < sizeof tools / sizeof *tools; i++) {
    if (strcmp(symbol, tools[i].name) != 0) continue;
    if (!setting("FAKE_CUDA_TRUSTING", 0)) return tools[i].kernel;
    return tools[i].kernel == energy ? trusting_energy : find_nothing;
  }
  return NULL;
}
