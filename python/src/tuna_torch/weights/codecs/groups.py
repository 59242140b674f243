"""What the codecs share: a weight seen as groups that each have a scale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Tensors = Mapping[str, Tensor]
Spread = Callable[[Tensor], Tensor]
"""Repeats a number for each group, [..., groups], to one for each column, [..., k]."""


@dataclass(frozen=True)
class Groups:
    """A weight to encode. `values` is float32 [n, groups, size], with zeros after column k."""

    values: Tensor
    k: int
    zeros: bool
    table: Sequence[float] | None

    def largest(self) -> Tensor:
        return self.values.abs().amax(-1, keepdim=True)

    def over(self, scales: Tensor) -> Tensor:
        return self.values * inverse(scales)

    def as_rows(self, codes: Tensor) -> Tensor:
        return codes.flatten(1)[:, : self.k]


def inverse(scales: Tensor) -> Tensor:
    return (1 / scales).nan_to_num(posinf=0, neginf=0)


def nearest(values: Tensor, table: Sequence[float]) -> Tensor:
    """Returns the place in the table of the level that is nearest to each value."""
    levels, codes = torch.tensor(table, dtype=torch.float32, device=values.device).sort(stable=True)
    return codes.to(torch.uint8)[torch.bucketize(values.contiguous(), (levels[1:] + levels[:-1]) / 2, out_int32=True)]


def as_half(scales: Tensor) -> Tensor:
    if not scales.half().isfinite().all():
        raise ValueError("the weight is too large for a format with float16 scales")
    return scales.half()
