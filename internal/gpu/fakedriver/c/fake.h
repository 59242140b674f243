// What the parts of the fake share. It declares no CUDA types, so it builds without the toolkit:
// handles are pointers, and a device address is a host address.
#include <stddef.h>
#include <stdint.h>

// Values of CUresult.
enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, NOT_WHILE_CAPTURING = 900 };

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

extern double clock_us;
extern int context_error;  // once set, every call that needs the context returns it

int read_card(int index, Card* card);  // returns 0 past the last
const char* line_of(const char* variable, int index);
long setting(const char* variable, long fallback);
void note(const char* line);
int capturing(void);
int enqueue(Step step, double launch_us);

Kernel* find_tool(const char* symbol);
Kernel scripted;
