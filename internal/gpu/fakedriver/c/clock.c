// The virtual clock. With $FAKE_CUDA_CLOCK it lies in that file, where clock.go reads it, and outlives the process.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fake.h"

static double own_us;
double* clock_us = &own_us;

__attribute__((constructor)) static void share_clock(void) {
  const char* path = getenv("FAKE_CUDA_CLOCK");
  if (!path) return;
  int file = open(path, O_RDWR);
  clock_us = mmap(NULL, sizeof own_us, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
}
