#include <cuda.h>

struct Range {
  short low;
  int high;
};

struct Params {
  bool relu;
  unsigned char gain;
  Range range;
  const unsigned char* x;
  const bool* mask;
  float* y;
};

struct Tiles {
  int rows;
  alignas(128) CUtensorMap map;
};

extern "C" __global__ void structs(Params params, const __grid_constant__ Tiles tiles, bool last) {}
