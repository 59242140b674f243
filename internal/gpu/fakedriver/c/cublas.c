// cuBLAS, which takes time and computes nothing.

#include "fake.h"

static void product(Function* function, const Word* args) { *clock_us += CUBLAS_US; }

int cublasCreate_v2(void** handle) {
  *clock_us += 1000 * setting("FAKE_CUBLAS_LOAD_MS", 0);
  *handle = clock_us;
  return SUCCESS;
}

int cublasSetStream_v2(void* handle, void* stream) { return SUCCESS; }

int cublasSetWorkspace_v2(void* handle, void* workspace, size_t bytes) { return SUCCESS; }

// An idle card waits while the host chooses a kernel. A graph has that choice made already.
int cublasGemmEx(void* handle) { return enqueue((Step){.kernel = product}, CUBLAS_US); }
