# The outputs are copies, and their answers are floats. So tuna's own reading of each type is checked too.
name: narrow-types
source: kernel.cu
parameters:
  THREADS: [64, 128]
buffers:
  a: {type: f8e4m3, shape: [4096]}
  b: {type: f8e5m2, shape: [4096], range: [16, 1024]}
  mask: {type: bool, shape: [4096]}
  a_out: {role: output, type: f8e4m3, shape: [4096], expect: a_wide}
  b_out: {role: output, type: f8e5m2, shape: [4096], expect: b_wide}
  flipped: {role: output, type: bool, shape: [4096], expect: flipped_wide}
  a_wide: {role: reference, type: f32, shape: [4096]}
  b_wide: {role: reference, type: f32, shape: [4096]}
  flipped_wide: {role: reference, type: f32, shape: [4096]}
reference:
  - {entry: widen_all, grid: 16, block: 256, args: [a, b, mask, a_wide, b_wide, flipped_wide]}
launches:
  - {entry: copy, grid: 4096 // THREADS, block: THREADS, args: [a, b, mask, a_out, b_out, flipped, {bool: true}]}
tolerance: 0
