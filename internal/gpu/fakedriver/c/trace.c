// With $FAKE_CUDA_TRACE, that file gets a line for each launch, with its code, geometry and arguments. Tests of
// the programs that run bundles compare those with the manifest's.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

static FILE* open_trace(void) {
  const char* path = getenv("FAKE_CUDA_TRACE");
  return path ? fopen(path, "a") : NULL;
}

// An address shows as the size of its allocation, or as "zeros" if that was cleared.
static int print_address(FILE* trace, const void* address) {
  const Block* block = block_at(address);
  if (!block) return 0;
  return block->cleared ? fprintf(trace, " zeros") : fprintf(trace, " @%zu", block->bytes);
}

static void print_bytes(FILE* trace, const unsigned char* bytes, size_t count) {
  fputc(' ', trace);
  for (size_t i = 0; i < count; i++) fprintf(trace, "%02x", bytes[i]);
}

// Prints an argument a word at a time: as an address, the start of a tensor map, or its bytes.
static void print_words(FILE* trace, const unsigned char* bytes, size_t size) {
  for (size_t at = 0; at < size; at += sizeof(Word)) {
    Word word;
    memcpy(&word, bytes + at, sizeof word);
    if (!print_address(trace, word.p)) {
      print_bytes(trace, bytes + at, sizeof word);
    } else if (at + MAP_BYTES <= size && bytes[at + sizeof word] == '[') {
      fputs((const char*)bytes + at + sizeof word, trace);
      at += MAP_BYTES - sizeof word;
    }
  }
}

void trace_launch(const LaunchConfig* c, const Function* function, void** args, unsigned cluster, int overlaps) {
  FILE* trace = open_trace();
  if (!trace) return;
  fprintf(trace, "%s %08x stream %zu [%u %u %u] [%u %u %u] %u %u", function->symbol, function->checksum, (size_t)c->stream,
          c->grid[0], c->grid[1], c->grid[2], c->block[0], c->block[1], c->block[2], cluster, c->shared);
  if (overlaps) fputs(" overlaps", trace);
  for (int i = 0; i < function->parameters; i++) {
    (function->sizes[i] % sizeof(Word) ? print_bytes : print_words)(trace, args[i], function->sizes[i]);
  }
  fputc('\n', trace);
  fclose(trace);
}

void trace_constant(const char* name, const void* from, size_t bytes) {
  FILE* trace = open_trace();
  if (!trace) return;
  fprintf(trace, "copy %s %zu", name, bytes);
  print_address(trace, from);
  fputc('\n', trace);
  fclose(trace);
}

// A map is the address, and then its description as text. It takes the one kind that the tests' kernels have.
int cuTensorMapEncodeTiled(Word* map, int type, unsigned rank, void* address, const uint64_t* shape, const uint64_t* strides,
                           const unsigned* box, const unsigned* steps, int interleave, int swizzle, int promotion, int fill) {
  REQUIRE((size_t)map % 64 == 0 && address && (size_t)address % 16 == 0);
  REQUIRE(rank == 2 && shape[1] > 0 && steps[0] == 1 && steps[1] == 1);
  REQUIRE(type == MAP_UINT16 && strides[0] >= 2 * shape[0] && swizzle == MAP_SWIZZLE_128);
  REQUIRE(!interleave && promotion == MAP_PROMOTE_128 && !fill);
  map[0].p = address;
  char* text = (char*)&map[1];
  text += sprintf(text, "[%lu %lu][%u %u]", shape[1], shape[0], box[1], box[0]);
  if (strides[0] != 2 * shape[0]) sprintf(text, "[%lu]", strides[0]);
  return SUCCESS;
}
