"""Quantises by rounding to the nearest value, with no calibration."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .quantized import E2M1, GROUPS, NF4, OWN_GROUPS, Quantized, join_nibbles, stack

FORMATS = ("fp4", "nf4", "table4", "mxfp4", "nvfp4", "int4", "int8", "q4_0", "q8_0", "fp8")


def quantize(
    weight: Tensor, format: str, *, group: int = 0, zeros: bool = False, table: Sequence[float] | None = None
) -> Quantized:
    """Quantises weight[n, k] or weight[experts, n, k]. The options are a shapes file's."""
    if weight.dim() == 3:
        return stack([quantize(expert, format, group=group, zeros=zeros, table=table) for expert in weight])
    format = format.lower()
    group = 0 if group == OWN_GROUPS.get(format) else group
    _check(weight, format, group, zeros, table)
    n, k = weight.shape
    span = OWN_GROUPS.get(format) or group or k
    groups = torch.nn.functional.pad(weight.detach().float(), (0, -k % span)).reshape(n, -1, span)
    if format == "int4":
        tensors = _int4(groups, k, zeros)
    elif format in ("q4_0", "q8_0"):
        tensors = {"weight": _ggml(groups, format)}
    elif format == "int8":
        tensors = _int8(groups, k, zeros)
    elif format == "fp8":
        scales = _largest(groups) / 448
        codes = (groups * _inverse(scales)).flatten(1)[:, :k].to(torch.float8_e4m3fn)
        tensors = {"weight": codes, "scales": scales.flatten(1)}
    elif format in ("nf4", "table4"):
        tensors = _table(groups, k, NF4 if table is None else table)
    else:
        tensors = _e2m1(groups, k, format)
    options: dict[str, Any] = {"group": group, "zeros": zeros, "table": None if table is None else [float(v) for v in table]}
    return Quantized(n, k, {"format": format, **{name: value for name, value in options.items() if value}}, tensors)


def _check(weight: Tensor, format: str, group: int, zeros: bool, table: Sequence[float] | None) -> None:
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: expected one of {', '.join(FORMATS)}")
    if not weight.is_floating_point():
        raise TypeError(f"the weight is {weight.dtype}: to load one that is already quantised, use a from_ function")
    if weight.dim() != 2 or weight.numel() == 0 or weight.shape[1] % 32:
        raise ValueError(f"the weight has shape {list(weight.shape)}, and must have [n, k] with k a multiple of 32")
    if group and (group not in GROUPS or format in OWN_GROUPS or (format == "fp8" and group != 128)):
        raise ValueError(
            "group is 32, 64 or 128 for fp4, nf4, table4, int4 and int8, and 128 for fp8; other formats have their own"
        )
    if zeros and format not in ("int4", "int8"):
        raise ValueError("zeros is for int4 and int8")
    if (format == "table4") != (table is not None) or (table is not None and len(table) != 16):
        raise ValueError("table4, and no other format, takes a table of 16 numbers")
    if not weight.isfinite().all():
        raise ValueError("the weight has infinities or NaNs")


def _largest(groups: Tensor) -> Tensor:
    return groups.abs().amax(-1, keepdim=True)


def _inverse(scales: Tensor) -> Tensor:
    return (1 / scales).nan_to_num(posinf=0, neginf=0)


def _nearest(values: Tensor, table: Sequence[float]) -> Tensor:
    levels, codes = torch.tensor(table, dtype=torch.float32, device=values.device).sort(stable=True)
    return codes.to(torch.uint8)[torch.bucketize(values.contiguous(), (levels[1:] + levels[:-1]) / 2, out_int32=True)]


def _table(groups: Tensor, k: int, table: Sequence[float]) -> dict[str, Tensor]:
    values = torch.tensor(table, dtype=torch.float32, device=groups.device)
    scales = _largest(groups) * _inverse(values.abs().max())
    pairs = join_nibbles(_nearest(groups * _inverse(scales), table).flatten(1)[:, :k], torch.uint8)
    return {"weight": pairs << 4 | pairs >> 4, "scales": scales.flatten(1), "table_values": values}


def _e2m1(groups: Tensor, k: int, format: str) -> dict[str, Tensor]:
    scales = _largest(groups) / 6
    tensors = {"scales": scales.flatten(1)}
    if format == "mxfp4":
        exponents = (_largest(groups).log2().floor() - 2).clamp(-127, 127)
        scales = exponents.exp2()
        tensors = {"scales": (exponents + 127).to(torch.uint8).flatten(1)}
    elif format == "nvfp4":
        overall = scales.max() / 448
        relative = (scales * _inverse(overall)).clamp(max=448).to(torch.float8_e4m3fn)
        scales = relative.float() * overall
        tensors = {"scales": relative.view(torch.uint8).flatten(1), "global_scale": overall.view(1)}
    return {"weight": join_nibbles(_nearest(groups * _inverse(scales), E2M1).flatten(1)[:, :k], torch.uint8), **tensors}


def _int4(groups: Tensor, k: int, zeros: bool) -> dict[str, Tensor]:
    low = groups.amin(-1, keepdim=True).clamp(max=0) if zeros else -_largest(groups)
    high = groups.amax(-1, keepdim=True).clamp(min=0) if zeros else -low
    scales = _as_half((high - low) / 15)
    inverse = _inverse(scales.float())
    zero = (-low * inverse).round().clamp(0, 15) if zeros else torch.full_like(low, 8)
    codes = ((groups * inverse).round() + zero).clamp(0, 15).flatten(1)[:, :k]
    tensors = {"weight": join_nibbles(codes, torch.int32).T, "scales": scales.flatten(1).T}
    if zeros:
        tensors["zero_points"] = join_nibbles((zero.flatten(1).T - 1) % 16, torch.int32)
    return tensors


def _int8(groups: Tensor, k: int, zeros: bool) -> dict[str, Tensor]:
    low = groups.amin(-1, keepdim=True).clamp(max=0)
    scales = (groups.amax(-1, keepdim=True).clamp(min=0) - low) / 255 if zeros else _largest(groups) / 127
    zero = (-low * _inverse(scales)).round() - 128 if zeros else torch.zeros_like(low)
    codes = ((groups * _inverse(scales)).round() + zero).clamp(-128, 127).flatten(1)[:, :k]
    tensors = {"weight": codes.to(torch.int8), "scales": scales.flatten(1)}
    if zeros:
        tensors["zero_points"] = zero.flatten(1).to(torch.int8)
    return tensors


def _ggml(groups: Tensor, format: str) -> Tensor:
    if format == "q4_0":
        scales = groups.take_along_dim(groups.abs().argmax(-1, keepdim=True), -1) / -8
        codes = (groups * _inverse(scales) + 8.5).clamp(max=15).to(torch.uint8)
        data = codes[..., :16] | codes[..., 16:] << 4
    else:
        scales = _largest(groups) / 127
        scaled = (groups * _inverse(scales)).double()
        data = (scaled + scaled.sign() / 2).to(torch.int8).view(torch.uint8)
    return torch.cat([_as_half(scales).flatten().view(torch.uint8).view(*scales.shape[:2], 2), data], -1).flatten(1)


def _as_half(scales: Tensor) -> Tensor:
    if not scales.half().isfinite().all():
        raise ValueError("the weight is too large for a format with float16 scales")
    return scales.half()
