# out = 2 * x and total += x, done well or in one of the ways that real kernels go wrong.
version: 1
name: faulty
source: faulty.cu

dimensions:
  n: {default: 100000, max: 1099511627776}

attributes:
  delay_ms: {values: [0, 300], default: 0}

parameters:
  HABIT: {values: [good, broken, endless, crash, overrun, hang, wrong, silent], default: '"good"'}
  THREADS: {values: [64, 128, 256], default: 128}
  # Changes only the size of a workspace: thousands of configs from a few cubins.
  room: {values: "range(1, 2001)", macro: false, default: 1}

buffers:
  x: {type: f32, shape: [n]}
  out: {role: output, type: f32, shape: [n]}
  total: {role: inout, type: f32, shape: [n]}
  scratch: {role: workspace, type: u8, shape: [65536 + room]}

launches:
  - entry: faulty
    grid: min(ceil_div(n, THREADS), 64)
    block: THREADS
    args: [x, out, total, scratch, {i64: n}, {i64: delay_ms}]

reference:
  - source: reference.cu
    entry: reference
    grid: 64
    block: 256
    args: [x, out, total, {i64: n}]

tolerance: 1e-6
