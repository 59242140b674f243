"""E2M1 codes with three kinds of scale, and E4M3 codes."""

import torch
from torch import Tensor

from ..bits import join_nibbles, split_nibbles
from .groups import Groups, Spread, Tensors, inverse, nearest, rounding_to

E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0)
LARGEST_E2M1 = 6
LARGEST_E4M3 = 448


def _levels(pairs: Tensor) -> Tensor:
    return torch.tensor(E2M1, dtype=torch.float32, device=pairs.device)[split_nibbles(pairs).int()]


def _pairs(groups: Groups, scales: Tensor) -> Tensor:
    return join_nibbles(groups.as_rows(nearest(groups.over(scales), E2M1)), torch.uint8)


def decode_fp4(stored: Tensors, spread: Spread) -> Tensor:
    return _levels(stored["weight"]) * spread(stored["scales"])


def encode_fp4(groups: Groups) -> Tensors:
    scales = groups.best_scales(groups.largest() / LARGEST_E2M1, rounding_to(E2M1))
    return {"weight": _pairs(groups, scales), "scales": scales.flatten(1)}


def decode_mxfp4(stored: Tensors, spread: Spread) -> Tensor:
    return _levels(stored["weight"]) * spread(torch.exp2(stored["scales"].float() - 127))


def encode_mxfp4(groups: Groups) -> Tensors:
    exponents = (groups.largest().log2().floor() - 2).clamp(-127, 127)
    return {"weight": _pairs(groups, exponents.exp2()), "scales": (exponents + 127).to(torch.uint8).flatten(1)}


def decode_nvfp4(stored: Tensors, spread: Spread) -> Tensor:
    overall = stored["global_scale"].view(*stored["weight"].shape[:-2], 1, 1)
    return _levels(stored["weight"]) * spread(stored["scales"].view(torch.float8_e4m3fn).float() * overall)


def encode_nvfp4(groups: Groups) -> Tensors:
    overall = groups.largest_of_all / LARGEST_E2M1 / LARGEST_E4M3

    def in_e4m3(scales: Tensor) -> Tensor:
        return (scales * inverse(overall)).clamp(max=LARGEST_E4M3).to(torch.float8_e4m3fn)

    widest = groups.largest() / LARGEST_E2M1
    relative = in_e4m3(groups.best_scales(widest, rounding_to(E2M1), lambda scales: in_e4m3(scales).float() * overall))
    pairs = _pairs(groups, relative.float() * overall)
    return {"weight": pairs, "scales": relative.view(torch.uint8).flatten(1), "global_scale": overall.view(1)}


def decode_fp8(stored: Tensors, spread: Spread) -> Tensor:
    return stored["weight"].float() * spread(stored["scales"])


def encode_fp8(groups: Groups) -> Tensors:
    scales = groups.largest() / LARGEST_E4M3
    return {"weight": groups.as_rows(groups.over(scales)).to(torch.float8_e4m3fn), "scales": scales.flatten(1)}
