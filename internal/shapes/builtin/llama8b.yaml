name: llama-8b
kernel: gemm
defaults: {format: int4, group: 128, act: bf16, m: [1, 16, 32, 64, 128, 256, 2048], count: 32}
shapes:
  - {name: qkv, n: 6144, k: 4096}
  - {name: attn_out, n: 4096, k: 4096}
  - {name: mlp_in, n: 28672, k: 4096}
  - {name: mlp_out, n: 4096, k: 14336}
