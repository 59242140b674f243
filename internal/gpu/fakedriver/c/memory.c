// Device memory, which is the host's, with a limit.
#include <stdlib.h>
#include <string.h>

#include "fake.h"

enum { HEADER = 256 };  // holds an allocation's size, and keeps CUDA's alignment

static size_t used;

static size_t capacity(void) { return (size_t)setting("FAKE_CUDA_MEMORY_MIB", 1024) << 20; }

int cuMemGetInfo_v2(size_t* available, size_t* total) {
  *total = capacity();
  *available = capacity() - used;
  return context_error;
}

int cuMemAlloc_v2(char** address, size_t bytes) {
  if (context_error) return context_error;
  if (capturing()) return NOT_WHILE_CAPTURING;
  if (bytes == 0) return INVALID_VALUE;
  if (bytes > capacity() - used) return OUT_OF_MEMORY;
  size_t* header;
  if (posix_memalign((void**)&header, HEADER, HEADER + bytes)) return OUT_OF_MEMORY;
  *header = bytes;
  used += bytes;
  *address = (char*)header + HEADER;
  return SUCCESS;
}

int cuMemFree_v2(char* address) {
  size_t* header = (size_t*)(address - HEADER);
  used -= *header;
  free(header);
  return context_error;
}

static void set(Function* function, const Word* args) { memset(args[0].p, args[1].u, args[2].u); }

// A copy takes time, so that one in a timed stretch shows.
static void copy(Function* function, const Word* args) {
  memcpy(args[0].p, args[1].p, args[2].u);
  clock_us += COPY_US;
}

int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, void* stream) {
  return enqueue((Step){.kernel = set, .args = {{.p = to}, {.u = value}, {.u = bytes}}}, 0);
}

int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, void* stream) {
  return enqueue((Step){.kernel = copy, .args = {{.p = to}, {.p = from}, {.u = bytes}}}, 0);
}

static int transfer(void* to, const void* from, size_t bytes) {
  if (capturing()) return NOT_WHILE_CAPTURING;
  memcpy(to, from, bytes);
  return context_error;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) { return transfer(to, from, bytes); }

int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return transfer(to, from, bytes); }
