# One config works. The others fail to compile, to launch, to stay in bounds and to end.
source: kernel.cu
dimensions: {n: 65536}
parameters: {HABIT: [good, broken, refused, crash, hang]}
let:
  threads: 512 if HABIT == 'refused' else 256
buffers:
  x: {type: f32, shape: [n]}
  y: {role: output, type: f32, shape: [n]}
launches:
  - {entry: twice, grid: n // threads, block: threads, args: [x, y, {i64: n}]}
