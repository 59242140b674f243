"""Codes that stand for any 16 numbers, laid out as bitsandbytes has them."""

import torch
from torch import Tensor

from ..bits import join_nibbles, split_nibbles, swap_nibbles
from .groups import Groups, Spread, Tensors, inverse, nearest, rounding_to

NF4 = (
    *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453),
    *(-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0),
    *(0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224),
    *(0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0),
)


def decode(stored: Tensors, spread: Spread) -> Tensor:
    return stored["table_values"][split_nibbles(swap_nibbles(stored["weight"])).int()] * spread(stored["scales"])


def encode(groups: Groups) -> Tensors:
    table = NF4 if groups.table is None else groups.table
    levels = torch.tensor(table, dtype=torch.float32, device=groups.values.device)
    scales = groups.best_scales(groups.largest() * inverse(levels.abs().max()), rounding_to(table))
    pairs = join_nibbles(groups.as_rows(nearest(groups.over(scales), table)), torch.uint8)
    return {"weight": swap_nibbles(pairs), "scales": scales.flatten(1), "table_values": levels}
