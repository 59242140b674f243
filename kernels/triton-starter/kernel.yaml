# A matrix product in Triton. Try it with:  tuna space kernel.yaml,  then  tuna tune --shapes shapes.yaml
version: 1
name: matmul
python: kernel.py

# The sizes of a problem, each with its default: what @triton.autotune calls its key. A shapes file gives others.
dimensions:
  m: 1024
  n: 4096
  k: 4096

attributes:
  dtype: [float16, bfloat16]

# `call` gets one value of each.
parameters:
  BLOCK_M: {values: [16, 32, 64, 128, 256], default: 64}
  BLOCK_N: {values: [32, 64, 128, 256], default: 64}
  BLOCK_K: [32, 64, 128, 256]
  GROUP_M: [8, 1]
  num_warps: [4, 8]
  num_stages: {values: [2, 3, 4, 5], default: 3}

# Python expressions that every config must satisfy. Shared memory needs none: tuna asks Triton.
constraints:
  the sums fit in registers: BLOCK_M * BLOCK_N <= 128 * 32 * num_warps

work: {flops: 2 * m * n * k, bytes: 2 * (m * k + k * n + m * n)}
