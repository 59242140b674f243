"""What vLLM's experts compute between their two products."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def _gated(activation: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    def apply(inner: Tensor) -> Tensor:
        gate, up = inner.chunk(2, dim=-1)
        return activation(gate).mul_(up)

    return apply


def _gelu_tanh(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def _gpt_oss(inner: Tensor) -> Tensor:
    """Its gate and up columns alternate."""
    gate = inner[..., 0::2].clamp(max=7)
    up = inner[..., 1::2].clamp(-7, 7)
    return (up + 1) * gate * torch.sigmoid(1.702 * gate)


# By the values of vLLM's MoEActivation.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": _gated(functional.silu),
    "gelu": _gated(functional.gelu),
    "gelu_tanh": _gated(_gelu_tanh),
    "swigluoai": _gpt_oss,
    "silu_no_mul": functional.silu,
    "gelu_no_mul": functional.gelu,
    "gelu_tanh_no_mul": _gelu_tanh,
    "relu2_no_mul": lambda x: functional.relu(x).square_(),
}
