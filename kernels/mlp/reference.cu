// The right answer, summed in float64: one thread for each element.
extern "C" __global__ void reference(const float* a, const float* b, const float* bias, double* c, long long rows,
                                     long long columns, long long depth) {
  long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x,
            row = i / columns,
            column = i % columns;
  if (row >= rows) return;
  double sum = bias ? bias[column] : 0;
  for (long long k = 0; k < depth; k++)
    sum += double(a[A_ALONG_K ? row * depth + k : k * rows + row]) *
           b[B_ALONG_K ? column * depth + k : k * columns + column];
  c[i] = sum;
}
