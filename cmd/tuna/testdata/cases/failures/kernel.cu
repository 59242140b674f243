enum Habit { good, broken, refused, crash, hang };
static_assert(HABIT != broken, "this config cannot be built");

extern "C" __global__ void __launch_bounds__(256) twice(const float* x, float* y, long long n) {
  long long i = blockIdx.x * blockDim.x + threadIdx.x;
  y[HABIT == crash ? i + (n << 26) : i] = 2 * x[i];
  while (HABIT == hang && i == 0 && ((volatile const float*)x)[0] < 2) {
  }
}
