# Y[m,n] = X[m,k] * W[n,k]^T with quantised weights. docs/formats.md describes the inputs.
version: 1
name: gemm
source: gemm.cu
# --minimal leaves out what these sources never use, such as textures, and so shortens every compile.
options: [-std=c++17, --minimal]
# The version of layout.cuh. Raise it when packed weights would have to be made again.
layout: 1

dimensions:
  m: {max: 1048576}
  n: {max: 4194304}
  # 32 is a ggml block, and keeps every row of X on a 16-byte boundary.
  k: {max: 1048576, multiple_of: 32}

attributes:
  format: {values: [fp4, nf4, table4, mxfp4, nvfp4, int4, int8, q4_0, q8_0, fp8], default: fp4, shown: true}
  # Naming a format's own group is the same problem as naming none.
  group: {values: [0, 16, 32, 64, 128], default: 0, normalize: 0 if group == own_group else group}
  zeros: {values: [false, true], default: false}
  act_order: {values: [false, true], default: false}
  act: {values: [fp16, bf16, q8_1], default: fp16}
  table: {length: 16}
  act_quant: {values: [none, fp8, int8], default: none}
  bias: {values: [false, true], default: false}
  gate: {values: [none, silu, gelu_tanh, swiglu_oai], default: none}
  # How many rows of W share a group's scale.
  block_rows: {values: [1, 128], default: 1}
  # Rounds weight * scale to 8 bits too. With 16-bit activations there is nothing to fold.
  fold_scales: {values: [false, true], default: false, normalize: fold_scales and act_quant != "none"}

requires:
  group is 32, 64 or 128 for fp4, nf4, table4, int4 and int8, and 128 for fp8; other formats have their own: >
    group == 0 or group >= 32 and format in ["fp4", "nf4", "table4", "int4", "int8"] or group == 128 and format == "fp8"
  zeros is for int4 and int8: not zeros or format in ["int4", "int8"]
  act_order is for int4 and int8 with a group: not act_order or format in ["int4", "int8"] and group > 0
  block_rows is for fp8 in groups of 128: block_rows == 1 or format == "fp8" and group == 128
  fold_scales is for int4 with a group: not fold_scales or format == "int4" and group > 0
  table4, and no other format, takes a table of 16 numbers: (format == "table4") == (len(table) == 16)
  act q8_1 is for q4_0 and q8_0: not q8_1 or ggml
  # No other weights are exactly numbers of those types.
  act_quant fp8 is for fp8, int4, fp4 and mxfp4: act_quant != "fp8" or format in ["fp8", "int4", "fp4", "mxfp4"]
  act_quant int8 is for int8, int4, fp4 and mxfp4: act_quant != "int8" or format in ["int8", "int4", "fp4", "mxfp4"]
  int8 less its zero point needs 9 bits, and so 16-bit activations: not (rounded and zeros and format == "int8")
  with a gate, n counts the gate and the up rows, and so is even: not gated or n % 2 == 0
  # The kernels count 16-byte vectors in 32 bits.
  n * k is at most 2^34: n * k <= 2**34
  m * n and m * k are at most 2^34: m * max(n, k) <= 2**34
  tensor cores need sm_70 or later: arch >= 70
  bf16 needs sm_80 or later: act != "bf16" or arch >= 80
  q8_1 needs integer tensor cores, sm_75 or later: not q8_1 or arch >= 75
  act_quant int8 needs integer tensor cores, sm_75 or later: act_quant != "int8" or arch >= 75
  act_quant fp8 needs FP8 tensor cores, sm_89 or later: act_quant != "fp8" or arch >= 89
  # There these instructions compile to conversions and 16-bit ones, which change the answers and gain nothing.
  act_quant fp8 needs FP8 mma instructions, which sm_100 to sm_110 only emulate: act_quant != "fp8" or arch < 100 or arch >= 120

