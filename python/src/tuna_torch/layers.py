"""Modules that stand in for a model's own."""

import fnmatch
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tuna_bundle import Bundle, NotInBundleError

from .kernel import locate
from .ops import Weight, matmul, moe, pack
from .quantized import Quantized
from .rounding import quantize

_ACTS = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "q8_1"}
_warned: set[str] = set()


class UntunedWarning(UserWarning):
    """A layer runs with another shape's config or a default one: correctly, but maybe slowly."""


def _require_tuned(weight: Weight, strict: bool) -> Weight:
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
        self.weight = _require_tuned(weight, strict)
        self.in_features, self.out_features = weight.k, weight.n
        self.bias = None if bias is None else nn.Parameter(bias.detach().to(weight.packed()[0].device), requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        y = matmul(x.contiguous(), self.weight)
        return y if self.bias is None else y.add_(self.bias)


class Experts(nn.Module):
    """The gated feed-forward experts of an MoE block, called as those of `transformers` are.

    `gate_up` is packed with mode "up", and has each expert's gate rows before its up rows. `down` is
    packed with mode "down".
    """

    def __init__(
        self, gate_up: Weight, down: Weight, activation: Callable[[Tensor], Tensor] = nn.functional.silu, *, strict: bool = False
    ) -> None:
        super().__init__()
        if (gate_up.mode, down.mode) != ("up", "down") or gate_up.n != 2 * down.k:
            raise ValueError(f"gate_up needs mode up, down needs mode down and half as many features: got {gate_up} and {down}")
        self.gate_up, self.down, self.activation = _require_tuned(gate_up, strict), _require_tuned(down, strict), activation

    def forward(self, x: Tensor, ids: Tensor, gates: Tensor) -> Tensor:
        ids = ids.int().contiguous()
        gate, up = moe(x.contiguous(), self.gate_up, ids).chunk(2, dim=-1)
        return moe(self.activation(gate) * up, self.down, ids, gates.float().contiguous())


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
        act = _ACTS.get(layer.weight.dtype)
        if act is None or (act == "q8_1" and weight.attributes["format"] not in ("q4_0", "q8_0")):
            raise TypeError(f"{name} is {layer.weight.dtype}: cast the model to float16 or bfloat16 first")
        made[layer] = Linear(pack(bundle, weight, target, act=act), layer.bias, strict=strict)
    for name, layer in layers.items():
        model.set_submodule(name, made[layer])
    return list(layers)
