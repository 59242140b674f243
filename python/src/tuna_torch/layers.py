"""Modules that stand in for a model's own."""

import fnmatch
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tuna_bundle import Bundle, NotInBundleError

from .kernel import locate
from .ops import ACTS, Weight, matmul, moe
from .packer import Packer, Unpacked
from .quantized import Quantized
from .rounding import quantize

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


class Experts(nn.Module):
    """The gated feed-forward experts of an MoE block, called as those of `transformers` are.

    `gate_up` is packed with mode "up", and has each expert's gate rows before its up rows. `down` is
    packed with mode "down". If `gate_up` is packed with a `gate`, that takes the place of `activation`.
    """

    def __init__(
        self, gate_up: Weight, down: Weight, activation: Callable[[Tensor], Tensor] = nn.functional.silu, *, strict: bool = False
    ) -> None:
        super().__init__()
        if (gate_up.mode, down.mode) != ("up", "down") or gate_up.n != 2 * down.k:
            raise ValueError(f"gate_up needs mode up, down needs mode down and half as many features: got {gate_up} and {down}")
        self.gate_up = require_tuned(gate_up, strict)
        self.down = require_tuned(down, strict)
        self.activation = activation

    def forward(self, x: Tensor, ids: Tensor, gates: Tensor) -> Tensor:
        ids = ids.int().contiguous()
        inner = moe(for_product(x, self.gate_up), self.gate_up, ids)
        if not self.gate_up.has_gate:
            gate, up = inner.chunk(2, dim=-1)
            inner = self.activation(gate) * up
        return moe(for_product(inner, self.down), self.down, ids, gates.float().contiguous()).to(x.dtype)


def swap_linears(
    model: nn.Module,
    bundle: Bundle,
    source: str | Callable[[str, nn.Linear], Quantized],
    *,
    skip: Sequence[str] = ("lm_head",),
    strict: bool = False,
    device: torch.device | str | None = None,
    **options: Any,
) -> list[str]:
    """Replaces a model's nn.Linear layers, and returns their names. On an error it replaces none.

    `source` is a format to quantise to, with `quantize`'s options, or a function of a layer's name and
    the layer. `skip` has patterns for the ends of names. Each layer's dtype decides `act`.
    """
    layers = {
        name: layer
        for name, layer in model.named_modules(remove_duplicate=False)
        if name and type(layer) is nn.Linear and not any(fnmatch.fnmatchcase(f".{name}", f"*.{pattern}") for pattern in skip)
    }
    made: dict[nn.Linear, Linear] = {}
    for name, layer in layers.items():
        if layer in made:
            continue
        target = locate(device or layer.weight.device)
        weight = quantize(layer.weight.to(target), source, **options) if isinstance(source, str) else source(name, layer)
        if (weight.n, weight.k) != layer.weight.shape:
            raise ValueError(f"{name} has shape {list(layer.weight.shape)}, and its new weight has {[weight.n, weight.k]}")
        act = ACTS.get(layer.weight.dtype)
        if act is None or (act == "q8_1" and weight.attributes["format"] not in ("q4_0", "q8_0")):
            raise TypeError(f"{name} is {layer.weight.dtype}: cast the model to float16 or bfloat16 first")
        packed = Packer(bundle, target, layer.weight.dtype).pack(Unpacked(weight, layer.bias))
        made[layer] = Linear(packed.weight, packed.bias, strict=strict)
    for name, layer in layers.items():
        model.set_submodule(name, made[layer])
    _warn_of_experts(model)
    return list(layers)


def _warn_of_experts(model: nn.Module) -> None:
    stacks = {name: p.numel() for name, p in model.named_parameters() if p.dim() == 3 and "expert" in name.lower()}
    if stacks:
        message = (
            f"swap_linears leaves experts as they are: {sum(stacks.values()):,} weights, such as {min(stacks)}. "
            "from_pretrained quantises those too"
        )
        warnings.warn(message, SixteenBitWarning, stacklevel=3)
