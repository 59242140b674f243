"""Weights in their formats' stored layouts, which are what a bundle's packing kernels read."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .formats import FORMATS, Format

# The tensors that serve every row alike.
OF_ALL_ROWS = ("g_idx", "global_scale", "table_values")


@dataclass(frozen=True, eq=False)
class Quantized:
    """A weight[n, k], or a stack of `experts` of them. `attributes` and the names of `tensors` are the kernel's."""

    n: int
    k: int
    attributes: Mapping[str, Any]
    tensors: Mapping[str, Tensor]
    experts: int | None = None
    repeats_blocks: bool = False
    """Each 128 rows are known to have the same scales. See blocks.py."""

    @property
    def format(self) -> Format:
        return FORMATS[self.attributes["format"]]

    @property
    def group(self) -> int:
        """How many columns share a scale, or 0 for a whole row."""
        return self.format.own_group or self.attributes.get("group", 0)

    def dequantize(self) -> Tensor:
        """Returns the values that the weight stands for, as float32."""
        return self.format.decode(self.tensors, self._spread)

    def outline(self) -> "Quantized":
        """Drops the rows. What is left can be cut, joined and stacked as the weight can, at no cost."""
        return dataclasses.replace(self, tensors={name: t for name, t in self.tensors.items() if name in OF_ALL_ROWS})

    def _spread(self, per_group: Tensor) -> Tensor:
        if "g_idx" in self.tensors:
            return per_group.take_along_dim(self.tensors["g_idx"].long().unsqueeze(-2), -1)
        if "block_rows" in self.attributes:
            per_group = per_group.repeat_interleave(self.attributes["block_rows"], -2)[..., : self.n, :]
        return per_group.repeat_interleave(self.group or self.k, -1)[..., : self.k]


@dataclass(frozen=True)
class Values:
    """A weight[n, k] in none of the kernels' formats. `stored_as` is None if it was never quantised."""

    values: Tensor
    stored_as: str | None = None


def stack(experts: Sequence[Quantized]) -> Quantized:
    """Joins the weights of a layer's experts, for `moe`."""
    if len({(q.n, q.k, q.experts, repr(q.attributes)) for q in experts}) != 1 or experts[0].experts is not None:
        raise ValueError("stack takes one or more single weights, all of one shape and with the same attributes")
    first = experts[0]
    tensors = {}
    for name, tensor in first.tensors.items():
        parts = [q.tensors[name] for q in experts]
        tensors[name] = tensor if name == "table_values" else torch.cat(parts) if name == "global_scale" else torch.stack(parts)
    return Quantized(first.n, first.k, first.attributes, tensors, len(experts), all(q.repeats_blocks for q in experts))
