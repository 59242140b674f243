"""Liger's norm, gate, rotation and loss, forward and backward. They are bound by memory, and so leave little to gain."""

import torch
from liger_kernel.transformers import functional as liger
from steps import DEVICE, ON_A_CARD, Step, main, noise


def training(tokens: int, heads: int, width: int, gate_width: int, words: int) -> Step:
    leaves = {
        "hidden": noise(tokens, heads * width),
        "norm": noise(heads * width),
        "gate": noise(tokens, gate_width),
        "up": noise(tokens, gate_width),
        "query": noise(1, tokens, heads, width),
        "key": noise(1, tokens, heads, width),
        "logits": noise(tokens, words),
    }
    angles = noise(1, tokens, width)
    labels = torch.randint(words, (tokens,), device=DEVICE)

    def step() -> list[torch.Tensor]:
        own = {name: leaf.clone().requires_grad_() for name, leaf in leaves.items()}  # Liger writes over its inputs
        outputs = [
            liger.liger_rms_norm(own["hidden"], own["norm"], 1e-6),
            liger.liger_swiglu(own["gate"], own["up"]),
            *liger.liger_rope(own["query"].transpose(1, 2), own["key"].transpose(1, 2), angles.cos(), angles.sin()),
            liger.liger_cross_entropy(own["logits"], labels),
        ]
        gradients = [output.detach().clone() for output in outputs]
        return [*outputs, *torch.autograd.grad(outputs, list(own.values()), gradients)]

    return step


main({"step": training(4096, 32, 128, 14336, 32000) if ON_A_CARD else training(4, 2, 16, 64, 100)})
