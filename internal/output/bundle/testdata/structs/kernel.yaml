# Uses all that version 2 of the bundle adds. It is only ever launched on a fake driver.
name: structs
source: structs.cu
dimensions: {m: {max: 1000}}
parameters:
  threads: {values: [32], macro: false}
buffers:
  x: {type: f8e4m3, shape: [m]}
  mask: {type: bool, shape: [m, 2]}
  padded: {type: f16, shape: [m, 80]}
  y: {role: output, type: f32, shape: [m]}
launches:
  - entry: structs
    grid: 1
    block: threads
    args:
      - struct: [{bool: m}, {f8e4m3: 1.5}, {struct: [{i16: -2}, {i32: m}]}, x, mask, y]
      - struct:
          - {i32: m}
          - struct: [{tensor_map: {buffer: padded, type: u16, shape: [m, 64], strides: [160], box: [8, 64], swizzle: 128}}]
            align: 128
      - {bool: m > 5}
