name: q4_0
defaults: {m: 16, n: 4096, k: 4096}
shapes:
  - {name: naive, kernel: naive.yaml}
  - {name: tiled, kernel: tiled.yaml}
  - {name: vector, kernel: vector.yaml}
  - {name: built-in, kernel: gemm, format: q4_0}
