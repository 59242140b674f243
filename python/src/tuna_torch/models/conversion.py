"""The format that a model's weights are rounded to as they load."""

import functools
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from tuna_bundle import Bundle

from ..checkpoint.settings import DEFAULT_FORMAT, DEFAULT_GROUPS
from ..weights.formats import EIGHT_BIT_FORMATS
from ..weights.quantized import Quantized, Values
from ..weights.rounding import attributes_for, outline_rounded, quantize

_FORMAT_ATTRIBUTES = ("format", "group", "zeros", "table")


@dataclass(frozen=True)
class Target:
    """`rounding` has `quantize`'s arguments. A weight that is stored with the `kept` ones of them keeps its values."""

    rounding: Mapping[str, Any]
    kept: tuple[str, ...]

    def keeps(self, weight: Quantized) -> bool:
        return all(weight.attributes.get(name) == self.rounding.get(name) for name in self.kept)

    @functools.cached_property
    def announced(self) -> Mapping[str, Any]:
        """Is `rounding`, for a weight that is about to be rounded. The first time, it says if that costs quality."""
        if self.rounding["format"] not in EIGHT_BIT_FORMATS:
            logging.getLogger("tuna").warning(
                "tuna is rounding this model's weights to 4 bits (%s) with no calibration, which makes its answers worse. "
                "int8, or a checkpoint from GPTQ or AWQ, keeps them closer",
                _spelled(self.rounding),
            )
        return self.rounding


def _spelled(attributes: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in attributes.items())


def choose_target(
    bundle: Bundle | None, is_quantized: bool, asked: Mapping[str, Any], options: str, head: str | None = None
) -> Target | None:
    """Returns None if every weight stays as it is stored.

    `asked` has the user's format, group and zeros, each of which may be None. `options` names what the user asks with.
    `head` is the format that the head is rounded to, which a bundle then has besides the blocks'.
    """
    given = {name: value.lower() if isinstance(value, str) else value for name, value in asked.items() if value is not None}
    if is_quantized and not given:
        return None
    kept = tuple({"format", *given})
    if bundle is not None:
        return Target(_in_bundle(bundle, given, options, head), kept)
    if is_quantized and "format" not in given:
        raise ValueError(f"the checkpoint is quantised, so {options} must name the format to round it to again")
    return Target(_with_defaults(given), kept)


def _with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    name = given.get("format", DEFAULT_FORMAT)
    return attributes_for(**{"format": name, "group": DEFAULT_GROUPS.get(name, 0), **given})


def _in_bundle(bundle: Bundle, given: Mapping[str, Any], options: str, head: str | None) -> dict[str, Any]:
    """Returns the bundle's one weight format that has the given attributes."""
    formats = []
    for family in bundle.families:
        if family.kernel in ("gemm", "moe"):
            attributes = {name: family.attributes[name] for name in _FORMAT_ATTRIBUTES if family.attributes.get(name)}
            if attributes not in formats:
                formats.append(attributes)
    fitting = [f for f in formats if all(f.get(name) == (value or None) for name, value in given.items())]
    fitting = [f for f in fitting if f != {"format": head}] or fitting
    if len(fitting) == 1:
        return fitting[0]
    # Some may be a checkpoint's own groups. The rest of its layers were listed with the defaults.
    if fitting and "format" in given:
        return _with_defaults(given)
    listing = "; ".join(map(_spelled, formats)) or "none"
    raise ValueError(f"{options} must pick one of the weight formats in {bundle.path}: {listing}")


def convert(weight: Quantized | Values, target: Target | None, device: torch.device, remedy: str) -> Quantized:
    """Gives a weight the target's format. For the meta device it returns an outline. `remedy` is how to give a target."""
    is_outline = device.type == "meta"
    if isinstance(weight, Quantized) and (target is None or target.keeps(weight)):
        return weight.outline() if is_outline else weight
    if target is None:
        assert isinstance(weight, Values)
        raise ValueError(f"tuna has no kernel for its {weight.stored_as or '16-bit part'}: {remedy} to quantise it again")
    if isinstance(weight, Values):
        values = weight.values if is_outline else weight.values.to(device)
    else:
        values = torch.empty(weight.n, weight.k, device=device) if is_outline else weight.dequantize()
    return outline_rounded(values, **target.rounding) if is_outline else quantize(values, **target.announced)
