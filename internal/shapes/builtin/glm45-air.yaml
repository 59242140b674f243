# One dense block, then 45 with a shared expert and 128 routed ones.
name: glm-4.5-air
kernel: gemm
defaults: {format: fp4, m: [1, 16, 32, 64, 128, 256, 2048], count: 45}
shapes:
  - {name: qkv, n: 14336, k: 4096, count: 46}
  - {name: attn_out, n: 4096, k: 12288, count: 46}
  - {name: mlp_in, n: 21888, k: 4096, count: 1}
  - {name: mlp_out, n: 4096, k: 10944, count: 1}
  - {name: shared_in, n: 2816, k: 4096}
  - {name: shared_out, n: 4096, k: 1408}
  - {name: experts_in, kernel: moe, n: 2816, k: 4096, experts: 128, top_k: 8, mode: up}
  - {name: experts_out, kernel: moe, n: 4096, k: 1408, experts: 128, top_k: 8, mode: down}
