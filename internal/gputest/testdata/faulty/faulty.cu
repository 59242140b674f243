#define good 1
#define broken 2
#define endless 3
#define crash 4
#define overrun 5
#define hang 6
#define wrong 7
#define silent 8

#if HABIT == broken
#error this config cannot be built
#elif HABIT == endless
// Each assertion stays within the compiler's limits. Together they take it hours, in little memory.
__device__ constexpr unsigned churn(unsigned v) {
  for (int i = 0; i < 100000; i++) v = v * 3 + 1;
  return v;
}
template <unsigned N, int DEPTH>
struct Tree : Tree<2 * N, DEPTH - 1>, Tree<2 * N + 1, DEPTH - 1> {};
template <unsigned N>
struct Tree<N, 0> {
  static_assert(churn(N) + 1 != churn(N), "");
};
static_assert(sizeof(Tree<1, 24>), "");
#endif

__device__ long long nanoseconds() {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void faulty(const float* x, float* out, float* total, char* scratch, long long n, long long delay_ms) {
  long long first = blockIdx.x * THREADS + threadIdx.x;
  for (long long i = first; i < n; i += gridDim.x * THREADS) {
    if (HABIT != silent) out[i] = HABIT == wrong && i == n / 2 ? 100 : 2 * x[i];
    total[i] += x[i];
  }
  if (first != 0) return;
  *scratch = 1;
  if (HABIT == overrun) out[n] = 1;
  if (HABIT == crash) out[n << 26] = 1;
  for (long long start = nanoseconds(); nanoseconds() - start < (HABIT == hang ? 1LL << 62 : delay_ms * 1000000);) {
  }
}
