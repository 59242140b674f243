# Y[m,n] = X[m,k] * W[n,k]^T, with X and Y in fp16 and W in Q4_0.
version: 1
name: q4_0_naive
source: naive.cu

dimensions:
  m: {default: 16, max: 32768}
  n: 4096
  k: {default: 4096, multiple_of: 32}

requires:
  the kernels index with 32 bits: max(m * n, m * k, blocks) < 2**31

parameters:
  BLOCK_N: {values: [4, 8, 16, 32, 64, 128], default: 32}
  BLOCK_M: {values: [1, 2, 4, 8, 16], default: 4}

let:
  blocks: n * k // 32
  threads: BLOCK_N * BLOCK_M

constraints:
  a block has 1 to 32 warps: 32 <= threads <= 1024

buffers:
  x: {type: f16, shape: [m, k], fill: normal}
  # cold: a model reads each weight once a token, so it never finds them in L2.
  w: {type: u8, shape: [blocks, 18], fill: bits, cold: true}
  y: {role: output, type: f16, shape: [m, n], expect: exact}
  exact: {role: reference, type: f32, shape: [m, n]}

setup:
  - source: reference.cu
    entry: draw_scales
    grid: ceil_div(blocks, 256)
    block: 256
    args: [w, {i32: blocks}]

reference:
  - source: reference.cu
    entry: reference
    grid: [ceil_div(n, 128), m]
    block: 128
    args: [x, w, exact, {i32: n}, {i32: k}]

launches:
  matmul:
    entry: naive
    grid: [ceil_div(n, BLOCK_N), ceil_div(m, BLOCK_M)]
    block: [BLOCK_N, BLOCK_M]
    args: [x, w, y, {i32: m}, {i32: n}, {i32: k}]

# Rounding Y to fp16 alone can cost 5e-4.
tolerance: 1e-3
work: {flops: 2 * m * n * k, bytes: 18 * blocks + 2 * m * (n + k)}
cublas: {type: f16, m: m, n: n, k: k, transpose_b: true}
