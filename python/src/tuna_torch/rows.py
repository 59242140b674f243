"""Picks and joins the rows of quantised weights. No value changes."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from .quantized import OF_ALL_ROWS, Quantized, join_nibbles, split_nibbles


def _axis_of_rows(weight: Quantized) -> int:
    return -1 if weight.attributes["format"] == "int4" else -2


def _has_zero_nibbles(weight: Quantized) -> bool:
    return weight.attributes["format"] == "int4" and "zero_points" in weight.tensors


def take_rows(weight: Quantized, rows: Tensor) -> Quantized:
    """Takes them from a weight, or from each of a stack of experts."""
    tensors = dict(weight.tensors)
    for name in tensors.keys() - OF_ALL_ROWS:
        if name == "zero_points" and _has_zero_nibbles(weight):
            tensors[name] = join_nibbles(split_nibbles(tensors[name])[..., rows], torch.int32)
        else:
            tensors[name] = tensors[name].index_select(_axis_of_rows(weight), rows.to(tensors[name].device))
    return dataclasses.replace(weight, n=len(rows), tensors=tensors)


def gate_rows_first(n: int) -> Tensor:
    """Returns the order that the kernels take, of rows whose gate and up alternate."""
    return torch.arange(n, device="cpu").view(-1, 2).T.flatten()


def join_rows(parts: Sequence[Quantized]) -> Quantized:
    """Puts weights one below another, as a gate's and its up projection's are."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(q.attributes != first.attributes or (_has_zero_nibbles(q) and q.n % 8) for q in parts):
        raise ValueError("its parts have different formats, or zero points for a number of rows that 8 does not divide")
    tensors = {}
    for name, tensor in first.tensors.items():
        if name not in OF_ALL_ROWS:
            tensors[name] = torch.cat([q.tensors[name] for q in parts], _axis_of_rows(first))
        elif all(torch.equal(q.tensors[name], tensor) for q in parts):
            tensors[name] = tensor
        else:
            raise ValueError(f"its parts differ in their {name}, and one product can have only one")
    return Quantized(sum(q.n for q in parts), first.k, first.attributes, tensors)


def fuse(parts: Sequence[Quantized]) -> tuple[Quantized, Tensor]:
    """Puts parts one below another. It also returns the factor by which each part's products must be multiplied.

    Those are ones, unless NVFP4 parts have different global scales. One product has one, and folding the
    difference into 8-bit block scales would round them. The least is kept, so that no product overflows.
    """
    if "global_scale" not in parts[0].tensors:
        return join_rows(parts), torch.ones(len(parts), dtype=torch.float32)
    scales = torch.cat([part.tensors["global_scale"] for part in parts])
    if not scales.any():
        return join_rows(parts), torch.ones(len(parts), dtype=torch.float32)
    least = scales[scales > 0].min().view(1)  # a part that is all zeros has a scale of 0
    alike = [dataclasses.replace(part, tensors={**part.tensors, "global_scale": least}) for part in parts]
    return join_rows(alike), (scales / least).cpu()
