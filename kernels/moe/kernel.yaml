# A mixture-of-experts layer: each token is multiplied by the top_k experts that `ids` names.
# It extends gemm's manifest, so it holds only what differs.
version: 1
extends: ../gemm/kernel.yaml
name: moe
source: moe.cu

dimensions:
  m: {max: 65536}
  experts: {max: 1024}
  top_k: {max: 32}

attributes:
  # The test data's spread of tokens over experts. It changes the best config, but no code.
  routing: {values: [uniform, skewed], default: uniform}
  # sum: one X row a token, and Y is the gated sum. up: the same X, and Y keeps a row for each slot,
  # not gated. down: one X row for each slot, and Y is the gated sum.
  mode: {values: [sum, up, down], default: sum}

requires:
  top_k is at most experts: top_k <= experts

parameters:
  variant: {values: [mma, wgmma], macro: false, default: '"wgmma" if has_wgmma and load > 32 else "mma"'}
  # A tile that is a little larger than an expert's load wastes least, hence the many sizes.
  tile_m:
    values: [8, 16, 32, 48, 64, 80, 96, 128, 160, 192, 256]
    macro: TILE_M
    default: >
      8 if load <= 4 else 16 if load <= 12 or arch < 75 else 32 if load <= 32 or q8_1 else
      128 if wgmma and load > 52 else 64
  # A tile with at most this many tokens, as an expert's last often is, gets a narrower wgmma. 0 for never.
  short_m: {values: [0, 32, 64], macro: SHORT_M, when: wgmma and tile_m >= 128, default: 0, formerly: 0}
  # Gathered tokens cannot be multicast.
  multicast: {values: [1], macro: MULTICAST, formerly: 1}
  # How a block learns its tokens. sorted: from a launch before. scanned: by reading `ids` itself.
  # by_slot: it takes one pair, and for a gated sum a token's blocks add their products as the parts of a split tile do.
  dispatch: {values: [sorted, scanned, by_slot], macro: false, when: not wgmma, default: '"sorted"', formerly: sorted}
  # `tail` needs the number of tiles, which the host never sees.
  schedule: {values: [grid, cluster, persistent], macro: false, default: '"grid"'}

let:
  # In gemm this is a constant. Here it is a dimension.
  experts: null
  gathers: true
  margin: 32
  stack: "[experts]"

  # A pair is a token and one of its experts. `load` is an expert's pairs, on average.
  pairs: m * top_k
  load: ceil_div(pairs, experts)

  # What `mode` changes: the rows of X and Y, and how many pairs share one row of each.
  x_rows: pairs if mode == "down" else m
  y_rows: pairs if mode == "up" else m
  pairs_per_row: 1 if mode == "down" else top_k
  slots: 1 if mode == "up" else top_k

  # Products that are to be added wait in a workspace. Where there are enough of them for wgmma, they have Y's type,
  # which halves that traffic.
  summed: mode != "up"
  combined: summed and not adds_slots
  wide_output: q8_1 or combined and not wgmma
  # Where Y has a row for each pair, those of no expert get tiles too, which write their zeros.
  bins: experts + (0 if summed else 1)

  # Each expert has its own act-order, so every pair needs its own permuted row.
  ready_rows: pairs if act_order else x_rows

  sorts: dispatch == "sorted"
  can_overlap: arch >= 90 and not prepares_x and not sorts
  adds_slots: summed and dispatch == "by_slot"
  parts: top_k if adds_slots else split
  # The most pairs that a block reads the ids of, eight for each lane.
  most_scanned: 256

  # The host never sees the routing, so the grid covers the worst: each expert in use leaves a tile part empty.
  token_tiles: m if adds_slots else pairs if not sorts else (pairs + min(bins, pairs) * (tile_m - 1)) // tile_m
  tile_rows: token_tiles * tile_m
  useful_rows: pairs
  # For the prior: the tiles that even routing is likely to give, which are fewer than the grid's.
  busy_experts: experts * (1 - (1 - top_k / experts) ** m)
  tile_fill: pairs / (busy_experts * tile_m)
  likely_waves: max(busy_experts, pairs / tile_m + busy_experts / 2) * ceil_div(n, tile_n) * split / sms
  likely_waste: ceil(likely_waves) / split * tile_m * tile_n * sms / (pairs * n)
  likely_loads: ceil(likely_waves) / split * (tile_m * x_bytes + tile_n * bits / 8) * sms / (busy_experts * n * bits / 8)

constraints:
  a block scans few pairs, and lists its own in shared memory: >
    dispatch != "scanned" or pairs <= most_scanned and shared_bytes + max(4 * tile_m, 128) <= max_shared
  # A gate comes before the sum, and the parts of a tile are added before it.
  a block's sum of slots has no gate: not (adds_slots and gated)
  by slot, a block has one token and all of k: dispatch != "by_slot" or split == 1 and tile_m == 8

