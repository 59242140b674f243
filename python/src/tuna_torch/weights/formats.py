"""The weight formats of gemm and moe. docs/formats.md gives their layouts."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from .codecs import floats, ggml, integers, tables
from .codecs.groups import Groups, Spread, Tensors

GROUPS = (32, 64, 128)
K_MULTIPLE = 32
"""Of every weight's k."""


@dataclass(frozen=True)
class Format:
    """All that the package knows of one format."""

    decode: Callable[[Tensors, Spread], Tensor]
    encode: Callable[[Groups], Tensors]
    groups: tuple[int, ...] = ()
    """The sizes of group that may be asked for, besides a whole row."""
    own_group: int = 0
    """The size of group, if the format fixes it."""
    takes_zeros: bool = False
    takes_table: bool = False
    has_global_scale: bool = False
    is_transposed: bool = False
    """Its tensors have n last, and eight rows' zero points share a word."""
    ggml_block_bytes: int = 0
    act_quants: tuple[str, ...] = ()
    """The 8-bit types that hold its codes exactly."""
    takes_q8_1: bool = False


FORMATS = {
    "fp4": Format(floats.decode_fp4, floats.encode_fp4, GROUPS, act_quants=("fp8", "int8")),
    "nf4": Format(tables.decode, tables.encode, GROUPS),
    "table4": Format(tables.decode, tables.encode, GROUPS, takes_table=True),
    "mxfp4": Format(floats.decode_mxfp4, floats.encode_mxfp4, own_group=32, ggml_block_bytes=17, act_quants=("fp8", "int8")),
    "nvfp4": Format(floats.decode_nvfp4, floats.encode_nvfp4, own_group=16, has_global_scale=True),
    "int4": Format(
        integers.decode_int4, integers.encode_int4, GROUPS, takes_zeros=True, is_transposed=True, act_quants=("fp8", "int8")
    ),
    "int8": Format(integers.decode_int8, integers.encode_int8, GROUPS, takes_zeros=True, act_quants=("int8",)),
    "q4_0": Format(ggml.decode_q4_0, ggml.encode_q4_0, own_group=32, ggml_block_bytes=ggml.Q4_0_BYTES, takes_q8_1=True),
    "q8_0": Format(ggml.decode_q8_0, ggml.encode_q8_0, own_group=32, ggml_block_bytes=ggml.Q8_0_BYTES, takes_q8_1=True),
    "fp8": Format(floats.decode_fp8, floats.encode_fp8, (128,), act_quants=("fp8",)),
}

EIGHT_BIT_FORMATS = ("int8", "q8_0", "fp8")
GGML_FORMATS = tuple(name for name, described in FORMATS.items() if described.ggml_block_bytes)


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise ValueError(f"unknown format {name!r}: expected one of {', '.join(FORMATS)}")
    return FORMATS[name]
