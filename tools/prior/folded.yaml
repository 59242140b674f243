# Sizes drawn at random from the range of real models' layers.
kernel: gemm
defaults: {format: int4, group: 128, act: bf16, act_quant: fp8, fold_scales: true}
shapes:
  - {m: 192, n: 2560, k: 2560}
  - {m: 384, n: 7680, k: 3584}
  - {m: 1280, n: 50176, k: 6144, gate: silu}
  - {m: 3072, n: 3072, k: 15104}
  - {m: 256, n: 9728, k: 7168}
  - {m: 640, n: 5120, k: 2560}
  - {m: 2048, n: 15360, k: 3072, gate: silu}
  - {m: 160, n: 4096, k: 12288}
  - {m: 320, n: 9216, k: 2560}
  - {m: 1024, n: 2048, k: 3584}
  - {m: 2304, n: 38912, k: 5632, gate: silu}
  - {m: 224, n: 6144, k: 23552}
