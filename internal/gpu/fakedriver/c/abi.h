// The part of cuda.h that the fake follows. abi/check.c holds it to the real one.
#include <stdint.h>

enum {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_CONTEXT = 201,
  NOT_FOUND = 500,
  ILLEGAL_ADDRESS = 700,
  NOT_WHILE_CAPTURING = 900,
};

// Attributes of a device.
enum { CLOCK_KHZ = 13, SMS = 16, MEMORY_KHZ = 36, BUS_BITS = 37, L2_BYTES = 38, MAJOR = 75, MINOR = 76, SHARED_OPT_IN = 97 };

enum { MAX_DYNAMIC_SHARED = 8, CLUSTER_DIMENSION = 4, STREAM_SERIALIZATION = 6 };
enum { NON_BLOCKING = 1, CAPTURE_ACTIVE = 1, CAPTURE_RELAXED = 2 };
enum { MAP_BYTES = 128, MAP_UINT16 = 1, MAP_SWIZZLE_128 = 3, MAP_PROMOTE_128 = 2 };

typedef struct {
  int id;
  _Alignas(8) unsigned value[16];
} LaunchAttribute;

typedef struct {
  unsigned grid[3], block[3], shared;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
} LaunchConfig;
