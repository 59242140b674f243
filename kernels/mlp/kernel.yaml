# One pass of an fp32 linear layer with X[m,k], W[n,k] and Y[m,n]:
#   forward          Y = X W^T + bias
#   backward_input   dX = dY W
#   backward_weight  dW = dY^T X
version: 1
name: mlp
source: mlp.cu
options: [-std=c++17, --minimal]

dimensions:
  m: {max: 4194304}
  n: {max: 4194304}
  k: {max: 4194304}

attributes:
  pass: {values: [forward, backward_input, backward_weight], default: forward, shown: true}

requires:
  no matrix has more than 2^34 elements: max(m * n, m * k, n * k) <= 2**34

parameters:
  tile_m: {values: [32, 64, 96, 128, 192, 256], macro: TILE_M, default: 128 if rows * columns >= 2**22 else 64}
  tile_n: {values: [32, 64, 96, 128, 192, 256], macro: TILE_N, default: 128}
  tile_k: {values: [8, 16, 32], macro: TILE_K, default: 8}
  # The outputs that one thread sums. Multiples of 4, since it reads shared memory a float4 at a time.
  thread_m: {values: [4, 8, 12, 16], macro: THREAD_M, default: 8}
  thread_n: {values: [4, 8, 12, 16], macro: THREAD_N, default: 8}
  double_buffer: {values: [0, 1], macro: DOUBLE_BUFFER, default: 1}
  # Floats in one load from global memory.
  vector: {values: [1, 2, 4], macro: VECTOR, default: widest}
  # Parts of the sum, each on its own block. It only changes the launch.
  split: {values: [1, 2, 3, 4, 6, 8, 11, 16], macro: false, default: 4 if 2 * tiles <= sms and depth >= 512 else 1}

let:
  # Every pass is out[rows, columns] = left * right, summed over `depth`.
  forward: pass == "forward"
  for_weight: pass == "backward_weight"
  rows: n if for_weight else m
  columns: n if forward else k
  depth: k if forward else m if for_weight else n
  left: '"x" if forward else "dy"'
  right: '"x" if for_weight else "w"'

  # Every row must start on a vector's boundary.
  widest: 4 if n % 4 + k % 4 == 0 else 2 if n % 2 + k % 2 == 0 else 1

  # The launch. The 8 is the padding of both operands' tiles, 4 floats each.
  threads: tile_m // thread_m * (tile_n // thread_n)
  tiles: ceil_div(rows, tile_m) * ceil_div(columns, tile_n)
  shared_bytes: (1 + double_buffer) * tile_k * (tile_m + tile_n + 8) * 4

  # An estimate of a thread's registers, to skip configs that would spill: its sums, two fragments of each
  # operand, the copies under way with their addresses, and 12 for the rest.
  copies: ceil_div(tile_m * tile_k, vector * threads) + ceil_div(tile_n * tile_k, vector * threads)
  registers: thread_m * thread_n + 2 * (thread_m + thread_n) + copies * (vector + 1) + 12
  # Registers are handed out to a quarter of an SM, in steps of whole warps.
  resident_warps: 4 * (512 // (ceil_div(max(registers, 64), 8) * 8))

constraints:
  # A warp is 4 by 8 threads.
  warps cover the tile: tile_m % (4 * thread_m) == 0 and tile_n % (8 * thread_n) == 0
  threads: threads <= 512
  registers: registers <= 248 and threads <= 32 * resident_warps
  shared memory: shared_bytes <= max_shared
  vectors divide the rows: vector <= widest
  the workspace stays under 256 MiB: split == 1 or split * rows * columns <= 2**26

prune:
  at least two warps: threads >= 64
  # Such configs take long to compile.
  a tile is not unrolled too far: thread_m * thread_n * tile_k <= 2304 and copies <= 8 * (4 // widest)
  the card is not left idle: 2 * tiles * split >= sms or m * n * k < 2**26
  split only to fill the card: tiles * (split - 1) <= 8 * sms and split * tile_k <= max(depth, 8)

defines:
  A_ALONG_K: not for_weight
  B_ALONG_K: forward
  # A macro, so that the usual case tests nothing in the main loop.
  RAGGED_K: depth % tile_k != 0
  # For __launch_bounds__: it keeps ptxas within the registers that were estimated.
  MIN_BLOCKS: max(1, min(32 * resident_warps, 1024) // threads)

buffers:
  x: {when: pass != "backward_input", type: f32, shape: [m, k], fill: normal}
  w: {when: not for_weight, type: f32, shape: [n, k], fill: normal, cold: true}
  dy: {when: not forward, type: f32, shape: [m, n], fill: normal}
  bias: {when: forward, type: f32, shape: [n], fill: normal}
  out: {role: output, type: f32, shape: [rows, columns], expect: exact}
  parts: {role: workspace, when: split > 1, type: f32, shape: [split, rows, columns]}
  exact: {role: reference, type: f64, shape: [rows, columns]}

reference:
  product:
    source: reference.cu
    entry: reference
    grid: ceil_div(rows * columns, 256)
    block: 256
    args: [{buffer: left}, {buffer: right}, bias, exact, {i64: rows}, {i64: columns}, {i64: depth}]

launches:
  multiply:
    entry: mlp
    grid: [tiles, split]
    block: threads
    shared: shared_bytes
    args: [{buffer: left}, {buffer: right}, bias, {buffer: '"parts" if split > 1 else "out"'}, {i32: rows}, {i32: columns}, {i32: depth}]
  add_parts:
    when: split > 1
    entry: add_parts
    grid: ceil_div(rows * columns // vector, 256)
    block: 256
    args: [parts, out, {u64: rows * columns // vector}, {i32: split}]

# Rounding errors in an fp32 sum grow with its length.
tolerance: 1e-5 * max(1, depth / 16384)
work: {flops: 2 * m * n * k, bytes: 4 * (m * k + n * k + m * n)}
cublas: {type: f32, m: rows, n: columns, k: depth, transpose_a: for_weight, transpose_b: forward}
