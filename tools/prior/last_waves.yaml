# Sizes drawn at random from the range of real models' layers.
kernel: gemm
defaults: {format: int4, group: 128, act: bf16}
shapes:
  - {m: 256, n: 5120, k: 3072}
  - {m: 320, n: 3072, k: 5632}
  - {m: 384, n: 11264, k: 4096, gate: silu}
  - {m: 384, n: 4096, k: 9728}
  - {m: 512, n: 2560, k: 6144}
  - {m: 512, n: 2048, k: 2560}
  - {m: 640, n: 17408, k: 2560, gate: silu}
  - {m: 768, n: 2560, k: 18944}
  - {m: 1280, n: 9216, k: 4096}
  - {m: 2304, n: 3072, k: 7168}
  - {m: 256, n: 4608, k: 8448}
  - {m: 320, n: 7168, k: 2560}
  - {m: 384, n: 2560, k: 4096}
  - {m: 384, n: 13312, k: 2560, gate: silu}
  - {m: 512, n: 3072, k: 12800}
  - {m: 512, n: 2048, k: 4096}
  - {m: 640, n: 7680, k: 7168}
  - {m: 768, n: 25600, k: 5632, gate: silu}
  - {m: 1280, n: 3584, k: 18176}
  - {m: 2304, n: 7680, k: 2048}
