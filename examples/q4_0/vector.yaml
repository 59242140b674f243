version: 1
extends: tiled.yaml
name: q4_0_vector
source: vector.cu

let:
  tile_bytes: TOKENS * 32 * 9 * 16

constraints:
  # Dynamic shared memory may use all that the card has.
  the tile fits: tile_bytes <= max_shared

buffers:
  # `prepare` rewrites the stored weights as the packed ones, once, and is not timed.
  w: {role: stored, type: u8, shape: [blocks, 18], fill: bits}
  nibbles: {role: packed, type: u8, shape: [blocks, 16]}
  scales: {role: packed, type: f16, shape: [blocks]}

prepare:
  - entry: separate
    grid: ceil_div(blocks, 256)
    block: 256
    args: [w, nibbles, scales, {i32: blocks}]

launches:
  matmul:
    entry: vectored
    template: [WARPS, ROWS, TOKENS]
    grid: [ceil_div(n, WARPS * ROWS), ceil_div(m, TOKENS)]
    block: threads
    shared: tile_bytes
    args: [x, nibbles, scales, y, {i32: m}, {i32: n}, {i32: k}]
