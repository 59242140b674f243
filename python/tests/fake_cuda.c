// A libcuda for tests that runs nothing. It is compiled against the real cuda.h, refuses what the
// driver would, and writes a line for each launch to $FAKE_CUDA_LOG. $FAKE_CUDA_CARD is "ARCH SMS NAME".
#include <cuda.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define REQUIRE(condition) \
  if (!(condition)) return complaint = #condition, CUDA_ERROR_INVALID_VALUE

static const char* complaint;
static __thread int contexts;
static __thread CUstreamCaptureMode mode;
static CUstream capturing;
static cuuint64_t capture;
static struct { CUdeviceptr address; size_t bytes; int zeroed; } blocks[4096];
static int block_count;

struct CUmod_st { char* image; };
struct CUfunc_st { char symbol[256]; unsigned code, shared, count, sizes[64]; };

// Tests start a capture with an id, and end it with 0.
void fake_capture(CUstream stream, cuuint64_t id) { capturing = stream, capture = id; }
static int may_allocate(void) { return contexts > 0 && (!capture || mode == CU_STREAM_CAPTURE_MODE_RELAXED); }
static const char* card(void) { return getenv("FAKE_CUDA_CARD"); }

CUresult cuInit(unsigned flags) { return 0; }
CUresult cuGetErrorString(CUresult status, const char** text) { return *text = complaint, 0; }
CUresult cuDriverGetVersion(int* version) { return *version = 13000, 0; }
CUresult cuDeviceGet(CUdevice* device, int index) { return *device = index, 0; }
CUresult cuDeviceGetName(char* name, int room, CUdevice d) { return sscanf(card(), "%*d %*d %[^\n]", name) != 1; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice d) { return *context = (CUcontext)&contexts, 0; }
CUresult cuCtxPushCurrent(CUcontext context) { REQUIRE(context); return contexts++, 0; }
CUresult cuCtxPopCurrent(CUcontext* context) { REQUIRE(contexts > 0); return contexts--, 0; }
CUresult cuCtxGetDevice(CUdevice* device) { return *device = 0, contexts ? 0 : CUDA_ERROR_INVALID_CONTEXT; }
CUresult cuStreamCreate(CUstream* stream, unsigned flags) { REQUIRE(flags == CU_STREAM_NON_BLOCKING); return *stream = malloc(1), 0; }
CUresult cuStreamSynchronize(CUstream stream) { REQUIRE(may_allocate()); return 0; }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) { return memcpy((void*)to, from, bytes), 0; }
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) { return memcpy(to, (void*)from, bytes), 0; }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice d) {
  int arch, sms;
  sscanf(card(), "%d %d", &arch, &sms);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return *value = arch / 10, 0;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return *value = arch % 10, 0;
  if (attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) return *value = 101376, 0;
  REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return *value = sms, 0;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* other) {
  CUstreamCaptureMode before = mode;
  return mode = *other, *other = before, 0;
}

#undef cuStreamGetCaptureInfo_v2
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** nodes, size_t* count) {
  *status = capture && stream == capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return *id = capture, 0;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  REQUIRE(may_allocate() && bytes > 0);
  *address = (CUdeviceptr)mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  blocks[block_count].address = *address, blocks[block_count++].bytes = bytes;
  return 0;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  REQUIRE(!capture || stream != capturing);
  for (int i = 0; i < block_count; i++) blocks[i].zeroed |= blocks[i].address == address && blocks[i].bytes == bytes && value == 0;
  return 0;
}

// An address shows as the size of its allocation, or as "zeros" if that was cleared.
static int print_address(FILE* log, CUdeviceptr address) {
  for (int i = 0; i < block_count; i++)
    if (address - blocks[i].address < blocks[i].bytes) return fprintf(log, blocks[i].zeroed ? " zeros" : " @%zu", blocks[i].bytes);
  return 0;
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  if (bytes) *bytes = 65536;
  return *address = (CUdeviceptr)strdup(name), 0;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr constant, CUdeviceptr from, size_t bytes, CUstream stream) {
  FILE* log = fopen(getenv("FAKE_CUDA_LOG"), "a");
  fprintf(log, "copy %s %zu", (char*)constant, bytes), print_address(log, from), fputc('\n', log);
  return fclose(log);
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const Elf64_Ehdr* elf = image;
  REQUIRE(may_allocate() && memcmp(image, ELFMAG, SELFMAG) == 0);
  size_t bytes = elf->e_shoff + elf->e_shnum * sizeof(Elf64_Shdr);
  *module = malloc(sizeof **module);
  return (*module)->image = memcpy(malloc(bytes), image, bytes), 0;
}

