"""Weights in their formats' stored layouts, which are what a bundle's packing kernels read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0)
NF4 = (
    *(-1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453),
    *(-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0),
    *(0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224),
    *(0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0),
)
GROUPS = (32, 64, 128)
OWN_GROUPS = {"mxfp4": 32, "nvfp4": 16, "q4_0": 32, "q8_0": 32}
GGML_BLOCK_BYTES = {"q4_0": 18, "q8_0": 34, "mxfp4": 17}
# The tensors that serve every row alike.
OF_ALL_ROWS = ("g_idx", "global_scale", "table_values")


@dataclass(frozen=True, eq=False)
class Quantized:
    """A weight[n, k], or a stack of `experts` of them. `attributes` and the names of `tensors` are the kernel's."""

    n: int
    k: int
    attributes: Mapping[str, Any]
    tensors: Mapping[str, Tensor]
    experts: int | None = None

    def dequantize(self) -> Tensor:
        """Returns the values that the weight stands for, as float32."""
        format_ = self.attributes["format"]
        t = self.tensors
        weight = t["weight"]
        if format_ in ("q4_0", "q8_0"):
            blocks = weight.unflatten(-1, (-1, GGML_BLOCK_BYTES[format_]))
            data = blocks[..., 2:]
            scales = blocks[..., :2].contiguous().view(torch.float16).float()
            codes = data.view(torch.int8) if format_ == "q8_0" else torch.cat([data & 15, data >> 4], -1).int() - 8
            return (codes * scales).flatten(-2)
        if format_ == "int4":
            zeros = self._spread((split_nibbles(t["zero_points"])[..., : self.n].mT + 1) & 15) if "zero_points" in t else 8
            return (split_nibbles(weight.mT) - zeros) * self._spread(t["scales"].mT.float())
        if format_ in ("int8", "fp8"):
            zeros = self._spread(t["zero_points"]) if "zero_points" in t else 0
            return (weight.float() - zeros) * self._spread(t["scales"])
        if "table_values" in t:
            return t["table_values"][split_nibbles(weight << 4 | weight >> 4).int()] * self._spread(t["scales"])
        scales = t["scales"]
        if format_ == "mxfp4":
            scales = torch.exp2(scales.float() - 127)
        elif format_ == "nvfp4":
            scales = scales.view(torch.float8_e4m3fn).float() * t["global_scale"].view(*weight.shape[:-2], 1, 1)
        return torch.tensor(E2M1, dtype=torch.float32, device=weight.device)[split_nibbles(weight).int()] * self._spread(scales)

    def _spread(self, per_group: Tensor) -> Tensor:
        if "g_idx" in self.tensors:
            return per_group.take_along_dim(self.tensors["g_idx"].long().unsqueeze(-2), -1)
        group = OWN_GROUPS.get(self.attributes["format"]) or self.attributes.get("group") or self.k
        return per_group.repeat_interleave(group, -1)[..., : self.k]


@dataclass(frozen=True)
class Values:
    """A weight[n, k] in none of the kernels' formats. `stored_as` is None if it was never quantised."""

    values: Tensor
    stored_as: str | None = None


def stack(experts: Sequence[Quantized]) -> Quantized:
    """Joins the weights of a layer's experts, for `moe`."""
    if len({(q.n, q.k, q.experts, repr(q.attributes)) for q in experts}) != 1 or experts[0].experts is not None:
        raise ValueError("stack takes one or more single weights, all of one shape and with the same attributes")
    first = experts[0]
    tensors = {}
    for name, tensor in first.tensors.items():
        parts = [q.tensors[name] for q in experts]
        tensors[name] = tensor if name == "table_values" else torch.cat(parts) if name == "global_scale" else torch.stack(parts)
    return Quantized(first.n, first.k, first.attributes, tensors, len(experts))


def split_fields(words: Tensor, bits: int) -> Tensor:
    """Lists the unsigned fields along the last dimension, each word's lowest first."""
    return torch.stack([words >> shift & (2**bits - 1) for shift in range(0, 8 * words.element_size(), bits)], -1).flatten(-2)


def split_nibbles(words: Tensor) -> Tensor:
    return split_fields(words, 4)


def join_nibbles(codes: Tensor, dtype: torch.dtype) -> Tensor:
    """Undoes split_nibbles, filling the last word with zeros."""
    codes = torch.nn.functional.pad(codes.to(torch.uint8), (0, -codes.shape[-1] % (2 * dtype.itemsize)))
    return (codes[..., 0::2] | codes[..., 1::2] << 4).flatten().view(dtype).view(*codes.shape[:-1], -1)
