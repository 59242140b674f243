"""Replaces the linear layers of a model that is already loaded."""

import fnmatch
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from tuna_bundle import Bundle

from ..runtime.kernel import locate
from ..runtime.layers import Linear, SixteenBitWarning
from ..runtime.ops import ACTS
from ..runtime.packer import Packer, Unpacked
from ..weights.quantized import Quantized
from ..weights.rounding import quantize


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
        if act is None or (act == "q8_1" and not weight.format.takes_q8_1):
            raise TypeError(f"{name} is {layer.weight.dtype}: cast the model to float16 or bfloat16 first")
        packed = Packer(bundle, target, layer.weight.dtype).pack(Unpacked(weight, layer.bias))
        made[layer] = Linear(packed.weight, packed.bias, strict=strict)
    for name, layer in layers.items():
        model.set_submodule(name, made[layer])
    if hasattr(model, "save_pretrained"):
        from .saving import forbid_saving  # which imports transformers

        forbid_saving(model)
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