static const unsigned* section(const char* image, const char* prefix, const char* symbol, size_t* words) {
  const Elf64_Ehdr* elf = (const void*)image;
  const Elf64_Shdr* sections = (const void*)(image + elf->e_shoff);
  for (int i = 0; i < elf->e_shnum; i++) {
    const char* name = image + sections[elf->e_shstrndx].sh_offset + sections[i].sh_name;
    if (strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name + strlen(prefix), symbol) == 0)
      return *words = sections[i].sh_size / 4, (const void*)(image + sections[i].sh_offset);
  }
  return NULL;
}

// A function is known by a checksum of its code, and its parameters' sizes come from the cubin.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* symbol) {
  size_t words;
  const unsigned* code = section(module->image, ".text.", symbol, &words);
  REQUIRE(code && may_allocate());
  CUfunction f = *function = calloc(1, sizeof *f);
  snprintf(f->symbol, sizeof f->symbol, "%s", symbol);
  for (size_t i = 0; i < words; i++) f->code = f->code * 31 + code[i];
  const unsigned* info = section(module->image, ".nv.info.", symbol, &words);
  enum { SIZED = 4, PARAMETER = 0x1704 };
  for (size_t i = 0; i < words; i += 1 + ((info[i] & 255) == SIZED ? info[i] >> 18 : 0))
    if ((info[i] & 0xFFFF) == PARAMETER) f->sizes[info[i + 2] & 0xFFFF] = info[i + 3] >> 18, f->count++;
  return 0;
}

CUresult cuFuncSetAttribute(CUfunction f, CUfunction_attribute attribute, int value) {
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  return f->shared = value, 0;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address, const cuuint64_t* shape,
                                const cuuint64_t* strides, const cuuint32_t* box, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  REQUIRE((size_t)map % 64 == 0 && address && (size_t)address % 16 == 0 && rank == 2 && shape[1] > 0 && steps[0] == 1 && steps[1] == 1);
  REQUIRE(type == CU_TENSOR_MAP_DATA_TYPE_UINT16 && strides[0] >= 2 * shape[0] && swizzle == CU_TENSOR_MAP_SWIZZLE_128B);
  REQUIRE(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE && promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B && !fill);
  map->opaque[0] = (CUdeviceptr)address;
  sprintf((char*)&map->opaque[1], "[%lu %lu][%u %u]", shape[1], shape[0], box[1], box[0]);
  if (strides[0] != 2 * shape[0]) sprintf(strchr((char*)&map->opaque[1], 0), "[%lu]", strides[0]);
  return 0;
}

// Prints an argument a word at a time: as an address, the start of a tensor map, or its bytes.
static void print_words(FILE* log, const unsigned char* bytes, unsigned size) {
  for (unsigned at = 0; at < size; at += 8) {
    CUdeviceptr word;
    memcpy(&word, bytes + at, sizeof word);
    if (!print_address(log, word)) {
      fputc(' ', log);
      for (unsigned j = 0; j < 8; j++) fprintf(log, "%02x", bytes[at + j]);
    } else if (at + sizeof(CUtensorMap) <= size && bytes[at + 8] == '[') {
      fputs((const char*)bytes + at + 8, log);
      at += sizeof(CUtensorMap) - 8;
    }
  }
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction f, void** args, void** extra) {
  REQUIRE(contexts > 0 && !extra && c->gridDimX * c->gridDimY * c->gridDimZ > 0 && c->sharedMemBytes <= f->shared);
  unsigned cluster = 1;
  int overlap = 0;
  for (const CUlaunchAttribute* a = c->attrs; a < c->attrs + c->numAttrs; a++) {
    if (a->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      overlap = a->value.programmaticStreamSerializationAllowed;
      continue;
    }
    REQUIRE(a->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && a->value.clusterDim.y * a->value.clusterDim.z == 1);
    cluster = a->value.clusterDim.x;
  }
  FILE* log = fopen(getenv("FAKE_CUDA_LOG"), "a");
  fprintf(log, "%s %08x stream %zu [%u %u %u] [%u %u %u] %u %u", f->symbol, f->code, (size_t)c->hStream, c->gridDimX, c->gridDimY,
          c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ, cluster, c->sharedMemBytes);
  if (overlap) fputs(" overlaps", log);
  for (unsigned i = 0; i < f->count; i++) {
    if (f->sizes[i] % 8 == 0) {
      print_words(log, args[i], f->sizes[i]);
      continue;
    }
    fputc(' ', log);
    for (unsigned j = 0; j < f->sizes[i]; j++) fprintf(log, "%02x", ((unsigned char*)args[i])[j]);
  }
  fputc('\n', log);
  return fclose(log);
}