parameters:
  variant: {values: [mma, wgmma], macro: false, default: '"wgmma" if has_wgmma and m > 16 else "mma"'}
  # Tokens and weight rows of one block. Row counts such as 80 and 448 let a layer's tiles just fill the SMs.
  tile_m:
    values: [8, 16, 32, 64, 96, 128, 192, 256]
    macro: TILE_M
    default: 8 if m <= 8 else 16 if m <= 16 or arch < 75 else 32 if m <= 32 or q8_1 else 128 if wgmma and m > 64 else 64
  tile_n:
    values: [16, 32, 64, 80, 128, 160, 192, 224, 256, 320, 384, 448, 512]
    macro: TILE_N
    default: 64 if tile_m <= 16 else 128
  # Warps side by side along the rows form a team. warps_k teams take turns along k.
  warps_n: {values: [1, 2, 4, 8, 12, 16], macro: WARPS_N, default: 8 if wgmma else 2 if tile_m <= 16 else 4}
  warps_k:
    values: [1, 2, 4, 8, 16]
    macro: WARPS_K
    default: >
      1 if wgmma or tile_m > 32 or arch < 80 and tile_m > 16 else 2 if tile_m > 16 or arch < 80 or rounded else 4
  # k that one warp multiplies in a stage.
  tile_k: {values: [64, 128, 256], macro: TILE_K, default: 128 if wgmma or rounded else 64}
  stages:
    values: [2, 3, 4, 6, 8]
    macro: STAGES
    default: >
      2 if arch < 80 or bits == 8 and max_shared < (200000 if rounded else 150000) else 4 if max_shared > 150000 else 3
  # Puts tokens on wgmma's 64-row side, and takes weights straight from shared memory.
  transposed:
    values: [false, true]
    macro: TRANSPOSED
    when: wgmma and rounded and block_rows > 1
    default: tile_m >= 128 and n % 64 == 0
    formerly: false
  # How many slices go into one batch of wgmma instructions.
  depth: {values: [1, 2, 4], macro: DEPTH, when: wgmma and not transposed, default: 2}
  # staged: Y goes through shared memory and the copy engine, while the next tile is multiplied.
  store: {values: [direct, staged], macro: false, when: wgmma, default: '"direct"'}
  # Blocks side by side along the rows that share one load of X.
  multicast: {values: [1, 2], macro: MULTICAST, when: wgmma, default: 1, formerly: 1}
  # Shares the last waves out evenly along k, in place of a split.
  stream_k: {values: [false, true], macro: STREAM_K, when: wgmma and not gathers, default: false, formerly: false}
  # The rest only change the launch, so configs that differ in them share a cubin.
  split:
    values: [1, 2, 3, 4, 6, 8]
    macro: false
    # Where mma's tensor cores set the pace, thirds or sixths of tiles fill the SMs that halves would not.
    default: >
      2 if 2 * tiles <= places and k >= 1024 else
      1 if wgmma or tile_m < 64 else
      3 if 3 * tiles <= 2 * places and k >= 3072 else
      6 if 6 * tiles <= 5 * places and k >= 6144 else 1
  # grid: a block for each piece of work. cluster: the same, with a tile's parts in one cluster.
  # persistent: a block for each SM. tail: persistent, and only the last wave's tiles are split.
  schedule:
    values: [grid, cluster, persistent, tail]
    macro: false
    default: '"cluster" if wgmma and split > 1 else "grid"'
  # Starts, and fetches weights, before the stream's earlier work has ended. Blocks then take SMs as those fall free, and
  # crowd onto the first. spread stops that, by asking for so much shared memory that an SM can hold only its share.
  overlap: {values: [none, packed, spread], macro: false, when: can_overlap, default: '"none"', formerly: none}

