name: qwen3-30b-a3b
kernel: gemm
defaults: {format: int4, group: 128, act: bf16, m: [1, 16, 32, 64, 128, 256, 2048], count: 48}
shapes:
  - {name: qkv, n: 5120, k: 2048}
  - {name: attn_out, n: 2048, k: 4096}
  - {name: experts_in, kernel: moe, n: 1536, k: 2048, experts: 128, top_k: 8, mode: up, gate: silu}
  - {name: experts_out, kernel: moe, n: 2048, k: 768, experts: 128, top_k: 8, mode: down}
