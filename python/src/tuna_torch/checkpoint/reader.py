"""Tells from one layer's tensors how a checkpoint stores it, and reads it."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from ..weights.bits import join_nibbles, split_fields, split_nibbles
from ..weights.formats import GROUPS
from ..weights.quantized import Quantized, Values
from .eight_bits import read_fp8, read_int8
from .layouts import from_awq, from_bitsandbytes, from_ggml, from_gptq, from_mxfp4, from_nvfp4
from .settings import METHODS, method_of

Tensors = Mapping[str, Tensor]

PLAIN_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)

# These are for an 8-bit key-value cache. The plugin has vLLM load the scales, and transformers' cache has 16 bits.
OF_THE_CACHE = {"q_scale", "k_scale", "v_scale", "k_bias", "v_bias"}
# These are fixed scales for 8- and 4-bit activations. tuna keeps those in 16 bits, or finds their scales as it runs.
OF_ACTIVATIONS = {"input_scale", "activation_scale", "input_zero_point", "input_global_scale", "output_scale", *OF_THE_CACHE}

# Any bits are valid codes in these, so listing a model's problems need not look at them.
PACKED_CODES = ("qweight", "weight_packed")

GGML_BLOCKS = "ggml_"
"""With a type's name after it, this names a module's blocks from a GGUF file."""


class LayerError(ValueError):
    """One of a checkpoint's layers cannot be loaded."""


