"""Which of a checkpoint's layers were made to run with 8-bit activations."""

from collections.abc import Mapping
from typing import Any

from .settings import method_of

# compressed-tensors' weights, by type and bits.
_FORMATS = {("float", 8): "fp8", ("int", 8): "int8", ("int", 4): "int4", ("float", 4): "mxfp4"}
_ACTIVATIONS = {("float", 8): "fp8", ("int", 8): "int8"}


def declared_activations(settings: Mapping[str, Any]) -> dict[str, str]:
    """Returns the 8-bit type of activations for each weight format that has one."""
    method = method_of(settings)
    if method == "compressed_tensors":
        return _of_groups(settings.get("config_groups") or {})
    if method == "auto_round" and settings.get("bits") == settings.get("act_bits") == 8:
        name = "fp8" if "fp" in settings.get("data_type", "") else "int8"
        return {name: name}
    if method.startswith("modelopt"):
        algorithm = str(settings.get("quantization", settings).get("quant_algo") or method).lower()
        return {"fp8": "fp8"} if "fp8" in algorithm or "mixed" in algorithm else {}
    return {"fp8": "fp8"} if method in ("fp8", "fbgemm_fp8") else {}


def _of_groups(groups: Mapping[str, Any]) -> dict[str, str]:
    """A format whose groups disagree keeps 16 bits, so that no layer is rounded that was not made for it."""
    declared: dict[str | None, str | None] = {}
    for group in groups.values():
        format_ = _FORMATS.get(_kind(group.get("weights")))
        activations = _ACTIVATIONS.get(_kind(group.get("input_activations")))
        declared[format_] = activations if declared.get(format_, activations) == activations else None
    return {format_: activations for format_, activations in declared.items() if format_ and activations}


def _kind(numbers: Mapping[str, Any] | None) -> tuple[str, int]:
    return (numbers.get("type", "int"), numbers.get("num_bits", 8)) if numbers else ("float", 16)
