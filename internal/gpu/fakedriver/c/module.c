// Modules and launches. A cubin is read only for its kernels' names, checksums and sizes of parameters.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

enum { MOST_THREADS = 1024, SHARED_WITHOUT_ASKING = 48 << 10, VARIABLE_BYTES = 64 << 10 };

typedef struct {
  Function* functions;
} Module;

// A kernel's .nv.info section is a list of these. One of the format SIZED has `size` more bytes.
typedef struct {
  uint8_t format, attribute;
  uint16_t size;
} Record;

typedef struct {
  uint32_t unused;
  uint16_t ordinal, offset;
  uint32_t flags : 18, size : 14;
} Parameter;

enum { SIZED = 4, PARAMETER = 0x17 };

static void read_parameters(Function* function, const char* at, const char* end) {
  while (at < end) {
    const Record* record = (const Record*)at;
    at += sizeof *record;
    if (record->format != SIZED) continue;
    const Parameter* parameter = (const Parameter*)at;
    if (record->attribute == PARAMETER && parameter->ordinal < MOST_ARGUMENTS) {
      function->sizes[parameter->ordinal] = parameter->size;
      function->parameters++;
    }
    at += record->size;
  }
}

static void do_nothing(Function* function, const Word* args) { *clock_us += 1; }

static Kernel* find_kernel(const char* symbol) {
  if (strstr(symbol, "scripted")) return scripted;
  Kernel* tool = find_tool(symbol);
  return tool ? tool : do_nothing;
}

static void add_checksums(Module* module, const char* image, const Elf64_Shdr* section, const char* name) {
  static const char prefix[] = ".text.";
  if (strncmp(name, prefix, strlen(prefix)) != 0) return;
  const unsigned* code = (const unsigned*)(image + section->sh_offset);
  for (Function* function = module->functions; function; function = function->next) {
    if (strcmp(function->symbol, name + strlen(prefix)) != 0) continue;
    for (size_t i = 0; i < section->sh_size / sizeof *code; i++) function->checksum = function->checksum * 31 + code[i];
  }
}

int cuModuleLoadData(Module** module, const char* image) {
  static const char prefix[] = ".nv.info.";
  if (context_error) return context_error;
  REQUIRE(may_allocate() && memcmp(image, ELFMAG, SELFMAG) == 0);
  const Elf64_Ehdr* elf = (const Elf64_Ehdr*)image;
  const Elf64_Shdr* sections = (const Elf64_Shdr*)(image + elf->e_shoff);
  const char* names = image + sections[elf->e_shstrndx].sh_offset;
  *module = calloc(1, sizeof **module);
  for (const Elf64_Shdr* section = sections; section < sections + elf->e_shnum; section++) {
    const char* name = names + section->sh_name;
    if (strncmp(name, prefix, strlen(prefix)) != 0) continue;
    Function* function = calloc(1, sizeof *function);
    snprintf(function->symbol, sizeof function->symbol, "%s", name + strlen(prefix));
    function->kernel = find_kernel(function->symbol);
    read_parameters(function, image + section->sh_offset, image + section->sh_offset + section->sh_size);
    function->next = (*module)->functions;
    (*module)->functions = function;
  }
  for (int i = 0; i < elf->e_shnum; i++) add_checksums(*module, image, &sections[i], names + sections[i].sh_name);
  return SUCCESS;
}

int cuModuleUnload(Module* module) {
  while (module->functions) {
    Function* first = module->functions;
    module->functions = first->next;
    free(first);
  }
  free(module);
  return context_error;
}

int cuModuleGetFunction(Function** function, Module* module, const char* symbol) {
  REQUIRE(may_allocate());
  for (*function = module->functions; *function; *function = (*function)->next) {
    if (strcmp((*function)->symbol, symbol) == 0) return SUCCESS;
  }
  return NOT_FOUND;
}

// Any name is a variable's.
int cuModuleGetGlobal_v2(void** address, size_t* bytes, Module* module, const char* name) {
  Block* block = add_block(VARIABLE_BYTES);
  block->variable = strdup(name);
  *address = block->start;
  if (bytes) *bytes = block->bytes;
  return SUCCESS;
}

int cuFuncSetAttribute(Function* function, int attribute, int value) {
  REQUIRE(attribute == MAX_DYNAMIC_SHARED);
  function->shared = value;
  return SUCCESS;
}

int cuFuncGetParamInfo(Function* function, size_t index, size_t* offset, size_t* size) {
  if (index >= (size_t)function->parameters) return INVALID_VALUE;
  *size = function->sizes[index];
  return SUCCESS;
}

int cuLaunchKernelEx(const LaunchConfig* config, Function* function, void** args, void** extra) {
  uint64_t threads = (uint64_t)config->block[0] * config->block[1] * config->block[2];
  int empty = !threads || !config->grid[0] || !config->grid[1] || !config->grid[2];
  if (empty || threads > MOST_THREADS || strstr(function->symbol, "refused")) return INVALID_VALUE;
  REQUIRE(has_context() && !extra && (config->shared <= SHARED_WITHOUT_ASKING || config->shared <= function->shared));
  unsigned cluster = 1;
  int overlaps = 0;
  for (const LaunchAttribute* a = config->attributes; a < config->attributes + config->attribute_count; a++) {
    if (a->id == STREAM_SERIALIZATION) {
      overlaps = a->value[0];
      continue;
    }
    REQUIRE(a->id == CLUSTER_DIMENSION && a->value[1] * a->value[2] == 1);
    cluster = a->value[0];
  }
  trace_launch(config, function, args, cluster, overlaps);
  Step step = {.kernel = function->kernel, .function = function};
  for (int i = 0; i < function->parameters; i++) {
    size_t size = function->sizes[i];
    memcpy(&step.args[i], args[i], size < sizeof(Word) ? size : sizeof(Word));
  }
  return enqueue(step, LAUNCH_US);
}
