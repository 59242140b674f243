"""Packs a model's weights, with as much of each layer in its kernel as there is code for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from tuna_bundle import Bundle, Family, NotInBundleError

from ..checkpoint.settings import LARGE_BATCH
from ..weights.quantized import Quantized
from ..weights.slicing import gate_rows_first, take_rows
from .gates import Gate
from .kernel import Kernel, card_of
from .ops import ACTS, Weight, as_tuned, from_packed, pack, problem_of
from .pytorch import from_values, pack_for_pytorch

_OF_THE_FORMAT = ("format", "group", "zeros", "act_order", "table", "block_rows")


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


@dataclass(frozen=True)
class Rounding:
    """Batches of `start` tokens or more have 8-bit activations, in the layers that can.

    The user has `asked` for a type, or else the checkpoint has `declared` one for some formats. A bundle may lack those.
    """

    asked: str | None = None
    declared: Mapping[str, str] = field(default_factory=dict)
    start: int = LARGE_BATCH

    def check(self, bundle: Bundle) -> None:
        if self.asked and not any(family.attributes.get("act_quant") == self.asked for family in bundle.families):
            raise NotInBundleError(
                f"{bundle.path} has nothing for {self.asked} activations: "
                f"give `tuna shapes` --act-quant {self.asked}, then tune and export again"
            )


@dataclass
class Packer:
    """A bundle decides what is fused. Without one, all is that the kernels can take. `unfused` keeps linear layers apart.

    With `in_pytorch`, PyTorch multiplies the weights. That needs no bundle.
    """

    bundle: Bundle | None
    device: torch.device
    dtype: torch.dtype
    rounding: Rounding = field(default_factory=Rounding)
    in_pytorch: bool = False
    unfused: bool = False

    def __post_init__(self) -> None:
        if self.bundle:
            self.rounding.check(self.bundle)

    def pack(self, layer: Unpacked, **attributes: Any) -> Packed:
        """The kernel adds the bias, if there is one that does."""
        factors = None if layer.factors is None else layer.factors.to(self.device)
        if layer.bias is None or (factors is None and self._can_fuse(layer.weight, layer.bias, attributes)):
            return Packed(self._pack(layer.weight, layer.bias, attributes), None, factors)
        return Packed(self._pack(layer.weight, None, attributes), layer.bias.to(self.device, self.dtype), factors)

    def pack_gated(self, layer: Unpacked, gate: Gate | None, **attributes: Any) -> Packed | None:
        """Returns None unless there is a kernel for the gate, and for all that comes before it."""
        if gate is None or layer.factors is not None:
            return None
        attributes["gate"] = gate.name
        weight, bias = layer.weight, layer.bias
        if gate.alternates:  # its rows will be reordered
            weight = replace(weight, repeats_blocks=False)
        if not self._can_fuse(weight, bias, attributes):
            return None
        if gate.alternates:
            order = gate_rows_first(weight.n)
            weight, bias = take_rows(weight, order), None if bias is None else bias[..., order]
        return Packed(self._pack(weight, bias, attributes))

    def pack_experts(self, up: Unpacked, down: Unpacked, gate: Gate | None) -> tuple[Packed, Packed]:
        return self.pack_gated(up, gate, mode="up") or self.pack(up, mode="up"), self.pack(down, mode="down")

    def joins(self, joined: Unpacked, parts: Sequence[Unpacked], is_also_a_layer: bool) -> bool:
        """Reports whether layers run as one. `is_also_a_layer` means that the model has another of the joined size."""
        if self.bundle is None or self.unfused:
            return not self.unfused
        # A bundle does not say that it is unfused, and may have the joined size only for that other layer's sake.
        may_be_unfused = is_also_a_layer and self._values_of("gate") <= {None, "none"}
        return self._has_shape(joined) and not (may_be_unfused and all(map(self._has_shape, parts)))

    def restore(self, problem: Mapping[str, Any], buffers: Mapping[str, Tensor], arch: int) -> Weight:
        """Takes the problem and the buffers of a weight that was packed on an `arch`. Activations follow today's settings."""
        stored_as = {name: problem[name] for name in _OF_THE_FORMAT if name in problem}
        outline = Quantized(problem["n"], problem["k"], stored_as, {}, problem.get("experts"))
        bias = torch.empty(0) if problem.get("bias") else None
        attributes = self._with_rounding(outline, bias, {name: problem[name] for name in ("gate", "mode") if name in problem})
        start = attributes.pop("act_quant_from", 0)
        kernel, wanted = problem_of(outline, bias, {**attributes, "act": ACTS[self.dtype]})
        if self.in_pytorch:
            return from_values(wanted, {name: tensor.to(self.device) for name, tensor in buffers.items()}, start)
        assert self.bundle is not None
        if problem["act"] != wanted["act"] or arch != card_of(self.device).arch:
            raise ValueError(f"it was packed for {problem['act']} activations on sm_{arch}: save it again as it is to be served")
        return from_packed(Kernel(self.bundle, kernel, self.device, **wanted), buffers, start)

    def _with_rounding(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> dict[str, Any]:
        act_quant = self.rounding.asked or self.rounding.declared.get(weight.attributes["format"])
        # Folding rounds the weights again, so it is only for a bundle that was tuned with nothing else.
        ways: list[dict[str, Any]] = (
            [{"act_quant": act_quant}, {"act_quant": act_quant, "fold_scales": True}] if act_quant else []
        )
        if way := next((way for way in ways if self._can_round(weight, bias, {**attributes, **way})), None):
            return {**attributes, **way, "act_quant_from": self.rounding.start}
        return attributes

    def _pack(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> Weight:
        attributes = self._with_rounding(weight, bias, attributes)
        if self.in_pytorch:
            return pack_for_pytorch(as_tuned(weight, self.bundle), self.device, bias=bias, act=ACTS[self.dtype], **attributes)
        assert self.bundle is not None
        return pack(self.bundle, weight, self.device, bias=bias, act=ACTS[self.dtype], **attributes)

    def _can_fuse(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> bool:
        return any(self._families(weight, bias, attributes)) if self.bundle else not self.unfused

    def _can_round(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> bool:
        if self.bundle:  # which may have such code only for another card
            archs = {family.arch for family in self._families(weight, bias, attributes)}
            return bool(archs) and (self.in_pytorch or card_of(self.device).arch in archs)
        # An 8-bit code less its zero point needs 9 bits.
        is_too_wide = weight.attributes["format"] == "int8" and "zeros" in weight.attributes
        return self.rounding.asked in weight.format.act_quants and not is_too_wide

    def _has_shape(self, layer: Unpacked) -> bool:
        """Reports whether a linear layer of this very size was tuned, on any card."""
        sizes = {"n": layer.weight.n, "k": layer.weight.k}
        return any(family.tuned(None, sizes) for bias in (layer.bias, None) for family in self._families(layer.weight, bias, {}))

    def _families(self, weight: Quantized, bias: Tensor | None, attributes: dict[str, Any]) -> Iterator[Family]:
        assert self.bundle is not None
        kernel, problem = problem_of(as_tuned(weight, self.bundle), bias, {**attributes, "act": ACTS[self.dtype]})
        return (family for family in self.bundle.families if family.kernel == kernel and family.serves(problem))

    def _values_of(self, attribute: str) -> set[Any]:
        assert self.bundle is not None
        return {family.attributes.get(attribute) for family in self.bundle.families}
