"""The gates between an MLP's two products, and how to tell which one a model has: by running it on a few numbers."""

import copy
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


def gelu_tanh(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def _swiglu_oai(gate: Tensor, up: Tensor) -> Tensor:
    gate = gate.clamp(max=7)
    return (up.clamp(-7, 7) + 1) * gate * torch.sigmoid(1.702 * gate)


_IN_KERNELS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "silu": lambda gate, up: functional.silu(gate) * up,
    "gelu_tanh": lambda gate, up: gelu_tanh(gate) * up,
    "swiglu_oai": _swiglu_oai,
}


class Gate(NamedTuple):
    """`name` is a value of the kernels' `gate`. With `alternates`, gate and up columns take turns; else gate comes first."""

    name: str
    alternates: bool = False

    def apply(self, both: Tensor) -> Tensor:
        gate, up = (both[..., 0::2], both[..., 1::2]) if self.alternates else both.chunk(2, -1)
        return _IN_KERNELS[self.name](gate, up)


def gated(activation: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Returns the gate that has any activation, with the gate's columns before the up projection's."""

    def apply(both: Tensor) -> Tensor:
        gate, up = both.chunk(2, -1)
        return activation(gate) * up

    return apply


def gate_of(function: Callable[[Tensor], Tensor]) -> Gate | None:
    """Identifies a function from gate and up columns to half as many."""
    # The sizes reach the end of float16, so that any clamp shows.
    sizes = torch.logspace(-3, 16, 64, base=2, dtype=torch.float64, device="cpu")
    values = torch.cat([sizes, -sizes])
    gate, up = torch.meshgrid(values, values, indexing="ij")
    for alternates in False, True:
        joined = torch.stack([gate, up], -1).flatten(-2) if alternates else torch.cat([gate, up], -1)
        for name, formula in _IN_KERNELS.items():
            if _gives(function, joined, formula(gate, up)):
                return Gate(name, alternates)
    return None


def _gives(function: Callable[[Tensor], Tensor], given: Tensor, wanted: Tensor) -> bool:
    try:
        result = function(given.clone())
        return result.shape == wanted.shape and torch.allclose(result.double(), wanted, rtol=1e-6, atol=1e-6)
    except Exception:  # a model's code may raise anything, as when it needs weights that are not loaded
        return False


def gate_of_experts(experts: Any) -> Gate | None:
    """For experts that follow transformers' common interface."""
    return gate_of(experts._apply_gate) if getattr(experts, "has_gate", False) else None


def inputs_of_mlp(mlp: nn.Module) -> list[str]:
    """Returns the names of the layers that make an MLP's gate and up, or none if the module is no such MLP."""
    layers = {name for name, child in mlp.named_children() if type(child) is nn.Linear}
    choices = (["gate_proj", "up_proj"], ["gate_up_proj"])
    return next((names for names in choices if layers == {*names, "down_proj"}), [])


def gate_of_mlp(mlp: nn.Module) -> Gate | None:
    """Returns the gate of a module that computes down_proj(gate(gate_proj(x), up_proj(x))), and nothing else."""
    if not inputs_of_mlp(mlp) or len(inspect.signature(mlp.forward).parameters) != 1:
        return None
    # The layers pass numbers on, each times a factor of its own. What is done outside them then shows.
    layers: dict[str, Any] = {
        "gate_proj": lambda x: 2 * x.chunk(2, -1)[0],
        "up_proj": lambda x: 2 * x.chunk(2, -1)[1],
        "gate_up_proj": lambda x: 2 * x,
        "down_proj": lambda x: 4 * x,
    }
    stand_in = copy.copy(mlp)
    stand_in._modules = {**mlp._modules, **layers}
    return gate_of(lambda x: stand_in.forward(x / 2) / 4)
