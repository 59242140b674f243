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
    if groups.zeros:
        low = groups.values.amin(-1, keepdim=True).clamp(max=0)
        widest = (groups.values.amax(-1, keepdim=True).clamp(min=0) - low) / 15
        zero = (-low * inverse(widest)).round().clamp(0, 15)
    else:
        widest = groups.farthest() / -8  # the codes reach -8 but only 7, so the scale takes the sign that uses all 16
        zero = torch.full_like(widest, 8)

    def rounded(values: Tensor) -> Tensor:
        return values.round_().clamp_(-zero, 15 - zero)

    scales = as_half(groups.best_scales(as_half(widest).float(), rounded, Tensor.half))
    codes = groups.as_rows(rounded(groups.over(scales.float())).add_(zero))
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
