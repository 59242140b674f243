"""FP8 in blocks. Loaders repeat a block's scale for each of its rows, so that any row can be picked, and undo that to pack."""

import dataclasses

import torch
from torch import Tensor

from .quantized import Quantized

BLOCK_ROWS = 128


def keeps_blocks(weight: Quantized, rows: Tensor) -> bool:
    """Reports whether picking these rows leaves whole blocks. Part of a block never does, so that all ranks agree."""
    if not weight.repeats_blocks:
        return False
    if len(rows) % BLOCK_ROWS:
        return torch.equal(rows, torch.arange(weight.n, device=rows.device))
    blocks = (rows // BLOCK_ROWS).view(-1, BLOCK_ROWS)
    return bool((blocks == blocks[:, :1]).all())


def scales_repeat(weight: Quantized) -> bool:
    """Looks at the values, for a weight that no loader made."""
    if weight.attributes != {"format": "fp8", "group": 128} or "scales" not in weight.tensors:
        return False
    scales = weight.tensors["scales"]
    return torch.equal(scales, scales[..., torch.arange(weight.n, device=scales.device) // BLOCK_ROWS * BLOCK_ROWS, :])


def in_blocks(weight: Quantized) -> Quantized:
    """Keeps one row of scales for each block."""
    tensors = {name: tensor[..., ::BLOCK_ROWS, :] if name == "scales" else tensor for name, tensor in weight.tensors.items()}
    attributes = {**weight.attributes, "block_rows": BLOCK_ROWS}
    return dataclasses.replace(weight, attributes=attributes, tensors=tensors, repeats_blocks=False)
