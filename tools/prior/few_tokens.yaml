# Sizes drawn at random from the range of real models' layers.
kernel: moe
defaults: {format: int4, group: 128, act: bf16}
shapes:
  - {m: 1, n: 3328, k: 1152, experts: 160, top_k: 8, mode: down}
  - {m: 1, n: 2048, k: 3584, experts: 128, top_k: 4, mode: up, gate: silu}
  - {m: 1, n: 2816, k: 1792, experts: 32, top_k: 4, mode: down}
  - {m: 1, n: 2816, k: 3072, experts: 128, top_k: 8, mode: up, gate: silu}
  - {m: 2, n: 2560, k: 512, experts: 256, top_k: 8, mode: down, format: fp8, block_rows: 128}
  - {m: 2, n: 1280, k: 3072, experts: 48, top_k: 6, mode: up, gate: silu}
  - {m: 4, n: 4864, k: 512, experts: 128, top_k: 8, mode: down}
  - {m: 4, n: 8448, k: 3584, experts: 8, top_k: 2, mode: up, gate: silu}
  - {m: 8, n: 4864, k: 768, experts: 256, top_k: 8, mode: down}
  - {m: 8, n: 2304, k: 2560, experts: 256, top_k: 8, mode: up, gate: silu, format: fp8, block_rows: 128}
  - {m: 16, n: 2560, k: 1152, experts: 32, top_k: 4, mode: down}
  - {m: 16, n: 3328, k: 4096, experts: 160, top_k: 8, mode: up, gate: silu}
  - {m: 1, n: 3072, k: 896, experts: 160, top_k: 8, mode: down}
  - {m: 1, n: 3328, k: 4096, experts: 32, top_k: 4, mode: up, gate: silu}
  - {m: 1, n: 2304, k: 5760, experts: 8, top_k: 2, mode: down, format: fp8, block_rows: 128}
  - {m: 1, n: 2304, k: 3072, experts: 32, top_k: 4, mode: up, gate: silu}
  - {m: 2, n: 4864, k: 640, experts: 128, top_k: 4, mode: down}
  - {m: 2, n: 1280, k: 3328, experts: 48, top_k: 6, mode: up, gate: silu}
  - {m: 4, n: 3072, k: 640, experts: 256, top_k: 8, mode: down}
  - {m: 4, n: 2816, k: 4864, experts: 256, top_k: 8, mode: up, gate: silu, format: fp8, block_rows: 128}
  - {m: 8, n: 4608, k: 640, experts: 48, top_k: 6, mode: down}
  - {m: 8, n: 1536, k: 2560, experts: 256, top_k: 8, mode: up, gate: silu}
  - {m: 16, n: 4096, k: 1536, experts: 160, top_k: 8, mode: down}
  - {m: 16, n: 2048, k: 2816, experts: 96, top_k: 6, mode: up, gate: silu}
  - {m: 1, n: 3072, k: 1408, experts: 256, top_k: 8, mode: down, format: fp8, block_rows: 128}
  - {m: 1, n: 3584, k: 3584, experts: 128, top_k: 4, mode: up, gate: silu}
