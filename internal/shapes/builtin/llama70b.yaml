name: llama-70b
kernel: gemm
defaults: {format: fp4, m: [1, 16, 32, 64, 128, 256, 2048], count: 80}
shapes:
  - {name: qkv, n: 10240, k: 8192}
  - {name: attn_out, n: 8192, k: 8192}
  - {name: mlp_in, n: 57344, k: 8192}
  - {name: mlp_out, n: 8192, k: 28672}
