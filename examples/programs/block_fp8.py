"""vLLM's product of FP8 in blocks, at a shape for which vLLM ships no config file."""

import torch
from steps import HALF, ON_A_CARD, Step, main, noise
from vllm.model_executor.layers.quantization.utils.fp8_utils import w8a8_triton_block_scaled_mm

BLOCK = 128


def product(m: int, n: int, k: int) -> Step:
    x = noise(m, k).to(torch.float8_e4m3fn)
    weight = noise(n, k).to(torch.float8_e4m3fn)
    x_scales = noise(m, k // BLOCK, dtype=torch.float32).abs()
    weight_scales = noise(n // BLOCK, k // BLOCK, dtype=torch.float32).abs()
    return lambda: [w8a8_triton_block_scaled_mm(x, weight, x_scales, weight_scales, [BLOCK, BLOCK], HALF)]


main({f"m = {m}": product(m, 6144, 4096) for m in (16, 2048)} if ON_A_CARD else {"m = 16": product(16, BLOCK, BLOCK)})
