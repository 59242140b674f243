# What vllm-moe and sglang-moe share: the two products of one MoE layer on one rank, and the parameters of
# the Triton kernel that runs them. docs/engines.md describes both.
version: 1

dimensions:
  m: {max: 65536}
  n: {max: 131072, multiple_of: 8}  # one expert's intermediate size on this rank
  k: {max: 131072, multiple_of: 8}  # the hidden size
  experts: {max: 1024}              # on this rank
  top_k: {max: 32}
  ep: {default: 1, max: 1024}       # ranks that each hold as many experts

attributes:
  act: {values: [bf16, fp16], default: bf16}
  # int8 and int4 keep 16-bit activations. The formats with two words round them too.
  format: {values: [dense, fp8_tensor, fp8_channel, fp8_block, int8_channel, int8_block, int8, int4], default: dense}
  group: {values: [0, 32, 64, 128], default: 0, normalize: 0 if group == own_group else group}
  zeros: {values: [false, true], default: false}
  gated: {values: [true, false], default: true}
  # How many of the experts, and of top_k, take every token.
  shared: {values: [0, 1, 2], default: 0}
  routing: {values: [uniform, skewed], default: uniform}

requires:
  top_k is at most experts times ep: top_k <= experts * ep
  shared is less than top_k, and needs ep 1: shared == 0 or shared < top_k and ep == 1
  group is for int4, int8 and the block formats: group == 0 or weights_only or blocks
  zeros is for int4, and for int8 with a group: not zeros or grouped
  the group divides n and k: not grouped or n % scale_k == 0 and k % scale_k == 0
  the Triton kernel needs sm_70 or later: arch >= 70
  bf16 and int8 products need sm_80 or later: arch >= 80 or act == "fp16" and act_bytes == 2
  fp8 needs sm_89 or later: not fp8 or arch >= 89

# The engines' own names, since a config goes into their files as it is.
parameters:
  BLOCK_SIZE_M:
    values: [16, 32, 64, 128, 256]
    default: 16 if load <= 10 else 32 if load <= 22 else 64 if load <= 48 or blocks or weights_only else 128
  BLOCK_SIZE_N:
    values: [32, 64, 128, 256]
    default: 64 if BLOCK_SIZE_M == 16 or weights_only else 256 if load > 128 and BLOCK_SIZE_M == 128 and roomy else 128
  BLOCK_SIZE_K:
    values: [32, 64, 128, 256]
    default: min(scale_k, 64) if grouped else scale_k if blocks else 64 if BLOCK_SIZE_M > 64 and act_bytes == 2 else 128
  GROUP_SIZE_M: {values: [1, 8, 16, 32, 64], default: 16 if load >= BLOCK_SIZE_M else 1}
  num_warps: {values: [4, 8], default: 8 if BLOCK_SIZE_M * BLOCK_SIZE_N >= 128 * 128 else 4}
  num_stages: {values: [2, 3, 4, 5], default: 4 if roomy else 2}

let:
  # The format.
  fp8: format in ["fp8_tensor", "fp8_channel", "fp8_block"]
  blocks: format in ["fp8_block", "int8_block"]
  weights_only: format in ["int8", "int4"]
  own_group: 128 if blocks or format == "int4" else 0
  scale_k: group or own_group
  grouped: weights_only and scale_k > 0
  act_bytes: 2 if format == "dense" or weights_only else 1
  weight_bits: 16 if format == "dense" else 4 if format == "int4" else 8

  # The tokens that an average expert gets.
  load: ceil_div(m * top_k, experts * ep)

  # Triton keeps num_stages tiles of each operand in shared memory for Hopper's wgmma, which takes 64 rows,
  # and one fewer for mma. Scales and the epilogue can only add to that.
  tiles_kept: num_stages if arch == 90 and format == "dense" and BLOCK_SIZE_M >= 64 else num_stages - 1
  tile_bytes: BLOCK_SIZE_K * (BLOCK_SIZE_M * act_bytes + BLOCK_SIZE_N * weight_bits // 8)
  roomy: max_shared > 200000

  # A thread has 255 registers. Sums that spill make the slowest kernels, and the slowest to compile.
  sums_per_thread: BLOCK_SIZE_M * BLOCK_SIZE_N // (32 * num_warps)

constraints:
  # The kernel loads one scale for each step along k. vLLM shortens a longer step, and SGLang computes a wrong answer.
  a step along k stays inside one block of scales: not blocks or BLOCK_SIZE_K <= scale_k
  # The kernel for groups loads weights with no mask, so a last partial step reads past their end.
  whole steps cover n and k: not grouped or n % BLOCK_SIZE_K == 0 and k % BLOCK_SIZE_K == 0

prune:
  the tiles fit in shared memory: arch < 80 or tiles_kept * tile_bytes <= max_shared
  the sums fit in registers: 4 <= sums_per_thread <= 128
  the token tile is not mostly padding: BLOCK_SIZE_M <= max(16, 4 * (load if routing == "uniform" else m))
  large batches take large tiles: min(load, 128) <= 2 * min(BLOCK_SIZE_M, BLOCK_SIZE_N)
  only experts with several tiles gain by grouping: GROUP_SIZE_M == 1 or load >= BLOCK_SIZE_M or routing == "skewed"
  only scales call for short steps: BLOCK_SIZE_K >= 64 or grouped or scale_k == 32

cold: [up_weights, down_weights]
writes: [up_output, down_output]

# Hopper adds FP8 products with about 14 bits, and only block scales move the sum to 32 bits on the way.
tolerance: 2e-2 if fp8 and not blocks else 8e-3 if act == "bf16" or fp8 else 2e-3

work: {flops: 2 * m * top_k * n * k * (3 if gated else 2) // ep, bytes_in: bytes_read}
