"""A block's routed experts."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from ..weights.quantized import Quantized, stack
from ..weights.slicing import fuse
from .gates import gated
from .layers import for_product, require_tuned
from .ops import Weight, moe
from .packer import Packed, Unpacked


def stack_parts(experts: Iterable[Sequence[Quantized]]) -> Unpacked:
    """Takes the parts of one product of each expert, such as its gate and its up projection."""
    weights, factors = zip(*map(fuse, experts), strict=True)
    table = torch.stack(factors)
    layer = Unpacked(stack(weights))
    return layer if (table == 1).all() else dataclasses.replace(layer, factors=table)


class Routed(nn.Module):
    """`activation` goes between the two products, unless the first has a gate in its kernel.

    `local_ids` gives each of the model's experts its place on this rank, or -1. It is None if the rank has them all.
    """

    _UP = "up"  # the first product's name in a state dict

    def __init__(self, up: Packed, down: Packed, activation: Callable[[Tensor], Tensor], local_ids: Tensor | None = None) -> None:
        super().__init__()
        self.add_module(self._UP, up.weight)
        self.down = down.weight
        self.activation = activation
        # An id of -1 is another rank's expert, or padding. Each table gets a last row for it.
        self.register_buffer("local_ids", _with_last_row(local_ids, -1))
        self.register_buffer("up_factors", _with_last_row(up.factors, 0))
        self.register_buffer("up_bias", _with_last_row(up.bias, 0))
        self.register_buffer("down_bias", _with_last_row(down.bias, 0))

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        ids, gates = self.on_this_rank(top_k_index, top_k_weights)
        inner = self.first_product(hidden_states, ids)
        if not self._modules[self._UP].has_gate:
            inner = self.activate(inner)
        return self.second_product(inner, ids, gates).to(hidden_states.dtype)

    def first_product(self, hidden_states: Tensor, ids: Tensor) -> Tensor:
        up = self._modules[self._UP]
        inner = moe(for_product(hidden_states, up), up, ids)
        if self.up_factors is not None:
            factors = self.up_factors[ids]
            inner.unflatten(-1, (factors.shape[-1], -1)).mul_(factors.unsqueeze(-1))
        if self.up_bias is not None:
            inner += self.up_bias[ids]
        return inner

    def second_product(self, inner: Tensor, ids: Tensor, gates: Tensor) -> Tensor:
        y = moe(for_product(inner, self.down), self.down, ids, gates)
        if self.down_bias is not None:
            y += (gates.unsqueeze(-1) * self.down_bias[ids]).sum(1)
        return y

    def activate(self, inner: Tensor) -> Tensor:
        return self.activation(inner)

    def on_this_rank(self, ids: Tensor, gates: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the router's choices as the products take them."""
        experts = self.down.shape[0]
        if self.local_ids is not None:
            ids = self.local_ids[ids]
            if ids.shape[1] > experts:
                # The kernel takes no more choices than it has experts. The surplus are all -1.
                ids, places = ids.topk(experts, dim=1)
                gates = gates.gather(1, places)
        return ids.int().contiguous(), gates.float().contiguous()


class Experts(Routed):
    """The gated feed-forward experts of an MoE block, called as those of `transformers` are.

    `gate_up` is packed with mode "up", and has each expert's gate rows before its up rows. `down` is
    packed with mode "down". If `gate_up` is packed with a `gate`, that takes the place of `activation`.
    """

    _UP = "gate_up"

    def __init__(
        self, gate_up: Weight, down: Weight, activation: Callable[[Tensor], Tensor] = nn.functional.silu, *, strict: bool = False
    ) -> None:
        if (gate_up.mode, down.mode) != ("up", "down") or gate_up.n != 2 * down.k:
            raise ValueError(f"gate_up needs mode up, down needs mode down and half as many features: got {gate_up} and {down}")
        super().__init__(Packed(require_tuned(gate_up, strict)), Packed(require_tuned(down, strict)), activation)

    def activate(self, inner: Tensor) -> Tensor:
        return gated(self.activation)(inner)


def _with_last_row(table: Tensor | None, value: int) -> Tensor | None:
    return None if table is None else torch.cat([table, torch.full_like(table[:1], value)])
