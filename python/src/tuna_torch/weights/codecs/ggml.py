"""ggml's Q4_0 and Q8_0: blocks of a float16 scale and 32 codes. They round just as ggml does."""

import torch
from torch import Tensor

from .groups import Groups, Spread, Tensors, as_half

Q4_0_BYTES = 18
Q8_0_BYTES = 34


def _split_blocks(stored: Tensors, block_bytes: int) -> tuple[Tensor, Tensor]:
    blocks = stored["weight"].unflatten(-1, (-1, block_bytes))
    return blocks[..., :2].contiguous().view(torch.float16).float(), blocks[..., 2:]


def _join_blocks(scales: Tensor, data: Tensor) -> Tensors:
    scale_bytes = as_half(scales).flatten().view(torch.uint8).view(*scales.shape[:2], 2)
    return {"weight": torch.cat([scale_bytes, data], -1).flatten(1)}


def decode_q4_0(stored: Tensors, spread: Spread) -> Tensor:
    scales, data = _split_blocks(stored, Q4_0_BYTES)
    return ((torch.cat([data & 15, data >> 4], -1).int() - 8) * scales).flatten(-2)


def encode_q4_0(groups: Groups) -> Tensors:
    scales = groups.farthest() / -8
    codes = (groups.over(scales) + 8.5).clamp(max=15).to(torch.uint8)
    return _join_blocks(scales, codes[..., :16] | codes[..., 16:] << 4)


def decode_q8_0(stored: Tensors, spread: Spread) -> Tensor:
    scales, data = _split_blocks(stored, Q8_0_BYTES)
    return (data.view(torch.int8) * scales).flatten(-2)


def encode_q8_0(groups: Groups) -> Tensors:
    scales = groups.largest() / 127
    scaled = groups.over(scales).double()
    return _join_blocks(scales, (scaled + scaled.sign() / 2).to(torch.int8).view(torch.uint8))