prune:
  by slot, few pairs share an expert: dispatch != "by_slot" or pairs <= max(experts // 2, top_k)
  the token tile suits the batch: min(load, 128 if wgmma else 32) <= 2 * tile_m and tile_m <= max(4 * load, 16)
  tiles suit the batch: null
  mma's tiles are small: wgmma or tile_m <= 64
  small loads need no wgmma: not wgmma or load > 4

defines:
  MOE: 1
  SHORT_M: null
  DISPATCH: '"DISPATCH_" + dispatch'
  MOST_SCANNED: most_scanned

buffers:
  ids: {type: i32, shape: [m, top_k], values: 0}
  gates: {when: summed, type: f32, shape: [m, top_k], range: [0.1, 1.0]}
  y: {role: output, type: act_type, shape: [y_rows, y_columns], expect: y_exact}
  y_exact: {role: reference, type: f32, shape: [y_rows, y_columns]}
  tile_experts: {role: workspace, when: sorts, type: i32, shape: [token_tiles + 1]}
  tile_pairs: {role: workspace, when: sorts, type: i32, shape: [token_tiles, tile_m]}
  # A row for each pair. Adding them in a launch of its own keeps the order fixed, with no atomics.
  products: {role: workspace, when: combined, type: '"f32" if wide_output else act_type', shape: [pairs, y_columns]}
  # What draw_routing reads, and where it counts the bytes that the call must move.
  dice: {role: reference, type: f32, shape: [m, top_k], range: [0.0, 1.0]}
  traffic: {role: reference, type: i64, shape: [1]}

setup:
  routing:
    source: draw.cu
    entry: draw_routing
    grid: 1
    block: 1024
    args: [dice, ids, traffic, {i32: m}, {i32: top_k}, {i32: experts}, {i32: routing == "skewed"},
           {i64: int(stored_bytes)}, {i64: (x_rows * k + y_rows * y_columns) * (4 if q8_1 else 2)}]

reference:
  product:
    source: ../gemm/reference.cu
    entry: reference
    grid: ceil_div(y_rows * y_columns, 8)
    block: 256
    args: [x_exact, weight, scales, zero_points, g_idx, global_scale, table_values, biases, ids, gates, y_exact,
           {i64: y_rows}, {i64: n}, {i64: k}, {i32: slots}, {i32: pairs_per_row}, {i32: experts}]

launches:
  round:
    when: rounded
    source: ../gemm/activations/round.cu
    entry: round_activations
    grid: ready_rows
    block: rounding_threads
    args: [x, order, ids, x_ready, x_scales, {u32: k}, {u32: pairs_per_row}, {u32: experts},
           {u32: scale_row_stride}, {u32: scale_line_stride}]
  permute:
    when: act_order and not rounded
    source: ../gemm/activations/ready.cu
    entry: permute_activations
    grid: [pairs, "ceil_div(k, 256)"]
    block: 256
    args: [x, order, ids, x_ready, {u32: k}, {u32: pairs_per_row}, {u32: experts}]
  mma: null
  wgmma: null
  sort:
    when: sorts
    source: route.cu
    entry: sort_pairs
    # A bundle may be called with an empty batch.
    grid: 0 if m == 0 else 1 if pairs <= 512 else 8 if pairs <= 4096 else 32
    block: 256 if pairs <= 256 else 1024
    overlap: prepares_x and arch >= 90
    args: [ids, tile_experts, tile_pairs, {u32: pairs}, {u32: experts}, {u32: bins}, {u32: tile_m}, {u32: token_tiles}]
  multiply:
    when: not wgmma
    entry: moe
    grid: blocks
    block: 32 * warps
    cluster: cluster_blocks
    overlap: arch >= 90
    overlap_calls: overlaps
    shared: max(shared_bytes, spreading_bytes)
    args: &multiply_arguments
      [{buffer: operand}, tile_experts, tile_pairs, {u32: experts}, {u32: 1 if act_order else pairs_per_row},
       codes, meta, row_scales, row_biases, levels, x_scales, {buffer: '"products" if combined else "y"'}, partials, arrivals,
       {u32: tile_rows}, {u32: n}, {u32: k}, {u32: parts}, {u32: inverse}, {u32: 0}, {u32: schedule == "cluster"}, {u32: overlaps},
       ids, gates]
  multiply_wgmma:
    when: wgmma
    entry: moe
    target_suffix: a
    grid: blocks
    block: 32 * warps + 128
    cluster: cluster_blocks
    overlap: true
    shared: shared_bytes
    args: *multiply_arguments
  combine:
    when: combined
    source: route.cu
    entry: combine
    template: ['"float" if wide_output else "u16"', '"float" if q8_1 else "u16"']
    grid: [m, "ceil_div(y_columns, 1024)"]
    block: 256
    overlap: arch >= 90
    args: [products, ids, gates, y, {u32: y_columns}, {u32: top_k}, {u32: experts}]

work: {flops: 2 * pairs * n * k, bytes_in: traffic}
cublas: null
