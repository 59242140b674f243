"""A block's routed experts, for from_pretrained and for the vLLM plugin."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from .layers import for_product
from .ops import moe
from .packer import Packed, Unpacked
from .quantized import Quantized, stack
from .rows import fuse


def stack_parts(experts: Iterable[Sequence[Quantized]]) -> Unpacked:
    """Takes the parts of one product of each expert, such as its gate and its up projection."""
    weights, factors = zip(*map(fuse, experts), strict=True)
    table = torch.stack(factors)
    layer = Unpacked(stack(weights))
    return layer if (table == 1).all() else dataclasses.replace(layer, factors=table.to(weights[0].tensors["weight"].device))


class Routed(nn.Module):
    """`activation` goes between the two products, unless the first has a gate in its kernel.

    `local_ids` gives each of the model's experts its place on this rank, or -1. It is None if the rank has them all.
    """

    def __init__(self, up: Packed, down: Packed, activation: Callable[[Tensor], Tensor], local_ids: Tensor | None = None) -> None:
        super().__init__()
        self.up = up.weight
        self.down = down.weight
        self._activation = activation
        # An id of -1 is another rank's expert, or padding. Each table gets a last row for it.
        self.register_buffer("local_ids", _with_last_row(local_ids, -1))
        self.register_buffer("up_factors", _with_last_row(up.factors, 0))
        self.register_buffer("up_bias", _with_last_row(up.bias, 0))
        self.register_buffer("down_bias", _with_last_row(down.bias, 0))

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        ids, gates = (top_k_index, top_k_weights) if self.local_ids is None else self._on_this_rank(top_k_index, top_k_weights)
        ids = ids.int().contiguous()
        gates = gates.float().contiguous()
        inner = moe(for_product(hidden_states, self.up), self.up, ids)
        if self.up_factors is not None:
            factors = self.up_factors[ids]
            inner.unflatten(-1, (factors.shape[-1], -1)).mul_(factors.unsqueeze(-1))
        if self.up_bias is not None:
            inner += self.up_bias[ids]
        if not self.up.has_gate:
            inner = for_product(self._activation(inner), self.down)
        y = moe(inner, self.down, ids, gates)
        if self.down_bias is not None:
            y += (gates.unsqueeze(-1) * self.down_bias[ids]).sum(1)
        return y.to(hidden_states.dtype)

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
