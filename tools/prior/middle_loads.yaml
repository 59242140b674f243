# Sizes drawn at random from the range of real models' layers.
kernel: moe
defaults: {format: int4, group: 128, act: bf16}
shapes:
  - {m: 512, n: 3072, k: 1536, experts: 256, top_k: 8, mode: down}
  - {m: 512, n: 1536, k: 3328, experts: 128, top_k: 4, mode: up, gate: silu}
  - {m: 320, n: 5120, k: 1536, experts: 96, top_k: 6, mode: down}
  - {m: 160, n: 3584, k: 3072, experts: 32, top_k: 4, mode: up, gate: silu}
  - {m: 480, n: 3584, k: 640, experts: 160, top_k: 8, mode: down}
  - {m: 480, n: 1280, k: 3328, experts: 160, top_k: 8, mode: up, gate: silu}
  - {m: 560, n: 2560, k: 1024, experts: 160, top_k: 8, mode: down}
  - {m: 448, n: 1280, k: 2304, experts: 96, top_k: 6, mode: up, gate: silu}
  - {m: 1024, n: 2816, k: 512, experts: 256, top_k: 8, mode: down}
  - {m: 1024, n: 1280, k: 3840, experts: 256, top_k: 8, mode: up, gate: silu}
  - {m: 320, n: 2560, k: 1280, experts: 32, top_k: 4, mode: down}
  - {m: 160, n: 3840, k: 4352, experts: 8, top_k: 2, mode: up, gate: silu}
  - {m: 1536, n: 4608, k: 768, experts: 256, top_k: 8, mode: down}
  - {m: 960, n: 1280, k: 3840, experts: 160, top_k: 8, mode: up, gate: silu}
