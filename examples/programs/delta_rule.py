"""FLA's gated delta rule, forward and backward. Triton autotunes it at the first shape, and keeps those picks for the second."""

import torch
from fla.ops.gated_delta_rule import chunk_gated_delta_rule
from steps import ON_A_CARD, Step, main, noise
from torch.nn import functional


def training(batch: int, length: int, key_heads: int, value_heads: int, width: int) -> Step:
    query = functional.normalize(noise(batch, length, key_heads, width), dim=-1)
    key = functional.normalize(noise(batch, length, key_heads, width), dim=-1)
    value = noise(batch, length, value_heads, width)
    decay = functional.logsigmoid(noise(batch, length, value_heads, dtype=torch.float32) + 3)
    rate = noise(batch, length, value_heads).sigmoid()
    inputs = [tensor.requires_grad_() for tensor in (query, key, value, decay, rate)]
    gradient = noise(*value.shape)

    def step() -> list[torch.Tensor]:
        out, _ = chunk_gated_delta_rule(*inputs)
        return [out, *torch.autograd.grad(out, inputs, gradient)]

    return step


if ON_A_CARD:
    main({f"{batch} by {length}": training(batch, length, 16, 32, 128) for batch, length in ((1, 8192), (4, 2048))})
else:
    main({"1 by 128": training(1, 128, 1, 2, 32)})
