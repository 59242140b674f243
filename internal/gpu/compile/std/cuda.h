// The driver API is for the host. A kernel uses only these of its types.
#pragma once
#include <tuna/std/stddef.h>
#include <tuna/std/stdint.h>

#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)

using cuuint32_t = uint32_t;
using cuuint64_t = uint64_t;
using CUdeviceptr = unsigned long long;

// The alignment is the toolkit's, so that a struct which holds a map has the same layout as under nvcc.
struct alignas(CUDA_VERSION < 13000 ? 64 : 128) CUtensorMap_st {
  cuuint64_t opaque[16];
};
using CUtensorMap = CUtensorMap_st;
