"""Cuts a rank's share out of a quantised weight, and fuses shares. No value changes."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from tuna_torch import Quantized
from tuna_torch.quantized import OF_ALL_ROWS, OWN_GROUPS, join_nibbles, join_rows, split_nibbles


def take_rows(weight: Quantized, rows: Tensor) -> Quantized:
    axis = 1 if weight.attributes["format"] == "int4" else 0
    tensors = dict(weight.tensors)
    for name in tensors.keys() - OF_ALL_ROWS:
        if name == "zero_points":
            tensors[name] = join_nibbles(split_nibbles(tensors[name])[:, rows], torch.int32)
        else:
            tensors[name] = tensors[name].index_select(axis, rows.to(tensors[name].device))
    return dataclasses.replace(weight, n=len(rows), tensors=tensors)


def take_columns(weight: Quantized, first: int, count: int) -> Quantized:
    if count == weight.k:
        return weight
    format_ = weight.attributes["format"]
    group = OWN_GROUPS.get(format_) or weight.attributes.get("group")
    if "g_idx" in weight.tensors:
        raise ValueError("act-order weights cannot be split along k: use one rank, or a checkpoint without desc_act")
    if count % max(group or 0, 32):
        raise ValueError(f"each rank would hold k = {count}, which is not a multiple of {max(group or 0, 32)}: use fewer ranks")
    axis = 0 if format_ == "int4" else 1
    tensors = dict(weight.tensors)
    for name in tensors.keys() - OF_ALL_ROWS:
        if name == "weight":
            size = tensors[name].shape[axis]
            tensors[name] = tensors[name].narrow(axis, first * size // weight.k, count * size // weight.k)
        elif group:  # a scale for the whole row serves any part of it
            tensors[name] = tensors[name].narrow(axis, first // group, count // group)
    return dataclasses.replace(weight, k=count, tensors=tensors)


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
