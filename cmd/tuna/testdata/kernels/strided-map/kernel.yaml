# A tensor map of the first 32 of every 40 floats, within a struct.
name: strided-map
source: kernel.cu
parameters:
  ROWS: [4, 8]
buffers:
  x: {type: f32, shape: [64, 40]}
  y: {role: output, type: f32, shape: [64, 32]}
reference:
  - {entry: plain, grid: 64, block: 32, args: [x, y]}
launches:
  - entry: unpad
    grid: 64 // ROWS
    block: 32 * ROWS
    args:
      - struct:
          - y
          - struct: [{tensor_map: {buffer: x, type: f32, shape: [64, 32], strides: [160], box: [ROWS, 32]}}]
            align: 128
