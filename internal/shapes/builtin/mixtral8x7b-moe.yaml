name: mixtral-8x7b-moe
kernel: moe
defaults: {format: fp4, m: [1, 16, 32, 64, 128, 256, 2048], experts: 8, top_k: 2, count: 32}
shapes:
  - {name: qkv, kernel: gemm, n: 6144, k: 4096}
  - {name: attn_out, kernel: gemm, n: 4096, k: 4096}
  - {name: experts_in, n: 28672, k: 4096, mode: up}
  - {name: experts_out, n: 4096, k: 14336, mode: down}