let:
  # The kind of format and of activations. A `lookup` format decodes through a table in shared memory.
  ggml: format in ["q4_0", "q8_0"]
  lookup: format in ["nf4", "table4"]
  bits: 8 if format in ["int8", "q8_0", "fp8"] else 4
  q8_1: act == "q8_1"
  act_type: '"f32" if q8_1 else "bf16" if act == "bf16" else "f16"'
  gated: gate != "none"
  y_columns: n // 2 if gated else n

  # Rounded X, with the words of operands.cuh. MXFP4's scales go into FP8 weights, and others' onto each span's sums.
  rounded: act_quant != "none"
  x_grouped: rounded and format == "fp8" and group > 0
  # Integer sums would overflow beyond this k. FP8 sums keep few bits, so their error grows with k, and a gate doubles it.
  longest_sum: 65536 if act_quant == "int8" else 16384 if gated else 32768
  span: >
    0 if not rounded else
    stored_group if stored_group and not fold_scales and (format != "mxfp4" or act_quant == "int8") else
    128 if k > longest_sum else 0

  # Scale groups as a checkpoint stores them, in k. 0 means one scale a row.
  own_group: 16 if format == "nvfp4" else 32 if ggml or format == "mxfp4" else 0
  stored_group: own_group or group
  stored_groups: ceil_div(k, stored_group) if stored_group else 1
  scaled_rows: ceil_div(n, block_rows)
  # The bytes of W that a call must read, for throughput. A zero point has as many bits as a code.
  stored_bytes: n * k * bits // 8 + scaled_rows * stored_groups * (1 if format in ["mxfp4", "nvfp4"] else 2 + bits / 8 if zeros else 2)

  # The packed layout, as in layout.cuh. Per-row zero points travel as group data, repeated every 256 k.
  packed_group: stored_group or (256 if zeros else 0)
  chunk_k: max(packed_group, 64)
  # 32-bit words for a pair of rows and a chunk: one a group, half that for byte scales, twice with zero points.
  meta_words: >
    0 if packed_group == 0 else
    chunk_k // packed_group // 2 if format in ["mxfp4", "nvfp4"] else
    chunk_k // packed_group * (2 if zeros else 1)
  # Rows and k are padded, so that no load of weights needs a bounds check.
  panels: ceil_div(n, 64)
  padded_k: ceil_div(k, 256) * 256

  # For test data. Large codes get small scales where sums would overflow fp16: a gate squares them.
  scale_divisor: 64 if format == "fp8" or gated and bits == 8 else 1

  # What moe changes: the weights' leading axis, and the rows of X as given, as tiled and as made ready.
  experts: 1
  stack: "[]"
  x_rows: m
  tile_rows: m
  ready_rows: m
  wide_output: q8_1
  can_overlap: arch >= 90 and (rounded or not prepares_x)
  # The items that a tile which is not whole is cut into.
  parts: split
  # Whether the main loop copies X token by token, or as boxes of neighbouring rows.
  gathers: not wgmma

  # The buffer that the main loop reads: X itself, unless a launch must first quantise or permute it.
  prepares_x: q8_1 or act_order or rounded
  operand: '"x_ready" if prepares_x else "x"'
  operand_row_bytes: padded_k if rounded else ceil_div(k, 64) * 128 if q8_1 else k * 2
  # The scales of rounded X lie so that the main loop's copies find them together: see round.cu.
  scale_rows: ready_rows if gathers else ceil_div(m, tile_m) * tile_m
  scale_row_stride: padded_k // 128 if gathers else 1
  scale_line_stride: 1 if gathers else scale_rows
  # A thread rounds 32 k at a time.
  rounding_threads: min(1024, ceil_div(padded_k, 1024) * 32)

  # Short names for the config. wgmma exists on sm_90a alone, and later cards do not have it.
  has_wgmma: arch == 90 and not q8_1
  wgmma: variant == "wgmma"
  overlaps: overlap != "none"
  staged: store == "staged"
  warps: warps_n * warps_k
  # Transposed, the rows that one wgmma covers. Its products need registers beside the sums, which rules out more.
  wgmma_rows: 0 if not transposed else tile_n if tile_n <= 192 else 128
  # The 16-row tiles that one warp owns.
  row_tiles: tile_n // 16 // warps_n

  # Shared memory, in bytes. Each main loop asserts that pipeline_bytes is what it uses.
  # A stage holds X, codes and scales. With wgmma the teams share one ring of stages; with mma each has its own.
  stage_k: tile_k * warps_k if wgmma else tile_k
  x_bytes: 1 if rounded else 2
  token_bytes: stage_k * x_bytes + (stage_k // 32 if x_grouped else 4 if rounded and wgmma else 0)
  stage_bytes: tile_m * token_bytes + tile_n * (stage_k * bits // 8 + max(1, stage_k // chunk_k) * meta_words * 2)
  staged_bytes: tile_m * (tile_n * (1 if gated else 2) + (16 if gathers else 0)) if staged else 0
  pipeline_bytes: (32768 if lookup else 0) + staged_bytes + stages * stage_bytes * (1 if wgmma else warps_k)
  # After the main loop, the same memory holds the teams' fp32 sums and what a cluster's blocks send each other.
  sum_bytes: >
    (warps_k * tile_m * tile_n * 4 if warps_k > 1 else 0) + (tile_m * tile_n * 4 + parts * 512 if schedule == "cluster" else 0)
  # Barriers come first, padded to the alignment that the stages need.
  shared_bytes: (1024 if wgmma else 128 if arch >= 90 else 0) + max(pipeline_bytes, sum_bytes)

  # An SM has 1 KiB more than a block may ask for, and each block takes that much besides its own.
  spreading_bytes: (max_shared + 1024) // (ceil_div(blocks, sms) + 1) - 1008 if overlap == "spread" else 0

  # An estimate of one thread's registers, to rule out configs that would spill without compiling them.
  # sm_70 keeps four partial products apart until the end, and before sm_80 the next stage waits in registers.
  sum_registers: row_tiles * tile_m // 2 * (4 if arch < 75 else 1)
  x_copies: ceil_div(tile_m * tile_k * x_bytes, 512 * warps_n)
  held_registers: 0 if arch >= 80 else 4 * x_copies + row_tiles * bits * tile_k // 64
  # With spans, wgmma has a second set of sums for one row tile.
  registers: >
    tile_m * tile_n // (32 * warps) + wgmma_rows // 2 + 26 if transposed else
    sum_registers + tile_m // 2 + 30 if wgmma and span else
    sum_registers + row_tiles * (8 * depth + 4) + 22 if wgmma and rounded else
    sum_registers + row_tiles * (bits + meta_words + 2) + 20 +
    (8 * row_tiles * depth if wgmma else 6 * row_tiles + 2 * x_copies + held_registers)

  # The registers that a thread may have. A quarter of an SM has 512 a lane, and hands them out in eights.
  # With wgmma the producer takes a share too, unless it gives most of that to the math warps (math_registers).
  margin: 16  # for the estimate's error
  math_registers: (232 if warps == 8 else 160) if wgmma and warps in [8, 12] and registers > 512 // (warps // 4 + 1) - margin else 0
  register_limit: math_registers or min(255, 512 // (ceil_div(warps, 4) + wgmma) // 8 * 8)

  # The grid, as in work.cuh. The first `whole` tiles are one item each, and the rest are `split` items each.
  # A tile takes `multicast` SMs, so the card has `places` for them.
  places: sms // multicast
  tiles: ceil_div(tile_rows, tile_m) * ceil_div(n, multicast * tile_n)
  # A stream takes over a wave's worth where it can, so that no tile has more than two parts.
  whole: max(tiles // places - 1, 0) * places if stream_k else tiles // places * places if schedule == "tail" else 0
  items: whole + (places if stream_k else (tiles - whole) * parts)
  # Tiles whose parts meet in the workspace. Those of a cluster meet in shared memory.
  parted: (tiles - whole) * multicast if stream_k or parts > 1 and schedule != "cluster" else 0
  partial_tiles: parted + places * multicast if stream_k else parted * parts
  blocks: multicast * (items if schedule in ["grid", "cluster"] else min(items, places))
  x_box_rows: tile_m // multicast if multicast > 1 else min(m, tile_m)
  cluster_blocks: multicast * (parts if schedule == "cluster" else 1)
  # The kernel divides by `parts` with a multiplication, as a real division would delay its first load.
  inverse: ceil_div(2**32, max(parts, 2))

  # No launch needs these. They tell the prior, and lookup, how well a config fills the card.
  waves: items / places
  # The tiles that the busiest SM works through, and what those would take if none were part empty.
  rounds: tiles / places if stream_k else whole // places + ceil_div(items - whole, places) / split
  busiest_area: rounds * tile_m * tile_n
  useful_rows: m
  waste: busiest_area * sms / (useful_rows * n)
  tile_fill: m / tile_m
  # The bytes that the busiest SM loads, over its fair share of W.
  loads: rounds * (tile_m * x_bytes / multicast + tile_n * bits / 8) * sms / (n * bits / 8)
  k_steps: k / (split * tile_k * warps_k)
  blocks_per_sm: min(max_shared // shared_bytes, 2048 // (registers * warps))

constraints:
  wgmma needs sm_90, and activations other than q8_1: not wgmma or has_wgmma
  # mma's tile is 16 rows.
  warps share the rows evenly: transposed or tile_n % (16 * warps_n) == 0 and row_tiles <= 8
  transposed, one team shares the tokens evenly: not transposed or warps_k == 1 and tile_m % (16 * warps_n) == 0
  # With a gate, the up rows start at n / 2, and 32 of them go into each panel.
  transposed, each wgmma covers whole panels within blocks: >
    not transposed or tile_n % 64 == 0 and tile_n % wgmma_rows == 0 and n % (64 if gated else 4) == 0
  at most 16 math warps: warps <= 16
  # Four warps issue a wgmma together. Packed weights are padded to 256 k, so no stage may be longer.
  wgmma runs on warpgroups: not wgmma or warps_n % 4 == 0 and stage_k <= 256
  # The next batch is decoded while one runs, so a stage needs at least two.
  wgmma alternates two sets of registers: not wgmma or depth < 4 or tile_k > 64
  a stage holds whole lines of rounded X: not rounded or tile_k >= 128
  a batch stays within a step or a span of rounded X: not rounded or depth <= (span or 64) // 32
  each of the blocks that share X loads whole groups of eight tokens: tile_m % (8 * multicast) == 0
  two stages without cp.async: arch >= 80 or stages == 2
  registers: registers <= register_limit
  shared memory: shared_bytes <= max_shared
  clusters need sm_90 and a split: schedule != "cluster" or arch >= 90 and parts > 1
  a cluster has at most 8 blocks: cluster_blocks <= 8
  # Teams add their sums in the pipeline's memory, which a persistent block is already refilling.
  persistent blocks need wgmma and one team: schedule in ["grid", "cluster"] or wgmma and warps_k == 1
  a stream is persistent, and has some k for each block: >
    not stream_k or schedule == "persistent" and split == 1 and tiles * ceil_div(k, tile_k) >= places
  # The copy engine moves multiples of 16 bytes.
  a staged store needs whole tiles, and rows of Y that are 16 bytes apart: >
    not staged or warps_k == 1 and (split == 1 or schedule == "tail") and y_columns % 8 == 0
  a staged store moves boxes of 64 columns: not staged or gathers or not gated or tile_n % 128 == 0
  the workspace stays under 256 MiB: partial_tiles * tile_m * tile_n <= 2**26
  # Dividing by `inverse` is exact below this.
  the grid fits: tiles * parts < 2**29

# These configs are legal, but too unlikely to win to be worth a compile.
prune:
  the token tile suits the batch: min(m, 128) <= tile_m * (1 if m <= 16 else 2 if arch >= 75 else 8) and tile_m < max(2 * m, 9)
  tiles suit the batch: m <= 32 or tile_n >= 64 and warps_k <= 2 and warps_n > 1
  odd token tiles are for wgmma: wgmma or tile_m in [8, 16, 32, 64, 128]
  at least four warps: warps >= 4
  a stage is not unrolled too far: transposed or row_tiles * tile_k <= 512 and (wgmma or x_copies <= 8 and sum_registers * tile_k <= 16384)
  the card is not left idle: 2 * tiles * parts >= places or stream_k or n * k < 2**23
  split only to fill the card: split == 1 or schedule == "tail" or tiles * (split - 1) <= 4 * places
  persistent blocks have more than one piece: schedule != "persistent" or items > places or stream_k
  staging pays when there is a next tile: not staged or tile_m >= 64 and schedule != "grid"
  multicast pays when X is much of the traffic: multicast == 1 or tile_m >= 128
  a stream pays when the last wave is part empty: not stream_k or tile_m >= 64 and 0.45 < tiles / places < 0.96 * ceil(tiles / places)
  overlap pays when a call is short: not overlaps or m <= 512
  the tail is one wave: schedule != "tail" or split > 1 and whole > 0 and 0 < items - whole <= places

defines:
  ARCH: arch
  FORMAT: '"FORMAT_" + format'
  BITS: bits
  STORED_GROUP: stored_group
  GROUP: packed_group
  META_WORDS: meta_words
  ZEROS: zeros
  BF16: act == "bf16"
  Q8_1: q8_1
  ROUND_FP8: act_quant == "fp8"
  ROUND_INT8: act_quant == "int8"
  ROUND_WEIGHTS: fold_scales
  BLOCK_ROWS: block_rows
  X_GROUPED: x_grouped
  SPAN: span
  ACT_ORDER: act_order
  BIAS: bias
  GATE: '"GATE_" + gate'
  SCALE_DIVISOR: scale_divisor
  WIDE_OUTPUT: wide_output
  MOE: 0
  SHORT_M: 0
  DISPATCH: '"DISPATCH_sorted"'
  # A macro, so that an even n stores two outputs at once with no test.
  ODD_N: n % 2
  USE_WGMMA: wgmma
  STAGED: staged
  WGMMA_ROWS: wgmma_rows
  PIPELINE_BYTES: pipeline_bytes
  MATH_REGISTERS: math_registers

buffers:
  x: {type: act_type, shape: "[x_rows, k]", fill: normal}
  y: {role: output, type: act_type, shape: [m, y_columns], expect: y_exact}

  # The weights as a checkpoint stores them. Random scales stay in ranges that real ones have.
  weight:
    role: stored
    type: '"i32" if format == "int4" else "i8" if format == "int8" else "f8e4m3" if format == "fp8" else "u8"'
    shape: 'stack + ([k // 8, n] if format == "int4" else [n, k // 32 * (2 + 4 * bits) if ggml else k * bits // 8])'
    fill: bits
  scales:
    role: stored
    when: not ggml
    type: '"f16" if format == "int4" else "u8" if own_group else "f32"'
    shape: 'stack + ([stored_groups, n] if format == "int4" else [scaled_rows, stored_groups])'
    range: >
      [118, 123] if format == "mxfp4" else [48, 126] if format == "nvfp4" else [0.005 / scale_divisor, 0.02 / scale_divisor]
  zero_points:
    role: stored
    when: zeros
    type: '"i32" if format == "int4" else "i8"'
    shape: 'stack + ([stored_groups, ceil_div(n, 8)] if format == "int4" else [n, stored_groups])'
    fill: bits
  g_idx: {role: stored, when: act_order, type: i32, shape: "stack + [k]", values: 0}
  global_scale: {role: stored, when: format == "nvfp4", type: f32, shape: [experts], range: [0.00005, 0.0001]}
  biases: {role: stored, when: bias, type: f32, shape: "stack + [n]"}
  table_values:
    role: stored
    when: lookup
    type: f32
    shape: [16]
    values: >
      table if format == "table4" else
      [-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
       -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
       0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0]

  # The weights as the kernel reads them: see layout.cuh.
  codes: {role: packed, type: u8, shape: [experts, panels, padded_k * 8 * bits]}
  meta: {role: packed, when: meta_words > 0, type: u8, shape: [experts, panels, padded_k // chunk_k * 128 * meta_words]}
  row_scales: {role: packed, type: f32, shape: [experts, panels * 64]}
  row_biases: {role: packed, when: bias, type: f32, shape: [experts, panels * 64]}
  levels: {role: packed, when: lookup, type: u16, shape: [16]}
  order: {role: packed, when: act_order, type: i32, shape: [experts, k]}

  # X after quantising or permuting, and the sums and counters of split tiles.
  x_ready: {role: workspace, when: prepares_x, type: u8, shape: [ready_rows, operand_row_bytes]}
  x_scales: {role: workspace, when: rounded, type: f32, shape: [scale_rows, padded_k // 128]}
  partials: {role: workspace, when: parted > 0, type: f32, shape: [partial_tiles, tile_m, tile_n]}
  arrivals: {role: counters, when: parted > 0, type: u32, shape: [parted]}

  x_exact: {role: reference, type: f32, shape: [x_rows, k]}
  y_exact: {role: reference, type: f32, shape: [m, y_columns]}

setup:
  block_scales:
    when: ggml
    source: reference.cu
    entry: draw_block_scales
    grid: ceil_div(experts * n * k // 32, 256)
    block: 256
    args: [weight, {i64: experts * n * k // 32}]
  fp8_weights:
    when: format == "fp8"
    source: reference.cu
    entry: draw_fp8_weights
    grid: ceil_div(experts * n * k, 4096)
    block: 256
    args: [weight, {i64: experts * n * k}]
  group_order:
    when: act_order
    source: reference.cu
    entry: draw_group_order
    grid: ["ceil_div(k, 256)", experts]
    block: 256
    args: [g_idx, {i64: k}]

prepare:
  order:
    when: act_order
    source: formats/pack.cu
    entry: pack_order
    grid: ["ceil_div(stored_groups, 32)", experts]
    block: 32
    args: [g_idx, order, {u32: k}]
  scales:
    source: formats/pack.cu
    entry: pack_scales
    grid: [panels, experts]
    block: 64
    args: [weight, scales, zero_points, global_scale, table_values, biases, meta, row_scales, row_biases, levels,
           {u32: n}, {u32: k}]
  codes:
    source: formats/pack.cu
    entry: pack_codes
    grid: [panels * padded_k // 64, experts]
    block: 128
    args: [weight, order, codes, {u32: n}, {u32: k}]

reference:
  activations:
    source: reference.cu
    entry: exact_activations
    grid: ceil_div(x_rows * k, 256)
    block: 256
    args: [x, x_exact, {i64: x_rows * k}]
  rounding:
    when: rounded
    source: reference.cu
    entry: round_exactly
    grid: ceil_div(x_rows * (stored_groups if x_grouped else 1), 8)
    block: 256
    args: [x_exact, {i64: x_rows}, {i64: k}, {i64: group if x_grouped else k}]
  product:
    source: reference.cu
    entry: reference
    grid: ceil_div(ceil_div(m, 8) * y_columns, 8)
    block: 256
    args: [x_exact, weight, scales, zero_points, g_idx, global_scale, table_values, biases, null, null, y_exact,
           {i64: m}, {i64: n}, {i64: k}, {i32: 1}, {i32: 1}, {i32: 1}]

launches:
  quantize:
    when: q8_1
    source: activations/ready.cu
    entry: quantize_activations
    grid: ceil_div(x_rows * ceil_div(k, 64), 16)
    block: 256
    args: [x, x_ready, {u32: k}, {u32: x_rows}]
  round:
    when: rounded
    source: activations/round.cu
    entry: round_activations
    grid: m
    block: rounding_threads
    overlap_calls: overlaps
    args: [x, order, null, x_ready, x_scales, {u32: k}, {u32: 1}, {u32: 1}, {u32: scale_row_stride}, {u32: scale_line_stride}]
  permute:
    when: act_order and not rounded
    source: activations/ready.cu
    entry: permute_activations
    grid: [m, "ceil_div(k, 256)"]
    block: 256
    args: [x, order, null, x_ready, {u32: k}, {u32: 1}, {u32: 1}]
  mma:
    when: not wgmma
    entry: gemm
    grid: items
    block: 32 * warps
    cluster: cluster_blocks
    overlap: rounded and arch >= 90
    overlap_calls: overlaps
    shared: max(shared_bytes, spreading_bytes)
    args: [{buffer: operand}, codes, meta, row_scales, row_biases, levels, x_scales, y, partials, arrivals,
           {u32: m}, {u32: n}, {u32: k}, {u32: split}, {u32: inverse}, {u32: whole}, {u32: schedule == "cluster"}, {u32: overlaps}]
  wgmma:
    when: wgmma
    entry: gemm
    target_suffix: a
    # The block has one more warp for the producer, or a whole warpgroup if that must give registers away.
    grid: blocks
    block: 32 * warps + (128 if math_registers else 32)
    cluster: cluster_blocks
    overlap: rounded
    overlap_calls: overlaps
    shared: max(shared_bytes, spreading_bytes)
    args: [{tensor_map: {buffer: operand, type: u16, shape: [m, operand_row_bytes // 2], box: [x_box_rows, 64], swizzle: 128}},
           # Unused unless the store is staged, and then Y's rows are 16 bytes apart.
           {tensor_map: {buffer: '"y" if staged else operand', type: u16, shape: "[m, y_columns if staged else operand_row_bytes // 2]",
                         box: [tile_m, 64], swizzle: 128}},
           codes, meta, row_scales, row_biases, levels, x_scales, y, partials, arrivals,
           {u32: m}, {u32: n}, {u32: k}, {u32: split}, {u32: inverse}, {u32: whole}, {u32: schedule == "cluster"}, {u32: overlaps}]

# Both Y and each scaled weight are rounded to the activations' type, and bf16 has three bits fewer.
# FP8 tensor cores keep about 14 bits of a sum.
tolerance: 8e-3 if act == "bf16" or act_quant == "fp8" else 1e-3
independent_rows: true
# A launch takes about a quarter of a round to start and to end.
cost: rounds + 0.25
work: {flops: 2 * m * n * k, bytes: stored_bytes + m * (y_columns + k) * (4 if q8_1 else 2)}
cublas: {type: '"bf16" if act == "bf16" else "f16"', m: m, n: n, k: k, transpose_b: true}
