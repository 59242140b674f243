source: kernel.cu
dimensions: {n: 65536}
parameters: {FAST: [0, 1]}
buffers:
  y: {role: output, type: u64, shape: [n]}
launches:
  - {entry: keys, grid: n // 256, block: 256, args: [y]}
