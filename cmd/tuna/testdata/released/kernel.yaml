# y = a * x + y. Try it with:  tuna space kernel.yaml,  then  tuna tune --shapes shapes.yaml
version: 1
name: saxpy
source: saxpy.cu

# The sizes of a problem, each with its default. A shapes file gives others.
dimensions:
  n: 16777216

# Each parameter reaches the source as a macro of the same name.
parameters:
  THREADS: {values: [64, 128, 256, 512, 1024], default: 256}
  PER_THREAD: [1, 2, 4, 8, 16]

# Python expressions that every config must satisfy.
constraints:
  - THREADS * PER_THREAD <= 8192

buffers:
  x: {type: f32, shape: [n]}
  y: {role: inout, type: f32, shape: [n]}

launches:
  - entry: saxpy
    grid: ceil_div(n, THREADS * PER_THREAD)
    block: THREADS
    args: [{f32: 2.5}, x, y, {i64: n}]

# Every config must agree with this. Leave it out to compare with the default config.
reference:
  - entry: saxpy_reference
    grid: ceil_div(n, 256)
    block: 256
    args: [{f32: 2.5}, x, y, {i64: n}]

tolerance: 1e-6
work: {flops: 2 * n, bytes: 12 * n}