@contextlib.contextmanager
def naming(layer: str) -> Iterator[None]:
    """Says in which layer a checkpoint's fault lies."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise LayerError(f"{layer}: {error}") from error


class Reader:
    """Reads the layers of a checkpoint with some `quantization_config`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings
        self.method = method_of(settings)
        if self.method and self.method not in (*METHODS, "gguf"):
            raise ValueError(f"tuna cannot read checkpoints of the method {self.method!r}")
        if settings.get("transform_config") or settings.get("rotation") or settings.get("rotation_config"):
            raise ValueError("the checkpoint's weights are rotated, and tuna does not rotate activations to match")

    def read(self, stored: Tensors, n: int | None, k: int, device: torch.device) -> Quantized | Values:
        """`stored` has a module's tensors by the rest of their names, less its bias. With n None, any rows will do."""
        tensors = {name: _moved(name, tensor, device) for name, tensor in stored.items() if name not in OF_ACTIVATIONS}
        weight = self._read(tensors, k)
        # A tensor that is not understood may change what the others mean.
        if tensors:
            raise ValueError(f"tuna does not know how to apply its {', '.join(sorted(tensors))}")
        shape = tuple(weight.values.shape) if isinstance(weight, Values) else (weight.n, weight.k)
        if shape != (n or shape[0], k):
            raise ValueError(f"it is stored with shape {list(shape)}, and the model has {[n or shape[0], k]}")
        return weight

    def values(self, stored: Tensors, device: torch.device) -> Tensor:
        """Returns a module's weight as float32, for one that no kernel runs. The meta device gets only the checks."""
        k = self._columns(stored)
        weight = self.read(stored, None, k, device)
        if isinstance(weight, Values):
            return weight.values.to(device, torch.float32)
        return torch.empty(weight.n, k, dtype=torch.float32, device=device) if device.type == "meta" else weight.dequantize()

    def _columns(self, stored: Tensors) -> int:
        try:
            if "qweight" in stored:
                words = len(stored["qweight"])
                is_8_bits = 4 * stored["qzeros"].shape[1] == stored["scales"].shape[1]
                return words if self._is_awq() else words * (4 if is_8_bits else 8)
            if "weight.absmax" in stored:
                return _bitsandbytes(dict(stored)).k
            if blocks := _ggml(dict(stored)):
                return blocks.k
            codes = stored["weight_packed" if "weight_packed" in stored else "weight"]
            if codes.dtype == torch.int32:
                return int(stored["weight_shape"][1])
            return codes.shape[1] * (2 if codes.dtype == torch.uint8 else 1)
        except KeyError as missing:
            raise ValueError(f"its tensor {missing} is missing") from None

    def _read(self, tensors: dict[str, Tensor], k: int) -> Quantized | Values:
        """Removes the tensors that it uses."""
        try:
            if "qweight" in tensors:
                return self._awq(tensors) if self._is_awq() else self._gptq(tensors, k)
            if "weight_packed" in tensors:
                return _compressed(tensors, k, self._group_of_whole_rows(k))
            if "weight.absmax" in tensors:
                return _bitsandbytes(tensors)
            return _ggml(tensors) or self._unpacked(tensors)
        except KeyError as missing:
            raise ValueError(f"its tensor {missing} is missing") from None

    def _is_awq(self) -> bool:
        return "awq" in self.method or "awq" in self.settings.get("packing_format", "")

    def _for_all_layers(self, setting: str) -> Any:
        """Returns None if single layers may differ, so that their tensors decide."""
        return None if self.settings.get("dynamic") or self.settings.get("extra_config") else self.settings.get(setting)

    def _awq(self, tensors: dict[str, Tensor]) -> Quantized:
        version = str(self.settings.get("version") or self.settings.get("format") or "gemm").lower()
        if self.method != "auto_round" and version != "gemm":
            raise ValueError(f"AWQ's version is {version!r}, and tuna reads only 'gemm'")
        weight = from_awq(tensors.pop("qweight"), tensors.pop("qzeros"), tensors.pop("scales"))
        if self.settings.get("zero_point", self.method != "auto_round"):
            return weight
        parts = weight.tensors
        zeros = join_nibbles((split_nibbles(parts["zero_points"]) + 1) & 15, torch.int32)
        return from_gptq(parts["weight"], zeros, parts["scales"], v2=True)  # which drops them if they are all 8

    def _gptq(self, tensors: dict[str, Tensor], k: int) -> Quantized | Values:
        qweight, qzeros, scales = (tensors.pop(name) for name in ("qweight", "qzeros", "scales"))
        g_idx = tensors.pop("g_idx", None)
        v2 = self._has_true_zero_points()
        bits = _bits(qweight.shape[0], k)
        options = {name: self._for_all_layers(name) for name in ("sym", "desc_act", "group_size")}
        if bits == 4:
            return from_gptq(qweight, qzeros, scales, g_idx, v2=v2, **options)
        zeros = split_fields(qzeros if v2 else (qzeros.long() + 0x01010101).int(), bits)[:, : scales.shape[1]]
        return read_int8(_signed_bytes(qweight.T), zeros.T - 128, scales.T, g_idx, **options)

    def _has_true_zero_points(self) -> bool:
        """The first GPTQ format stores each zero point less one."""
        if self.method == "auto_round":
            packing = self.settings.get("packing_format", "auto_round:auto_gptq")
            return "gptq" not in packing or "gptqmodel" in packing
        layout = self.settings.get("checkpoint_format") or self.settings.get("format") or "gptq"
        if "gptq" not in self.method or layout not in ("gptq", "gptq_v2"):
            raise ValueError(f"tuna cannot read a qweight of the method {self.method!r} and the format {layout!r}")
        return layout == "gptq_v2"

    def _schemes(self) -> list[Mapping[str, Any]]:
        """Returns how compressed-tensors stores each group of layers' weights."""
        return [group.get("weights") or {} for group in (self.settings.get("config_groups") or {}).values()]

    def _group_of_whole_rows(self, k: int) -> int | None:
        """A layer that is one group wide looks as if it had a scale for each row. As a group it shares its neighbours' code."""
        return k if k in GROUPS and any(scheme.get("group_size") == k for scheme in self._schemes()) else None

    def _has_4_bit_codes(self, codes: Tensor) -> bool:
        """compressed-tensors stores them one to a byte where activations are quantised too."""
        may = any(scheme.get("num_bits") == 4 and scheme.get("type", "int") == "int" for scheme in self._schemes())
        return may and codes.shape[1] % 8 == 0 and bool(codes.min() >= -8 and codes.max() <= 7)

    def _block_size(self) -> list[int] | None:
        """Returns the rows and the k of FP8's blocks, which the shapes alone do not settle."""
        blocks = [self.settings.get("weight_block_size"), *(scheme.get("block_structure") for scheme in self._schemes())]
        return next((block for block in blocks if isinstance(block, list)), None)

    def _unpacked(self, tensors: dict[str, Tensor]) -> Quantized | Values:
        weight = tensors.pop("weight")
        if weight.dtype in PLAIN_DTYPES:
            return Values(weight)
        if "SCB" in tensors:  # bitsandbytes' int8, with each row's largest magnitude
            if "weight_format" in tensors and tensors.pop("weight_format").item() != 0:
                raise ValueError("its int8 weights are in a tiled order, and tuna reads only rows")
            return read_int8(weight, None, tensors.pop("SCB")[:, None] / 127, None)
        if weight.dtype == torch.uint8:
            return _four_bit_floats(weight, tensors)
        if weight.dtype == torch.int8 and self._has_4_bit_codes(weight):
            tensors["weight_packed"] = join_nibbles(weight + 8, torch.int32)
            return _compressed(tensors, weight.shape[1], self._group_of_whole_rows(weight.shape[1]))
        if weight.dtype == torch.int8:
            return read_int8(weight, tensors.pop("weight_zero_point", None), tensors.pop("weight_scale"), None)
        # Despite its name, weight_scale_inv multiplies.
        scales = tensors.pop(next((name for name in ("weight_scale_inv", "scale") if name in tensors), "weight_scale"))
        return read_fp8(weight, scales, self._block_size())


