"""The module that stands in for nn.Linear."""

import warnings

import torch
from torch import Tensor, nn

from tuna_bundle import NotInBundleError

from .ops import Weight, matmul

_warned: set[str] = set()


class UntunedWarning(UserWarning):
    """A layer runs with another shape's config or a default one: correctly, but maybe slowly."""


class SixteenBitWarning(UserWarning):
    """Some of a model's large weights were not replaced, and take their full memory and time."""


def for_product(x: Tensor, weight: Weight) -> Tensor:
    """Under autocast, x may have any type."""
    return (x.to(weight.dtype) if torch.is_autocast_enabled(x.device.type) else x).contiguous()


def require_tuned(weight: Weight, strict: bool) -> Weight:
    if not weight.tuned:
        message = f"the bundle was not tuned on this GPU for {weight.description}"
        if strict:
            raise NotInBundleError(message)
        if message not in _warned:
            _warned.add(message)
            warnings.warn(f"{message}, so it may run slowly", UntunedWarning, stacklevel=3)
    return weight


class Linear(nn.Module):
    """Replaces nn.Linear for inference. A weight whose shape was not tuned warns once, or raises if `strict`."""

    def __init__(self, weight: Weight, bias: Tensor | None = None, *, strict: bool = False) -> None:
        super().__init__()
        if bias is not None and bias.shape != (weight.n,):
            raise ValueError(f"bias has shape {list(bias.shape)}, and must have [{weight.n}]")
        if bias is not None and (weight.has_bias or weight.has_gate):
            raise ValueError("this weight's kernel adds a bias or applies a gate: give the bias to `pack`, and not to Linear")
        self.weight = require_tuned(weight, strict)
        self.in_features = weight.k
        self.out_features = weight.columns
        self.bias = None if bias is None else nn.Parameter(bias.detach().to(weight.device), requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        device_type = "cuda" if x.is_cuda else "cpu"  # x.device.type is slow
        if torch.is_autocast_enabled(device_type):
            return self._product(x.to(self.weight.dtype)).to(torch.get_autocast_dtype(device_type))
        return self._product(x)

    def _product(self, x: Tensor) -> Tensor:
        y = matmul(x.contiguous(), self._modules["weight"])  # self.weight goes through __getattr__
        bias = self.bias
        return y if bias is None else y.add_(bias)
