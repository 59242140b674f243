"""Which of a model's weights are quantised as they load, and to which format."""

import re
from collections.abc import Mapping
from typing import Any

from tuna_bundle import Bundle

from .quantized import Quantized, Values
from .rounding import quantize

# These three agree with `tuna shapes` on which layers are worth quantising.
IN_BLOCK = re.compile(r"(.*?\.\d+)\.(.+)")
_ROUTER = re.compile(r"(^|\.)(gate|router)(\.|$)")
_NARROWEST = 32

_FORMAT_ATTRIBUTES = ("format", "group", "zeros", "table")


def is_worth_rounding(name: str, n: int, k: int) -> bool:
    in_block = IN_BLOCK.fullmatch(name)
    return in_block is not None and not _ROUTER.search(in_block[2]) and min(n, k) >= _NARROWEST


def pick_format(bundle: Bundle, asked: Mapping[str, Any], options: str) -> dict[str, Any]:
    """Returns the bundle's one weight format that has the asked attributes. `options` names what the user asks with."""
    formats = []
    for family in bundle.families:
        if family.kernel in ("gemm", "moe"):
            attributes = {name: family.attributes[name] for name in _FORMAT_ATTRIBUTES if family.attributes.get(name)}
            if attributes not in formats:
                formats.append(attributes)
    fitting = [f for f in formats if all(f.get(name) == (value or None) for name, value in asked.items())]
    if len(fitting) != 1:
        listing = "; ".join(" ".join(f"{name}={value}" for name, value in f.items()) for f in formats) or "none"
        raise ValueError(f"{options} must pick one of the weight formats in {bundle.path}: {listing}")
    return fitting[0]


def convert(weight: Quantized | Values, target: Mapping[str, Any] | None, remedy: str) -> Quantized:
    """Quantises a weight with `target` as `quantize`'s arguments, unless it has that format. `remedy` is how to give one."""
    if isinstance(weight, Quantized):
        if target is None or target["format"] == weight.attributes["format"]:
            return weight
        return quantize(weight.dequantize(), **target)
    if target is None:
        raise ValueError(f"tuna has no kernel for its {weight.stored_as or '16-bit part'}: {remedy} to quantise it again")
    return quantize(weight.values, **target)