def _moved(name: str, tensor: Tensor, device: torch.device) -> Tensor:
    """For the meta device, only the codes lose their values. The rest decide a weight's format, and whether it is sound."""
    if name.endswith("g_idx"):  # which is checked on the host
        return tensor
    return tensor.to(device) if device.type != "meta" or name in PACKED_CODES else tensor


def _signed_bytes(words: Tensor) -> Tensor:
    """Unpacks 8-bit codes that are offset by 128. Flipping the top bit takes that away."""
    return (words.contiguous().view(torch.uint8) ^ 128).view(torch.int8)


def _bits(words: int, k: int) -> int:
    if words * 32 not in (4 * k, 8 * k):
        raise ValueError(f"it has {words * 32 / k:.3g} bits for each weight, and tuna reads 4 or 8")
    return words * 32 // k


def _four_bit_floats(pairs: Tensor, tensors: dict[str, Tensor]) -> Quantized:
    scales = tensors.pop("weight_scale")
    overall = {name: tensors.pop(name) for name in ("weight_scale_2", "weight_global_scale") if name in tensors}
    if overall:
        return from_nvfp4(pairs, scales, **overall)
    return from_mxfp4(pairs.unflatten(1, (-1, 16)), scales)


def _compressed(tensors: dict[str, Tensor], k: int, group_size: int | None) -> Quantized | Values:
    """Reads compressed-tensors' packed formats, whose integers are offset by half their range."""
    packed = tensors.pop("weight_packed")
    tensors.pop("weight_shape", None)
    if packed.dtype == torch.uint8:
        return _four_bit_floats(packed, tensors)
    n = len(packed)
    bits = _bits(packed.shape[1], k)
    half = 2 ** (bits - 1)
    scales = tensors.pop("weight_scale")
    scales = scales.reshape(1, 1).expand(n, 1) if scales.numel() == 1 else scales
    zeros = tensors.pop("weight_zero_point", torch.zeros_like(scales, dtype=torch.int8))
    if zeros.dtype == torch.int32:
        zeros = split_fields(zeros.T, bits).T[:n] - half
    zeros = zeros.expand_as(scales)
    g_idx = tensors.pop("weight_g_idx", None)
    group_size = group_size if scales.shape[1] == 1 else None
    if bits == 8:
        return read_int8(_signed_bytes(packed), zeros, scales, g_idx, group_size=group_size)
    return from_gptq(packed.T, join_nibbles(zeros.T + half, torch.int32), scales.T, g_idx, group_size=group_size, v2=True)


def _ggml(tensors: dict[str, Tensor]) -> Quantized | None:
    name = next((name for name in tensors if name.startswith(GGML_BLOCKS)), None)
    return from_ggml(tensors.pop(name), name.removeprefix(GGML_BLOCKS)) if name else None


def _bitsandbytes(tensors: dict[str, Tensor]) -> Quantized:
    state = next((name for name in tensors if name.startswith("weight.quant_state.")), "weight.quant_state")
    needed = [tensors.pop(name) for name in ("weight", "weight.absmax", "weight.quant_map", state)]
    nested = {name: tensors.pop(f"weight.{name}", None) for name in ("nested_absmax", "nested_quant_map")}
    return from_bitsandbytes(*needed, **nested)
