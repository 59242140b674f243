// Cards and contexts, from $FAKE_CUDA_CARDS: a line for each card.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

int context_error;
__thread const char* complaint;
static __thread int contexts;  // on the thread's stack

int has_context(void) { return contexts > 0; }

const char* line_of(const char* variable, int index) {
  const char* line = getenv(variable);
  for (; line && *line && index > 0; index--) line = strchr(line, '\n') + 1;
  return line;
}

int read_card(int index, Card* card) {
  const char* line = line_of("FAKE_CUDA_CARDS", index);
  return line && sscanf(line, "%d %d %d %d %d %127[^\n]", &card->arch, &card->sms, &card->max_shared, &card->mig,
                        &card->clock_percent, card->name) == 6;
}

long setting(const char* variable, long fallback) {
  const char* text = getenv(variable);
  return text ? atol(text) : fallback;
}

void note(const char* line) {
  const char* path = getenv("FAKE_CUDA_LOG");
  if (!path) return;
  FILE* log = fopen(path, "a");
  fprintf(log, "%s\n", line);
  fclose(log);
}

int cuInit(unsigned flags) { return SUCCESS; }

int cuGetErrorString(int status, const char** text) {
  switch (status) {
    case OUT_OF_MEMORY: *text = "out of memory"; break;
    case NOT_FOUND: *text = "named symbol not found"; break;
    case ILLEGAL_ADDRESS: *text = "an illegal memory access was encountered"; break;
    case NOT_WHILE_CAPTURING: *text = "operation not permitted when stream is capturing"; break;
    default: *text = complaint ? complaint : "invalid argument";
  }
  return SUCCESS;
}

int cuDriverGetVersion(int* version) {
  *version = setting("FAKE_CUDA_VERSION", 13000);
  return SUCCESS;
}

int cuDeviceGetCount(int* count) {
  Card card;
  *count = 0;
  while (read_card(*count, &card)) ++*count;
  return SUCCESS;
}

int cuDeviceGet(int* device, int index) {
  *device = index;
  return SUCCESS;
}

int cuDeviceGetName(char* name, int room, int device) {
  Card card;
  if (!read_card(device, &card)) return INVALID_VALUE;
  snprintf(name, room, "%s", card.name);
  return SUCCESS;
}

int cuDeviceGetUuid_v2(unsigned char* uuid, int device) {
  memset(uuid, 0xFA, 15);
  uuid[15] = device;
  return SUCCESS;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  Card card;
  if (!read_card(device, &card)) return INVALID_VALUE;
  switch (attribute) {
    case CLOCK_KHZ: *value = 1000 * DEFAULT_MHZ; break;
    case SMS: *value = card.sms; break;
    case MEMORY_KHZ: *value = 2619000; break;
    case BUS_BITS: *value = 5120; break;
    case L2_BYTES: *value = 64 << 10; break;  // small, so that few copies evict it
    case MAJOR: *value = card.arch / 10; break;
    case MINOR: *value = card.arch % 10; break;
    case SHARED_OPT_IN: *value = card.max_shared; break;
    default: return INVALID_VALUE;
  }
  return SUCCESS;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  note("context");
  *context = &context_error;
  return SUCCESS;
}

int cuCtxSetCurrent(void* context) {
  contexts = 1;
  return SUCCESS;
}

int cuCtxPushCurrent_v2(void* context) {
  REQUIRE(context);
  contexts++;
  return SUCCESS;
}

int cuCtxPopCurrent_v2(void** context) {
  REQUIRE(has_context());
  contexts--;
  return SUCCESS;
}

int cuCtxGetDevice(int* device) {
  *device = 0;
  return has_context() ? SUCCESS : INVALID_CONTEXT;
}

int cuCtxSynchronize(void) { return capturing() ? NOT_WHILE_CAPTURING : context_error; }
