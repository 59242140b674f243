// What the parts of the fake share. It declares no CUDA types, so it builds without the toolkit:
// handles are pointers, and a device address is a host address.
#include <stddef.h>
#include <stdint.h>

#include "abi.h"

// REQUIRE refuses a call as the driver would, and makes the condition the error's text.
#define REQUIRE(condition) \
  if (!(condition)) return complaint = #condition, INVALID_VALUE

// Virtual times, in microseconds. fakedriver.go repeats those that tests need.
enum { LAUNCH_US = 5, UPLOAD_US = 40, COPY_US = 30, CUBLAS_US = 78, FLOOR_US = 2 };

enum { MOST_ARGUMENTS = 32, DEFAULT_MHZ = 2000 };

// An argument's first 8 bytes, which is all that the kernels known here take.
typedef union {
  uint64_t u;
  double f;
  void* p;
} Word;

typedef struct Function Function;
typedef void Kernel(Function* function, const Word* args);

struct Function {
  char symbol[256];
  Kernel* kernel;
  int parameters;
  size_t sizes[MOST_ARGUMENTS];
  unsigned checksum;  // of its code
  unsigned shared;    // the dynamic shared memory that it has been allowed
  uint64_t launches;  // since its module was loaded, like a __device__ variable
  Function* next;     // in its module
};

// One step of a stream or a graph.
typedef struct {
  Kernel* kernel;
  Function* function;
  Word args[MOST_ARGUMENTS];
} Step;

typedef struct {
  int arch, sms, max_shared, mig, clock_percent;
  char name[128];
} Card;

// An allocation, or a module's variable.
typedef struct Block {
  char* start;
  size_t bytes;
  int cleared;
  char* variable;  // its name
  struct Block* next;
} Block;

extern double* clock_us;
extern __thread const char* complaint;
extern int context_error;  // once set, every call that needs the context returns it

int read_card(int index, Card* card);  // returns 0 past the last
const char* line_of(const char* variable, int index);
long setting(const char* variable, long fallback);
void note(const char* line);
int has_context(void);
int capturing(void);
int is_captured(const void* stream);
int may_allocate(void);
Block* add_block(size_t bytes);
Block* block_at(const void* address);
int enqueue(Step step, double launch_us);

void trace_launch(const LaunchConfig* config, const Function* function, void** args, unsigned cluster, int overlaps);
void trace_constant(const char* name, const void* from, size_t bytes);

Kernel* find_tool(const char* symbol);
Kernel scripted;
