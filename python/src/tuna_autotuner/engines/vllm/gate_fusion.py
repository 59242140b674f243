"""Finds the MLPs whose gate can go into the product before it. vLLM has no hook for that, so each is tried on stand-ins."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from vllm.model_executor.layers.linear import LinearBase

from tuna_torch.runtime.gates import gate_of

from .linear import TunaLinearMethod


def offer_gates(model: nn.Module) -> None:
    """Call it before any layer is packed."""
    for mlp in model.modules():
        layer: Any = getattr(mlp, "gate_up_proj", None)
        method = getattr(layer, "quant_method", None)
        if isinstance(method, TunaLinearMethod) and layer.bias is None and not getattr(layer, "gather_output", False):
            _offer_gate(mlp, method)


def _offer_gate(mlp: Any, method: TunaLinearMethod) -> None:
    # vLLM's activations are the modules with a formula in plain PyTorch.
    for name, activation in mlp.named_modules():
        gate = gate_of(activation.forward_native) if hasattr(activation, "forward_native") else None
        if gate and _alone_reads_the_product(mlp, name):
            method.offer_gate(gate, functools.partial(mlp.set_submodule, name, nn.Identity()))


def _alone_reads_the_product(mlp: Any, activation: str) -> bool:
    """The product's stand-in is no tensor, so any other use of it raises."""
    product = object()
    x = torch.ones(1, 1, device="cpu")
    gated: list[object] = []

    def gate(given: object) -> Tensor:
        gated.append(given)
        return x

    stand_in = _with(mlp, activation, gate)
    for name, layer in mlp.named_children():
        if isinstance(layer, LinearBase):
            stand_in._modules[name] = _giving(product if layer is mlp.gate_up_proj else x, layer)
    try:
        mlp.forward.__func__(stand_in, x)  # which may be bound to the module, and not to its class
    except Exception:  # a model's code may raise anything
        return False
    return gated == [product]


def _with(module: Any, path: str, replacement: Any) -> Any:
    """Returns a copy of a module that has something else at a path."""
    name, _, rest = path.partition(".")
    twin = copy.copy(module)
    twin._modules = {**module._modules, name: _with(module._modules[name], rest, replacement) if rest else replacement}
    return twin


def _giving(result: object, layer: Any) -> Callable[[Tensor], object]:
    return lambda x: (result, None) if layer.return_bias else result
