"""What a rank's experts compute, once their weights are packed."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from tuna_torch import Weight, moe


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


@dataclass(frozen=True)
class Stack:
    """One product of every expert. `bias` is [experts, n], and `factors` are `fuse`'s, as [experts, parts]."""

    weight: Weight
    bias: Tensor | None = None
    factors: Tensor | None = None


class Routed(nn.Module):
    """`local_ids` gives each of the model's experts its place on this rank, or -1. It is None if the rank has them all."""

    def __init__(self, up: Stack, down: Stack, activation: str, local_ids: Tensor | None) -> None:
        super().__init__()
        self.up = up.weight
        self.down = down.weight
        self._activation = ACTIVATIONS[activation]
        # An id of -1 is another rank's expert, or padding. Each table gets a last row for it.
        self.register_buffer("local_ids", _with_last_row(local_ids, -1))
        self.register_buffer("up_factors", _with_last_row(up.factors, 0))
        self.register_buffer("up_bias", _with_last_row(up.bias, 0))
        self.register_buffer("down_bias", _with_last_row(down.bias, 0))

    def forward(self, x: Tensor, ids: Tensor, gates: Tensor) -> Tensor:
        if self.local_ids is not None:
            ids, gates = self._on_this_rank(ids, gates)
        ids = ids.int().contiguous()
        gates = gates.float().contiguous()
        inner = moe(x.contiguous(), self.up, ids)
        if self.up_factors is not None:
            factors = self.up_factors[ids]
            inner.unflatten(-1, (factors.shape[-1], -1)).mul_(factors.unsqueeze(-1))
        if self.up_bias is not None:
            inner += self.up_bias[ids]
        y = moe(self._activation(inner).contiguous(), self.down, ids, gates)
        if self.down_bias is not None:
            y += (gates.unsqueeze(-1) * self.down_bias[ids]).sum(1)
        return y

    def _on_this_rank(self, ids: Tensor, gates: Tensor) -> tuple[Tensor, Tensor]:
        ids = self.local_ids[ids]
        experts = self.up.shape[0]
        if ids.shape[1] <= experts:
            return ids, gates
        # The kernel takes no more choices than it has experts. The surplus are all -1.
        ids, places = ids.topk(experts, dim=1)
        return ids, gates.gather(1, places)


def _with_last_row(table: Tensor | None, value: int) -> Tensor | None:
    return None if table is None else torch.cat([table, torch.full_like(table[:1], value)])
