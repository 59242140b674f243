// Device memory, which is the host's, with a limit.
#include <stdlib.h>
#include <string.h>

#include "fake.h"

enum { ALIGNMENT = 256 };

static Block* blocks;
static size_t used;

static size_t capacity(void) { return (size_t)setting("FAKE_CUDA_MEMORY_MIB", 1024) << 20; }

int cuMemGetInfo_v2(size_t* available, size_t* total) {
  *total = capacity();
  *available = capacity() - used;
  return context_error;
}

Block* add_block(size_t bytes) {
  Block* block = malloc(sizeof *block);
  *block = (Block){.start = aligned_alloc(ALIGNMENT, bytes + ALIGNMENT - bytes % ALIGNMENT), .bytes = bytes, .next = blocks};
  return blocks = block;
}

Block* block_at(const void* address) {
  Block* block = blocks;
  while (block && (uintptr_t)address - (uintptr_t)block->start >= block->bytes) block = block->next;
  return block;
}

int cuMemAlloc_v2(char** address, size_t bytes) {
  if (context_error) return context_error;
  if (capturing()) return NOT_WHILE_CAPTURING;
  REQUIRE(may_allocate() && bytes > 0);
  if (bytes > capacity() - used) return OUT_OF_MEMORY;
  used += bytes;
  *address = add_block(bytes)->start;
  return SUCCESS;
}

int cuMemFree_v2(char* address) {
  Block** link = &blocks;
  while (*link && (*link)->start != address) link = &(*link)->next;
  REQUIRE(*link);
  Block* block = *link;
  *link = block->next;
  used -= block->bytes;
  free(block->start);
  free(block);
  return context_error;
}

static void set(Function* function, const Word* args) { memset(args[0].p, args[1].u, args[2].u); }

// A copy takes time, so that one in a timed stretch shows.
static void copy(Function* function, const Word* args) {
  memcpy(args[0].p, args[1].p, args[2].u);
  *clock_us += COPY_US;
}

int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, void* stream) {
  REQUIRE(!is_captured(stream));
  Block* block = block_at(to);
  if (block && block->bytes == bytes) block->cleared = value == 0;
  return enqueue((Step){.kernel = set, .args = {{.p = to}, {.u = value}, {.u = bytes}}}, 0);
}

int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, void* stream) {
  const Block* block = block_at(to);
  if (block && block->variable) trace_constant(block->variable, from, bytes);
  return enqueue((Step){.kernel = copy, .args = {{.p = to}, {.p = from}, {.u = bytes}}}, 0);
}

static int transfer(void* to, const void* from, size_t bytes) {
  if (capturing()) return NOT_WHILE_CAPTURING;
  memcpy(to, from, bytes);
  return context_error;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) { return transfer(to, from, bytes); }

int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return transfer(to, from, bytes); }

int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { return transfer(to, from, bytes); }
