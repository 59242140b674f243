"""Tells how many weights share a scale, and cuts groups that are wider than any kernel's into narrower ones."""

import math

import torch
from torch import Tensor

from ..weights.formats import GROUPS


def group_of(size: int, count: int, stated: int | None) -> int:
    """Returns how many weights share a scale, or 0 for all. Only the last group may be short: 576 in five is 128 each."""
    if stated and stated > 0 and math.ceil(size / stated) == count and (count > 1 or stated in GROUPS):
        return stated
    if count == 1:
        return 0
    for group in 2 ** math.ceil(math.log2(size / count)), size // count:
        if math.ceil(size / group) == count and (group.bit_count() == 1 or group * count == size):
            return group
    raise ValueError(f"tuna cannot tell how {count} scales cover {size} weights")


def narrowed(group: int) -> int:
    """Returns the widest of the kernels' groups that divides this one, or this one if none does."""
    return max((narrow for narrow in GROUPS if group and group % narrow == 0), default=group)


def for_narrow_groups(per_group: Tensor, axis: int, group: int, k: int) -> Tensor:
    """Repeats each scale or zero point for the narrow groups that its own is cut into."""
    narrow = narrowed(group)
    if narrow == group:
        return per_group
    return per_group.repeat_interleave(group // narrow, axis).narrow(axis, 0, math.ceil(k / narrow))


def in_narrow_groups(g_idx: Tensor | None, group: int) -> Tensor | None:
    """Deals each group's columns out among its narrow ones."""
    if g_idx is None or narrowed(group) == group:
        return g_idx
    columns = torch.arange(len(g_idx), device=g_idx.device)
    ordered, places = g_idx.sort(stable=True)
    if not torch.equal(ordered.long(), columns // group):
        raise ValueError(f"g_idx must give each group {group} columns")
    return torch.empty_like(g_idx).scatter_(0, places, (columns // narrowed(group)).to(g_idx.dtype))
