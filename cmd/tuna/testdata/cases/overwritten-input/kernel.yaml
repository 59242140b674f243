source: kernel.cu
dimensions: {n: 65536}
parameters: {FAST: [1, 0]}
buffers:
  x: {type: f32, shape: [n]}
  y: {role: output, type: f32, shape: [n]}
launches:
  - {entry: relu, grid: n // 256, block: 256, args: [x, y]}
