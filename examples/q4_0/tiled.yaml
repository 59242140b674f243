version: 1
extends: naive.yaml
name: q4_0_tiled
source: tiled.cu

parameters:
  # null removes what naive.yaml declared.
  BLOCK_N: null
  BLOCK_M: null
  WARPS: {values: [2, 4, 8, 16], default: 8}
  ROWS: {values: [1, 2, 4, 8], default: 4}
  TOKENS: {values: [1, 2, 4, 8, 16], default: 4}

let:
  threads: 32 * WARPS
  tile_bytes: TOKENS * 32 * 33 * 4

constraints:
  # A static __shared__ array may be 48 KiB, whatever the card.
  the tile fits: tile_bytes <= 48 * 1024
  the sums stay in registers: ROWS * TOKENS <= 64

launches:
  matmul:
    entry: tiled
    grid: [ceil_div(n, WARPS * ROWS), ceil_div(m, TOKENS)]
    block: threads
    args: [x, w, y, {i32: m}, {i32: n}, {i32: k}]
