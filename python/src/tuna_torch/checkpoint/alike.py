"""Reads the like modules of many experts as one tall weight. One by one, launching the checks takes longer than the copies."""

import dataclasses
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..weights.quantized import OF_ALL_ROWS, Quantized, Values
from .reader import OF_ACTIVATIONS, PACKED_CODES, Reader, Tensors

_BYTES_AT_ONCE = 1 << 28
# Then no block of scales, and no word of zero points, spans two modules.
_ROWS_MULTIPLE = 128
_AXIS_OF_ROWS = {
    **dict.fromkeys(("qweight", "qzeros", "scales"), 1),
    **dict.fromkeys(("weight", "weight_packed", "weight_scale", "weight_scale_inv", "weight_zero_point"), 0),
}
_THE_SAME_IN_ALL = ("g_idx", "weight_g_idx", "weight_shape")
_CODES = (*PACKED_CODES, "weight")


def read_alike(reader: Reader, modules: Sequence[Tensors], n: int, k: int, device: torch.device) -> Iterator[Quantized | Values]:
    """Gives what `reader.read` would for each module."""
    count = max(_BYTES_AT_ONCE // sum(tensor.nbytes for tensor in modules[0].values()), 1)
    for first in range(0, len(modules), count):
        some = modules[first : first + count]
        yield from _read_together(reader, some, n, k, device) or (reader.read(module, n, k, device) for module in some)


def _read_together(reader: Reader, modules: Sequence[Tensors], n: int, k: int, device: torch.device) -> list[Quantized]:
    """Returns none where they must be read one by one, which also names the fault in one that is wrong."""
    columns = _by_name(modules)
    if n % _ROWS_MULTIPLE or not columns or not all(_can_join(name, parts, device) for name, parts in columns.items()):
        return []
    joined = {name: _join(name, parts, device) for name, parts in columns.items()}
    try:
        whole = reader.read(joined, n * len(modules), k, device)
    except (TypeError, ValueError):
        return []
    if not isinstance(whole, Quantized):
        return []
    return _split(whole.outline() if device.type == "meta" else whole, len(modules))


def _by_name(modules: Sequence[Tensors]) -> dict[str, list[Tensor]]:
    if any(module.keys() != modules[0].keys() for module in modules):
        return {}
    return {name: [module[name] for module in modules] for name in modules[0].keys() - OF_ACTIVATIONS}


def _can_join(name: str, parts: Sequence[Tensor], device: torch.device) -> bool:
    first = parts[0]
    if any(part.shape != first.shape or part.dtype != first.dtype for part in parts):
        return False
    if name in _THE_SAME_IN_ALL:
        return all(torch.equal(part, first) for part in parts)
    # Joining would only add a copy to a 16-bit weight, which has no checks, and to codes that are checked on the host.
    if name == "weight" and (first.itemsize > 1 or device.type == "meta"):
        return False
    return name in _AXIS_OF_ROWS and first.dim() == 2 and first.numel() > 1


def _join(name: str, parts: Sequence[Tensor], device: torch.device) -> Tensor:
    """The codes are joined on the card, and the small tensors on the host."""
    if name in _THE_SAME_IN_ALL:
        return parts[0]
    axis = _AXIS_OF_ROWS[name]
    if name not in _CODES:
        return torch.cat(list(parts), axis)
    if device.type != "meta":
        return torch.cat([part.to(device) for part in parts], axis)
    shape = list(parts[0].shape)
    shape[axis] *= len(parts)
    return torch.empty(shape, dtype=parts[0].dtype, device=device)


def _split(whole: Quantized, count: int) -> list[Quantized]:
    axis = 1 if whole.format.is_transposed else 0
    pieces = {name: [t] * count if name in OF_ALL_ROWS else t.chunk(count, axis) for name, t in whole.tensors.items()}
    return [
        dataclasses.replace(whole, n=whole.n // count, tensors={name: parts[i] for name, parts in pieces.items()})
        for i in range(count)
    ]
