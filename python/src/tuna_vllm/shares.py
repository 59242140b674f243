"""Cuts a rank's share of k out of a quantised weight. No value changes."""

import dataclasses

from tuna_torch import Quantized
from tuna_torch.quantized import OF_ALL_ROWS, OWN_GROUPS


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
