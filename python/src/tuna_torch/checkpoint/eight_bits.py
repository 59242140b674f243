"""Reads FP8 and int8 weights, whose scales checkpoints lay out in many ways. No value changes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..weights.blocks import BLOCK_ROWS
from ..weights.formats import FORMATS, GROUPS
from ..weights.quantized import Quantized, Values
from .groups import for_narrow_groups, group_of, in_narrow_groups, narrowed
from .layouts import in_order_of
from .scales import check_finite

_USUAL_BLOCK = (128, 128)


def read_fp8(codes: Tensor, scales: Tensor, block: Sequence[int] | None) -> Quantized | Values:
    """Takes codes[n, k], and a scale for the tensor, or for each row, group or block. `block` is the config's [rows, k]."""
    n, k = codes.shape
    scales = _as_matrix(scales)
    block_rows, block_k = block or _USUAL_BLOCK
    has_blocks = len(scales) != n and scales.numel() > 1
    if has_blocks:
        needed = [math.ceil(n / block_rows), math.ceil(k / block_k)]
        if list(scales.shape) != needed:
            raise ValueError(f"its scales have shape {list(scales.shape)}, and blocks of {block_rows} by {block_k} need {needed}")
        scales = scales.repeat_interleave(block_rows, 0)[:n]
    scales = _for_each_row(scales, n)
    group = group_of(k, scales.shape[1], block_k if block else None)
    scales, group = for_narrow_groups(scales, 1, group, k), narrowed(group)
    if codes.dtype != torch.float8_e4m3fn or group not in (0, *FORMATS["fp8"].groups):
        return Values(codes.float() * _for_each_column(scales, group, k), f"{codes.dtype} with a scale for each {group or k}")
    # The two NaNs are the largest bytes, signed and unsigned.
    if codes.view(torch.int8).max() == 127 or codes.view(torch.uint8).max() == 255:
        raise ValueError("its FP8 weights have NaNs")
    attributes = {"format": "fp8", **({"group": group} if group else {})}
    repeats_blocks = has_blocks and group > 0 and block_rows % BLOCK_ROWS == 0
    return Quantized(n, k, attributes, {"weight": codes, "scales": scales}, repeats_blocks=repeats_blocks)


def read_int8(
    codes: Tensor,
    zeros: Tensor | None,
    scales: Tensor,
    g_idx: Tensor | None,
    *,
    group_size: int | None = None,
    sym: bool | None = None,
    desc_act: bool | None = None,
) -> Quantized | Values:
    """Takes signed codes[n, k], with zeros laid out as the scales are. The options are as for `from_gptq`."""
    n, k = codes.shape
    scales = _for_each_row(_as_matrix(scales), n)
    zeros = torch.zeros_like(scales) if zeros is None else _for_each_row(_as_matrix(zeros.float()), n)
    if zeros.shape != scales.shape:
        raise ValueError(f"it has {zeros.shape[1]} zero points for each row, and {scales.shape[1]} scales")
    group = group_of(k, scales.shape[1], group_size)
    if group and group_size and 0 < group_size != group:
        raise ValueError(f"it has {scales.shape[1]} scales for each row of {k}, and group_size is {group_size}")
    zeros, scales = (for_narrow_groups(tensor, 1, group, k) for tensor in (zeros, scales))
    g_idx, group = in_narrow_groups(g_idx, group), narrowed(group)
    if group not in (0, *GROUPS):
        zeros, scales = (_for_each_column(t, group, k) if g_idx is None else t[:, g_idx.long()] for t in (zeros, scales))
        return Values((codes - zeros.to(codes.device)) * scales.to(codes.device), f"int8 in groups of {group}")
    if sym and zeros.any():
        raise ValueError("sym is true, but not every zero point is 128")
    attributes = {"format": "int8", **({"group": group} if group else {})}
    tensors = {"weight": codes.to(torch.int8), "scales": scales}
    if zeros.any() or sym is False:
        attributes["zeros"] = True
        tensors["zero_points"] = zeros.to(torch.int8)
    return in_order_of(Quantized(n, k, attributes, tensors), g_idx, desc_act)


def _as_matrix(scales: Tensor) -> Tensor:
    """Returns float32 scales[rows or blocks, groups]."""
    if scales.dtype == torch.uint8:  # powers of two
        scales = torch.exp2(scales.float() - 127)
    if scales.dim() == 4:  # ModelOpt's blocks
        scales = scales[:, 0, :, 0]
    scales = scales.float().reshape(len(scales) if scales.dim() else 1, -1)
    check_finite("its tensor of scales", scales)
    return scales


def _for_each_row(scales: Tensor, n: int) -> Tensor:
    if len(scales) not in (1, n):
        raise ValueError(f"it has scales for {len(scales)} of its {n} rows")
    return scales.expand(n, -1).contiguous()


def _for_each_column(scales: Tensor, group: int, k: int) -> Tensor:
    return scales.repeat_interleave(group or k, 1)[:, :k]
