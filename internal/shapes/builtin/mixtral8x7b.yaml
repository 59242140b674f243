# All eight experts side by side in one dense layer. mixtral8x7b-moe.yaml routes tokens instead.
name: dense-stand-in-for-mixtral-8x7b
kernel: gemm
defaults: {format: fp4, m: [1, 16, 32, 64, 128, 256, 2048], count: 32}
shapes:
  - {name: qkv, n: 6144, k: 4096}
  - {name: attn_out, n: 4096, k: 4096}
  - {name: mlp_in, n: 229376, k: 4096}
  - {name: mlp_out, n: 32768, k: 14336}
