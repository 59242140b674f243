"""Small integers that share a word."""

import torch
from torch import Tensor


def split_fields(words: Tensor, bits: int) -> Tensor:
    """Lists the unsigned fields along the last dimension, each word's lowest first."""
    return torch.stack([words >> shift & (2**bits - 1) for shift in range(0, 8 * words.element_size(), bits)], -1).flatten(-2)


def split_nibbles(words: Tensor) -> Tensor:
    return split_fields(words, 4)


def join_nibbles(codes: Tensor, dtype: torch.dtype) -> Tensor:
    """Undoes split_nibbles, filling the last word with zeros."""
    codes = torch.nn.functional.pad(codes.to(torch.uint8), (0, -codes.shape[-1] % (2 * dtype.itemsize)))
    return (codes[..., 0::2] | codes[..., 1::2] << 4).flatten().view(dtype).view(*codes.shape[:-1], -1)


def swap_nibbles(pairs: Tensor) -> Tensor:
    return pairs << 4 | pairs >> 4
