// NVML. A card's handle is its index plus one, and a MIG device's is that plus MIG_HANDLE. The other
// programs come from $FAKE_CUDA_PROGRAMS: a line for each. tuna's own workers are not listed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

enum { NVML_INVALID_ARGUMENT = 2, NVML_NOT_SUPPORTED = 3, NVML_NOT_FOUND = 6, NVML_INSUFFICIENT_SIZE = 7, NVML_NO_DRIVER = 9 };
enum { MIG_HANDLE = 256 };

typedef struct {
  int card, pid, graphics, percent;
  char name[128];
} Program;

// These two are laid out as nvml.h has them.
typedef struct {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
} ProcessInfo;

typedef struct {
  unsigned pid;
  unsigned long long time_stamp;
  unsigned sm, memory, encoder, decoder;
} UtilizationSample;

static int index_of(uintptr_t handle) { return handle % MIG_HANDLE - 1; }

static Card card_of(uintptr_t handle) {
  Card card = {0};
  read_card(index_of(handle), &card);
  return card;
}

// Returns 0 past the last.
static int read_program(int index, Program* p) {
  const char* line = line_of("FAKE_CUDA_PROGRAMS", index);
  return line && sscanf(line, "%d %d %d %d %127[^\n]", &p->card, &p->pid, &p->graphics, &p->percent, p->name) == 5;
}

int nvmlInit_v2(void) { return setting("FAKE_NO_NVML", 0) ? NVML_NO_DRIVER : SUCCESS; }

int nvmlSystemGetDriverVersion(char* text, unsigned room) {
  snprintf(text, room, "580.0");
  return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, uintptr_t* handle) {
  Card card;
  int index = strtol(uuid + strlen(uuid) - 2, NULL, 16);
  if (!read_card(index, &card) || strncmp(uuid, card.mig ? "MIG-" : "GPU-", 4)) return NVML_NOT_FOUND;
  *handle = index + 1 + (card.mig ? MIG_HANDLE : 0);
  return SUCCESS;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(uintptr_t handle, uintptr_t* card) {
  if (handle < MIG_HANDLE) return NVML_INVALID_ARGUMENT;
  *card = handle - MIG_HANDLE;
  return SUCCESS;
}

// A MIG device's own index is its place on its card.
int nvmlDeviceGetIndex(uintptr_t handle, unsigned* index) {
  *index = handle > MIG_HANDLE ? 0 : index_of(handle) + setting("FAKE_HIDDEN_CARDS", 0);
  return SUCCESS;
}

int nvmlDeviceGetClockInfo(uintptr_t handle, int clock, unsigned* mhz) {
  if (handle > MIG_HANDLE) return NVML_INVALID_ARGUMENT;
  *mhz = DEFAULT_MHZ * card_of(handle).clock_percent / 100;
  return SUCCESS;
}

static int list_processes(uintptr_t handle, int graphics, unsigned* count, ProcessInfo* list) {
  unsigned room = *count;
  *count = 0;
  Program p;
  for (int i = 0; read_program(i, &p); i++) {
    if (p.card != index_of(handle) || p.graphics != graphics) continue;
    if (*count < room) list[*count] = (ProcessInfo){.pid = p.pid, .memory = -1, .gpu_instance = -1, .compute_instance = -1};
    ++*count;
  }
  return *count > room ? NVML_INSUFFICIENT_SIZE : SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t handle, unsigned* count, ProcessInfo* list) {
  return list_processes(handle, 0, count, list);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(uintptr_t handle, unsigned* count, ProcessInfo* list) {
  return list_processes(handle, 1, count, list);
}

int nvmlSystemGetProcessName(unsigned pid, char* name, unsigned room) {
  Program p;
  for (int i = 0; read_program(i, &p); i++) {
    if (p.pid != pid) continue;
    snprintf(name, room, "%s", p.name);
    return SUCCESS;
  }
  return NVML_NOT_FOUND;
}

int nvmlDeviceGetUtilizationRates(uintptr_t handle, unsigned percent[2]) {
  if (card_of(handle).mig) return NVML_NOT_SUPPORTED;
  percent[0] = percent[1] = 0;
  Program p;
  for (int i = 0; read_program(i, &p); i++)
    if (p.card == index_of(handle)) percent[0] += p.percent;
  return SUCCESS;
}

int nvmlDeviceGetProcessUtilization(uintptr_t handle, UtilizationSample* list, unsigned* count, unsigned long long since) {
  if (card_of(handle).mig) return NVML_NOT_SUPPORTED;
  unsigned room = *count;
  *count = 0;
  Program p;
  for (int i = 0; read_program(i, &p); i++) {
    if (p.card != index_of(handle) || !p.percent) continue;
    if (*count < room) list[*count] = (UtilizationSample){.pid = p.pid, .time_stamp = since + 1, .sm = p.percent};
    ++*count;
  }
  if (!*count) return NVML_NOT_FOUND;
  return *count > room ? NVML_INSUFFICIENT_SIZE : SUCCESS;
}
