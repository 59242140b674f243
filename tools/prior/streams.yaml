# Sizes drawn at random from the range of real models' layers.
kernel: gemm
defaults: {format: int4, group: 128, act: bf16}
shapes:
  - {m: 160, n: 7680, k: 4608, format: fp8}
  - {m: 320, n: 5632, k: 7680}
  - {m: 1024, n: 53248, k: 3584, gate: silu}
  - {m: 2304, n: 3072, k: 15360}
  - {m: 256, n: 3584, k: 2560}
  - {m: 768, n: 4608, k: 6656, format: fp8}
  - {m: 2048, n: 23552, k: 2560}
  - {m: 224, n: 3584, k: 27648}
  - {m: 640, n: 3584, k: 2560}
  - {m: 2048, n: 7680, k: 6144}
  - {m: 192, n: 33792, k: 3072, gate: silu, format: fp8}
  - {m: 384, n: 5632, k: 11520}
  - {m: 1536, n: 2048, k: 7680}
  - {m: 160, n: 4608, k: 2560}
  - {m: 320, n: 32768, k: 3072, gate: silu}
  - {m: 1024, n: 6656, k: 15872, format: fp8}
  - {m: 3072, n: 3072, k: 8192}
  - {m: 256, n: 3072, k: 2048}
  - {m: 768, n: 21504, k: 2560, gate: silu}
  - {m: 2048, n: 6144, k: 14592}
  - {m: 256, n: 3072, k: 6656, format: fp8}
  - {m: 640, n: 7168, k: 2560}
  - {m: 2048, n: 16384, k: 3072, gate: silu}
  - {m: 192, n: 3584, k: 18176}
  - {m: 512, n: 8192, k: 6656}
  - {m: 1536, n: 2560, k: 8192, format: fp8}
