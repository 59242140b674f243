"""Quantises by rounding, with no calibration."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .codecs.groups import Groups
from .formats import FORMATS, K_MULTIPLE, format_named
from .quantized import Quantized, stack
from .slicing import join_rows

# A weight is rounded some rows at a time, since each step makes a float32 copy. A CPU wants those in its cache,
# and a GPU wants few launches.
_CPU_CHUNK = 1 << 18
_GPU_CHUNKS = 8


def quantize(
    weight: Tensor, format: str, *, group: int = 0, zeros: bool = False, table: Sequence[float] | None = None
) -> Quantized:
    """Quantises weight[n, k] or weight[experts, n, k]. The options are a shapes file's."""
    if weight.dim() == 3:
        return stack([quantize(expert, format, group=group, zeros=zeros, table=table) for expert in weight])
    rounded = outline_rounded(weight, format, group=group, zeros=zeros, table=table)
    weight = weight.detach()
    span = rounded.group or rounded.k
    largest = torch.stack(weight.aminmax()).abs().max().float()
    parts = []
    for rows in weight.split(_rows_at_a_time(weight)):
        values = torch.nn.functional.pad(rows.float(), (0, -rounded.k % span)).reshape(len(rows), -1, span)
        tensors = rounded.format.encode(Groups(values, rounded.k, zeros, table, largest))
        parts.append(Quantized(len(rows), rounded.k, rounded.attributes, tensors))
    return join_rows(parts)


def _rows_at_a_time(weight: Tensor) -> int:
    """Eight rows' zero points share a word."""
    count = max(weight.numel() // _GPU_CHUNKS, _CPU_CHUNK) if weight.is_cuda else _CPU_CHUNK
    return 8 * math.ceil(count / weight.shape[1] / 8)


def outline_rounded(weight: Tensor, format: str, **options: Any) -> Quantized:
    """Checks what `quantize` is given, and returns the outline of its result. The weight may be on the meta device."""
    attributes = attributes_for(format, **options)
    if not weight.is_floating_point():
        raise TypeError(f"the weight is {weight.dtype}: to load one that is already quantised, use a from_ function")
    if weight.dim() != 2 or weight.numel() == 0 or weight.shape[1] % K_MULTIPLE:
        raise ValueError(f"the weight has shape {list(weight.shape)}, and must have [n, k] with k a multiple of {K_MULTIPLE}")
    if not weight.is_meta and not torch.stack(weight.detach().aminmax()).isfinite().all():
        raise ValueError("the weight has infinities or NaNs")
    # Two weights will hardly have the same global scale, and NaN equals nothing.
    unknown = {"global_scale": torch.full((1,), torch.nan)} if FORMATS[attributes["format"]].has_global_scale else {}
    return Quantized(weight.shape[0], weight.shape[1], attributes, unknown)


def attributes_for(format: str, group: int = 0, zeros: bool = False, table: Sequence[float] | None = None) -> dict[str, Any]:
    """Checks a format's options, and returns them as a kernel's attributes."""
    name = format.lower()
    described = format_named(name)
    group = 0 if group == described.own_group else group
    if group and group not in described.groups:
        raise ValueError(
            "group is 32, 64 or 128 for fp4, nf4, table4, int4 and int8, and 128 for fp8; other formats have their own"
        )
    if zeros and not described.takes_zeros:
        raise ValueError("zeros is for int4 and int8")
    if described.takes_table != (table is not None) or (table is not None and len(table) != 16):
        raise ValueError("table4, and no other format, takes a table of 16 numbers")
    options = {"group": group, "zeros": zeros, "table": None if table is None else [float(level) for level in table]}
    return {"format": name, **{option: value for option, value in options.items() if value}}
