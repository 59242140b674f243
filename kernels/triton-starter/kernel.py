"""What tuna calls. `problem` holds the manifest's dimensions and attributes, and `config` its parameters."""

from typing import Any

import torch
from matmul import matmul


def setup(problem: dict[str, Any], device: str) -> dict[str, torch.Tensor]:
    """Makes the call's tensors, once for each problem."""
    dtype = getattr(torch, problem["dtype"])
    return {
        "a": torch.randn(problem["m"], problem["k"], dtype=dtype, device=device),
        "b": torch.randn(problem["k"], problem["n"], dtype=dtype, device=device),
    }


def call(inputs: dict[str, torch.Tensor], config: dict[str, Any]) -> torch.Tensor:
    """One timed call."""
    return matmul(inputs["a"], inputs["b"], config)


def reference(inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    """Every config must agree with this. Leave it out to compare with the default config."""
    return inputs["a"].float() @ inputs["b"].float()
