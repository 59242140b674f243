"""Packs a model's weights, with as much of each layer in its kernel as the bundle was tuned for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tuna_bundle import Bundle, Family, NotInBundleError

from .gates import Gate
from .ops import ACTS, Weight, pack, problem_of
from .quantized import Quantized
from .rows import gate_rows_first, take_rows

# The least batch whose activations are rounded, unless the user says otherwise. `tuna shapes --act-quant` lists those.
LARGE_BATCH = 256


@dataclass(frozen=True)
class Unpacked:
    """A layer, or one product of every expert. `factors` are `fuse`'s, as [experts, parts], or None if all are 1."""

    weight: Quantized
    bias: Tensor | None = None
    factors: Tensor | None = None


@dataclass(frozen=True)
class Packed:
    """The same once it is packed. `bias` and `factors` are what the kernel leaves to PyTorch."""

    weight: Weight
    bias: Tensor | None = None
    factors: Tensor | None = None


@dataclass
class Packer:
    """With `act_quant`, batches from `act_quant_from` up have 8-bit activations, in layers for which the bundle has that."""

    bundle: Bundle
    device: torch.device
    dtype: torch.dtype
    act_quant: str | None = None
    act_quant_from: int = LARGE_BATCH

    def __post_init__(self) -> None:
        if self.act_quant not in (None, "fp8", "int8"):
            raise ValueError(f"act_quant is {self.act_quant!r}, and must be 'fp8' or 'int8'")
        if self.act_quant and all(family.attributes.get("act_quant") != self.act_quant for family in self.bundle.families):
            raise NotInBundleError(
                f"{self.bundle.path} has nothing for {self.act_quant} activations: "
                f"give `tuna shapes` --act-quant {self.act_quant}, then tune and export again"
            )

    def pack(self, layer: Unpacked, **attributes: Any) -> Packed:
        """The kernel adds the bias, if the bundle has one that does."""
        if layer.bias is None or (layer.factors is None and self._has_code(layer.weight, layer.bias, attributes)):
            return Packed(self._pack(layer.weight, layer.bias, attributes), None, layer.factors)
        return Packed(self._pack(layer.weight, None, attributes), layer.bias.to(self.device, self.dtype), layer.factors)

    def pack_gated(self, layer: Unpacked, gate: Gate | None, **attributes: Any) -> Packed | None:
        """Returns None unless the bundle has a kernel for the gate, and for all that comes before it."""
        if gate is None or layer.factors is not None:
            return None
        attributes["gate"] = gate.name
        weight, bias = layer.weight, layer.bias
        if not self._has_code(weight, bias, attributes):
            return None
        if gate.alternates:
            order = gate_rows_first(weight.n)
            weight, bias = take_rows(weight, order), None if bias is None else bias[..., order]
        return Packed(self._pack(weight, bias, attributes))

    def pack_experts(self, up: Unpacked, down: Unpacked, gate: Gate | None) -> tuple[Packed, Packed]:
        return self.pack_gated(up, gate, mode="up") or self.pack(up, mode="up"), self.pack(down, mode="down")

    def has_shape(self, layer: Unpacked) -> bool:
        """Reports whether a linear layer of this very size was tuned, on any card."""
        sizes = {"n": layer.weight.n, "k": layer.weight.k}
        return any(family.tuned(None, sizes) for bias in (layer.bias, None) for family in self._families(layer.weight, bias, {}))

    def _pack(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> Weight:
        if self.act_quant and self._has_code(weight, bias, {**attributes, "act_quant": self.act_quant}):
            attributes = {**attributes, "act_quant": self.act_quant, "act_quant_from": self.act_quant_from}
        return pack(self.bundle, weight, self.device, bias=bias, act=ACTS[self.dtype], **attributes)

    def _has_code(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> bool:
        return any(self._families(weight, bias, attributes))

    def _families(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> Iterator[Family]:
        kernel, problem = problem_of(weight, bias, {**attributes, "act": ACTS[self.dtype]})
        return (family for family in self.bundle.families if family.kernel == kernel and family.serves(problem))
