# The problems that docs/benchmarks.md times, besides those of the built-in shapes files.
name: benchmarks
kernel: gemm
defaults: {act: bf16}
x-kinds:
  - &int4 {format: int4, group: 128, m: [1, 16, 32, 64, 128, 256, 512, 2048, 3000]}
  - &int4_folded {format: int4, group: 128, act_quant: fp8, fold_scales: true, m: 2048}
  - &fp8_blocks {format: fp8, group: 128, block_rows: 128, m: 16}
  - &fp8_blocks_by_fp8 {format: fp8, group: 128, block_rows: 128, act_quant: fp8, m: [256, 2048]}
  - &others {format: [fp8, mxfp4, nvfp4], m: 16}
  - &fp8_by_fp8 {format: fp8, act_quant: fp8, m: [256, 2048]}
  - &fp4_by_fp8 {format: [fp4, mxfp4], act_quant: fp8, m: 2048}
  - &int4_by_int8 {format: int4, act_quant: int8, m: 2048}
shapes:
  # Llama-8B
  - {<<: *int4, name: qkv, n: 6144, k: 4096, count: 32}
  - {<<: *int4, name: attn_out, n: 4096, k: 4096, count: 32}
  - {<<: *int4, name: mlp_in, n: 28672, k: 4096, count: 32}
  - {<<: *int4, name: mlp_out, n: 4096, k: 14336, count: 32}
  - {<<: *int4_folded, name: qkv, n: 6144, k: 4096, count: 32}
  - {<<: *int4_folded, name: attn_out, n: 4096, k: 4096, count: 32}
  - {<<: *int4_folded, name: mlp_in, n: 28672, k: 4096, count: 32}
  - {<<: *int4_folded, name: mlp_out, n: 4096, k: 14336, count: 32}
  - {<<: *fp8_blocks, name: qkv, n: 6144, k: 4096, count: 32}
  - {<<: *fp8_blocks, name: attn_out, n: 4096, k: 4096, count: 32}
  - {<<: *fp8_blocks, name: mlp_in, n: 28672, k: 4096, count: 32}
  - {<<: *fp8_blocks, name: mlp_out, n: 4096, k: 14336, count: 32}
  - {<<: *fp8_blocks_by_fp8, name: qkv, n: 6144, k: 4096, count: 32}
  - {<<: *fp8_blocks_by_fp8, name: attn_out, n: 4096, k: 4096, count: 32}
  - {<<: *fp8_blocks_by_fp8, name: mlp_in, n: 28672, k: 4096, count: 32}
  - {<<: *fp8_blocks_by_fp8, name: mlp_out, n: 4096, k: 14336, count: 32}
  # Llama-70B
  - {<<: *int4, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *int4, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *int4, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *int4, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *int4_folded, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *int4_folded, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *int4_folded, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *int4_folded, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *fp8_blocks, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *fp8_blocks, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *fp8_blocks, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *fp8_blocks, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *fp8_blocks_by_fp8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *fp8_blocks_by_fp8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *fp8_blocks_by_fp8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *fp8_blocks_by_fp8, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *others, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *others, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *others, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *others, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *fp8_by_fp8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *fp8_by_fp8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *fp8_by_fp8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *fp8_by_fp8, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *fp4_by_fp8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *fp4_by_fp8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *fp4_by_fp8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *fp4_by_fp8, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *int4_by_int8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *int4_by_int8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *int4_by_int8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *int4_by_int8, name: mlp_out, n: 8192, k: 28672, count: 80}
  # ggml's own benchmark
  - {name: ggml, format: [q4_0, q8_0], act: [fp16, q8_1], m: [1, 16], n: 8192, k: 28672}
  - {name: ggml, format: [q4_0, q8_0], act: fp16, m: [2, 4, 8, 32, 128], n: 8192, k: 28672}
  - {name: ggml, format: q4_0, act: fp16, m: 512, n: 8192, k: 28672}
