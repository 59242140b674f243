# What the map has for every card, besides the built-in dense models in fp4.
name: formats
kernel: gemm
x-kinds:
  - &int4 {format: int4, group: 128, act: bf16, m: [1, 16, 2048]}
  - &int4_by_fp8_in_bf16 {format: int4, group: 128, act: bf16, act_quant: fp8, m: 2048}
  - &fp8 {format: fp8, m: 16}
  - &by_fp8 {format: [fp4, mxfp4, fp8], act_quant: fp8, m: [256, 2048]}
  - &groups_by_fp8 {format: [int4, fp8], group: 128, act_quant: fp8, m: [256, 2048]}
  - &int4_by_int8 {format: int4, act_quant: int8, m: [256, 2048]}
  - &mxfp4_experts {kernel: moe, format: mxfp4, act_quant: fp8, m: [256, 2048]}
shapes:
  # Llama-8B
  - {<<: *int4, name: qkv, n: 6144, k: 4096, count: 32}
  - {<<: *int4, name: attn_out, n: 4096, k: 4096, count: 32}
  - {<<: *int4, name: mlp_in, n: 28672, k: 4096, count: 32, gate: [none, silu]}
  - {<<: *int4, name: mlp_out, n: 4096, k: 14336, count: 32}
  - {<<: *int4_by_fp8_in_bf16, name: qkv, n: 6144, k: 4096, count: 32}
  - {<<: *int4_by_fp8_in_bf16, name: attn_out, n: 4096, k: 4096, count: 32}
  - {<<: *int4_by_fp8_in_bf16, name: mlp_in, n: 28672, k: 4096, count: 32, gate: silu}
  - {<<: *int4_by_fp8_in_bf16, name: mlp_out, n: 4096, k: 14336, count: 32}
  # Llama-70B
  - {<<: *fp8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *fp8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *fp8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *fp8, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *by_fp8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *by_fp8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *by_fp8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *by_fp8, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *groups_by_fp8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *groups_by_fp8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *groups_by_fp8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *groups_by_fp8, name: mlp_out, n: 8192, k: 28672, count: 80}
  - {<<: *int4_by_int8, name: qkv, n: 10240, k: 8192, count: 80}
  - {<<: *int4_by_int8, name: attn_out, n: 8192, k: 8192, count: 80}
  - {<<: *int4_by_int8, name: mlp_in, n: 57344, k: 8192, count: 80}
  - {<<: *int4_by_int8, name: mlp_out, n: 8192, k: 28672, count: 80}
  # Mixtral's experts
  - {<<: *mxfp4_experts, name: experts_in, n: 28672, k: 4096, experts: 8, top_k: 2, mode: up, count: 32}
  - {<<: *mxfp4_experts, name: experts_out, n: 4096, k: 14336, experts: 8, top_k: 2, mode: down, count: 32}
  # Qwen3-30B-A3B's experts
  - {<<: *mxfp4_experts, name: experts_in, n: 1536, k: 2048, experts: 128, top_k: 8, mode: up, count: 48}
  - {<<: *mxfp4_experts, name: experts_out, n: 2048, k: 768, experts: 128, top_k: 8, mode: down, count: 48}
