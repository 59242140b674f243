"""What the codecs share: a weight seen as groups that each have a scale."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Tensors = Mapping[str, Tensor]
Spread = Callable[[Tensor], Tensor]
"""Repeats a number for each group, [..., groups], to one for each column, [..., k]."""

CLIPPINGS = (1.0, 0.95, 0.9, 0.85, 0.8)
"""The shares of a group's range that 4-bit formats try."""


@dataclass(frozen=True)
class Groups:
    """A weight to encode. `values` is float32 [n, groups, size], with zeros after column k."""

    values: Tensor
    k: int
    zeros: bool
    table: Sequence[float] | None
    largest_of_all: Tensor
    """Of the whole weight, of which these may be some rows."""

    def largest(self) -> Tensor:
        return self.values.abs().amax(-1, keepdim=True)

    def farthest(self) -> Tensor:
        """Returns each group's value of the largest size, with its sign."""
        return self.values.take_along_dim(self.values.abs().argmax(-1, keepdim=True), -1)

    def best_scales(
        self, widest: Tensor, rounded: Callable[[Tensor], Tensor], stored: Callable[[Tensor], Tensor] = Tensor.float
    ) -> Tensor:
        """Returns the scale with which each group is rounded least. A narrower one clips its largest values, and suits the rest.

        `rounded` gives the level for each value over its scale, and `stored` a scale as the format holds it.
        """
        tried = torch.stack([stored(widest * clipping).float() for clipping in CLIPPINGS])
        # Large weights matter most to a model. Without this weighting, clipping them undoes the gain.
        importance = self.values.abs().sqrt_()
        misses = (rounded(self.over(scales)).mul_(scales).sub_(self.values).mul_(importance) for scales in tried)
        errors = [torch.linalg.vector_norm(miss, dim=-1, keepdim=True) for miss in misses]
        return tried.take_along_dim(torch.stack(errors).argmin(0, keepdim=True), 0)[0]

    def over(self, scales: Tensor) -> Tensor:
        return self.values * inverse(scales)

    def as_rows(self, codes: Tensor) -> Tensor:
        return codes.flatten(1)[:, : self.k]


def inverse(scales: Tensor) -> Tensor:
    return (1 / scales).nan_to_num(posinf=0, neginf=0)


def nearest(values: Tensor, table: Sequence[float]) -> Tensor:
    """Returns the place in the table of the level that is nearest to each value."""
    levels, codes = _sorted_levels(tuple(table), values.device)
    return codes.to(torch.uint8)[_nearest_of(levels, values)]


def rounding_to(table: Sequence[float]) -> Callable[[Tensor], Tensor]:
    """Returns a function that gives the nearest level itself."""

    def rounded(values: Tensor) -> Tensor:
        levels, _ = _sorted_levels(tuple(table), values.device)
        return levels.index_select(0, _nearest_of(levels, values).flatten()).view_as(values)

    return rounded


@functools.lru_cache(maxsize=8)  # a copy to the card waits for all that is queued there
def _sorted_levels(table: tuple[float, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.tensor(table, dtype=torch.float32, device=device).sort(stable=True)


def _nearest_of(levels: Tensor, values: Tensor) -> Tensor:
    bounds = (levels[1:] + levels[:-1]) / 2
    if values.is_cuda:
        return torch.bucketize(values.contiguous(), bounds, out_int32=True)
    # A CPU mispredicts the branches of a binary search, but compares floats a vector at a time.
    passed = torch.zeros_like(values)
    is_above = torch.empty_like(values)
    for bound in bounds:
        passed += torch.gt(values, bound, out=is_above)
    return passed.int()


def as_half(scales: Tensor) -> Tensor:
    if not scales.half().isfinite().all():
        raise ValueError("the weight is too large for a format with float16 scales")
    return scales.half()
