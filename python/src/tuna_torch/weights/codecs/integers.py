"""int4, in GPTQ's layout, and int8."""

import torch
from torch import Tensor

from ..bits import join_nibbles, split_nibbles
from .groups import Groups, Spread, Tensors, as_half, inverse


def decode_int4(stored: Tensors, spread: Spread) -> Tensor:
    n = stored["weight"].shape[-1]
    zeros = spread((split_nibbles(stored["zero_points"])[..., :n].mT + 1) & 15) if "zero_points" in stored else 8
    return (split_nibbles(stored["weight"].mT) - zeros) * spread(stored["scales"].mT.float())


def encode_int4(groups: Groups) -> Tensors:
    low = groups.values.amin(-1, keepdim=True).clamp(max=0) if groups.zeros else -groups.largest()
    high = groups.values.amax(-1, keepdim=True).clamp(min=0) if groups.zeros else -low
    scales = as_half((high - low) / 15)
    zero = (-low * inverse(scales.float())).round().clamp(0, 15) if groups.zeros else torch.full_like(low, 8)
    codes = groups.as_rows((groups.over(scales.float()).round() + zero).clamp(0, 15))
    stored = {"weight": join_nibbles(codes, torch.int32).T, "scales": scales.flatten(1).T}
    if groups.zeros:
        stored["zero_points"] = join_nibbles((zero.flatten(1).T - 1) % 16, torch.int32)
    return stored


def decode_int8(stored: Tensors, spread: Spread) -> Tensor:
    zeros = spread(stored["zero_points"]) if "zero_points" in stored else 0
    return (stored["weight"].float() - zeros) * spread(stored["scales"])


def encode_int8(groups: Groups) -> Tensors:
    low = groups.values.amin(-1, keepdim=True).clamp(max=0)
    high = groups.values.amax(-1, keepdim=True).clamp(min=0)
    scales = (high - low) / 255 if groups.zeros else groups.largest() / 127
    zero = (-low * inverse(scales)).round() - 128 if groups.zeros else torch.zeros_like(low)
    codes = groups.as_rows((groups.over(scales).round() + zero).clamp(-128, 127))
    stored = {"weight": codes.to(torch.int8), "scales": scales.flatten(1)}
    if groups.zeros:
        stored["zero_points"] = zero.flatten(1).to(torch.int8)
    return stored
