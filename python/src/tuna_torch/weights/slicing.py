"""Picks rows and columns of quantised weights, and joins rows. No value changes."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from .bits import join_nibbles, split_nibbles
from .blocks import BLOCK_ROWS, keeps_blocks
from .formats import K_MULTIPLE
from .quantized import OF_ALL_ROWS, Quantized


def _axis_of_rows(weight: Quantized) -> int:
    return -1 if weight.format.is_transposed else -2


def _has_zero_nibbles(weight: Quantized) -> bool:
    return weight.format.is_transposed and "zeros" in weight.attributes


def take_rows(weight: Quantized, rows: Tensor) -> Quantized:
    """Takes them from a weight, or from each of a stack of experts."""
    if torch.equal(rows, torch.arange(weight.n, device=rows.device)):
        return weight
    tensors = dict(weight.tensors)
    for name in tensors.keys() - OF_ALL_ROWS:
        if name == "zero_points" and _has_zero_nibbles(weight):
            tensors[name] = join_nibbles(split_nibbles(tensors[name])[..., rows], torch.int32)
        else:
            tensors[name] = tensors[name].index_select(_axis_of_rows(weight), rows.to(tensors[name].device))
    return dataclasses.replace(weight, n=len(rows), tensors=tensors, repeats_blocks=keeps_blocks(weight, rows))


def take_columns(weight: Quantized, first: int, count: int) -> Quantized:
    """Cuts out a rank's share of k."""
    if count == weight.k:
        return weight
    if "g_idx" in weight.tensors:
        raise ValueError("act-order weights cannot be split along k: use one rank, or a checkpoint without desc_act")
    step = max(weight.group, K_MULTIPLE)
    if count % step:
        raise ValueError(f"each rank would hold k = {count}, which is not a multiple of {step}: use fewer ranks")
    axis = 0 if weight.format.is_transposed else 1
    tensors = dict(weight.tensors)
    for name in tensors.keys() - OF_ALL_ROWS:
        if name == "weight":
            size = tensors[name].shape[axis]
            tensors[name] = tensors[name].narrow(axis, first * size // weight.k, count * size // weight.k)
        elif weight.group:  # a scale for the whole row serves any part of it
            tensors[name] = tensors[name].narrow(axis, first // weight.group, count // weight.group)
    return dataclasses.replace(weight, k=count, tensors=tensors)


def gate_rows_first(n: int) -> Tensor:
    """Returns the order that the kernels take, of rows whose gate and up alternate."""
    return torch.arange(n, device="cpu").view(-1, 2).T.flatten()


def join_rows(parts: Sequence[Quantized]) -> Quantized:
    """Puts weights one below another, as a gate's and its up projection's are."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(q.attributes != first.attributes for q in parts) or any(_has_zero_nibbles(q) and q.n % 8 for q in parts[:-1]):
        raise ValueError("its parts have different formats, or zero points for a number of rows that 8 does not divide")
    tensors = {}
    for name, tensor in first.tensors.items():
        if name not in OF_ALL_ROWS:
            tensors[name] = torch.cat([q.tensors[name] for q in parts], _axis_of_rows(first))
        elif all(torch.equal(q.tensors[name], tensor) for q in parts):
            tensors[name] = tensor
        else:
            raise ValueError(f"its parts differ in their {name}, and one product can have only one")
    repeats_blocks = all(q.repeats_blocks for q in parts) and not any(q.n % BLOCK_ROWS for q in parts[:-1])
    return Quantized(sum(q.n for q in parts), first.k, first.attributes, tensors, repeats_blocks=repeats_blocks)


def fuse(parts: Sequence[Quantized]) -> tuple[Quantized, Tensor]:
    """Puts parts one below another. It also returns the factor by which each part's products must be multiplied.

    Those are ones, unless NVFP4 parts have different global scales. One product has one, and folding the
    difference into 8-bit block scales would round them. The least is kept, so that no product overflows.
    """
    if len(parts) == 1 or not all(part.format.has_global_scale for part in parts):
        return join_rows(parts), torch.ones(len(parts), dtype=torch.float32)
    scales = torch.cat([part.tensors["global_scale"] for part in parts])
    positive = scales[scales > 0]  # a part that is all zeros has a scale of 0
    least = positive.min().view(1) if len(positive) else scales.new_ones(1)
    alike = [dataclasses.replace(part, tensors={**part.tensors, "global_scale": least}) for part in parts]
    return join_rows(alike), (scales / least).cpu()
