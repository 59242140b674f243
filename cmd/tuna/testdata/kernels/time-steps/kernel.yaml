name: time-steps
source: kernel.cu
parameters:
  STEPS: {values: [1, 3], changes_answer: true}
buffers:
  x: {type: f32, shape: [4096]}
  y: {role: output, type: f32, shape: [4096]}
launches:
  - {entry: decay, grid: 16, block: 256, args: [x, y]}
