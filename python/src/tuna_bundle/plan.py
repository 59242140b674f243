"""A program of a bundle, once the sizes are known."""

import functools
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .trees import Sizes, evaluate, extents

Json = Mapping[str, Any]


def element_bytes(element: str) -> int:
    if element in ("bool", "f8e4m3", "f8e5m2"):
        return 1
    return int(element.lstrip("bfiu")) // 8


@dataclass(frozen=True)
class Buffer:
    """A dense row-major array on the device. The roles and types are a manifest's."""

    name: str
    role: str
    type: str
    shape: tuple[int, ...]

    @functools.cached_property
    def nbytes(self) -> int:
        return math.prod(self.shape) * element_bytes(self.type)


@dataclass(frozen=True)
class TensorMap:
    buffer: str
    type: str
    shape: tuple[int, ...]
    box: tuple[int, ...]
    swizzle: int
    strides: tuple[int, ...] = ()
    """In bytes, without the innermost dimension. Empty for a dense array."""


@dataclass(frozen=True)
class Struct:
    """An argument that is passed by value. The bytes between its members are zeros."""

    size: int
    members: tuple[tuple[int, bytes | str | TensorMap], ...]
    """Each member's offset and value."""


@dataclass(frozen=True)
class Launch:
    name: str
    cubin: str
    symbol: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    cluster: int
    shared: int
    args: tuple[bytes | str | TensorMap | Struct, ...]
    """A scalar's bytes, a buffer's name ("" for a null pointer), a tensor map, or a struct of those."""
    constants: Mapping[str, str]
    overlap: bool = False
    """Whether it may start before the launch before it ends."""


@dataclass(frozen=True)
class Plan:
    """Launches, with the buffers that they take and those that they must produce."""

    buffers: tuple[Buffer, ...]
    launches: tuple[Launch, ...]


def make_plan(program: Json, declared: Sequence[Json], products: Sequence[str], sizes: Sizes) -> Plan:
    """Evaluates a program. `products` are the roles of buffers to keep even if no launch takes them."""
    args = [arg for launch in program["launches"] for arg in launch["args"]]
    taken = {member.get("buffer") for arg in args for member in arg.get("members", [arg])}
    taken.update(name for launch in program["launches"] for name in launch["constants"].values())
    buffers = {
        b["name"]: Buffer(b["name"], b["role"], b["type"], extents(b["shape"], sizes))
        for b in declared
        if (b["name"] in taken or b["role"] in products) and evaluate(b["when"], sizes)
    }
    launches = [_launch(launch, buffers, sizes) for launch in program["launches"]]
    return Plan(tuple(buffers.values()), tuple(launch for launch in launches if 0 not in launch.grid))


def _launch(launch: Json, buffers: Mapping[str, Buffer], sizes: Sizes) -> Launch:
    return Launch(
        launch["name"],
        launch["cubin"],
        launch["symbol"],
        grid=(*extents(launch["grid"], sizes), 1, 1)[:3],
        block=(*extents(launch["block"], sizes), 1, 1)[:3],
        cluster=extents(launch["cluster"], sizes)[0],
        shared=extents(launch["shared"], sizes)[0],
        args=tuple(_argument(arg, buffers, sizes) for arg in launch["args"]),
        constants={symbol: name for symbol, name in launch["constants"].items() if name in buffers},
        overlap=launch.get("overlap", False),
    )


def _argument(arg: Json, buffers: Mapping[str, Buffer], sizes: Sizes) -> bytes | str | TensorMap | Struct:
    if "members" in arg:
        return Struct(arg["size"], tuple((member["offset"], _member(member, buffers, sizes)) for member in arg["members"]))
    return _member(arg, buffers, sizes)


def _member(arg: Json, buffers: Mapping[str, Buffer], sizes: Sizes) -> bytes | str | TensorMap:
    if "value" in arg:
        return _scalar(arg["type"], evaluate(arg["value"], sizes))
    if "box" in arg:
        shape, box, swizzle = (extents(arg[key], sizes) for key in ("shape", "box", "swizzle"))
        strides = extents(arg["strides"], sizes) if "strides" in arg else ()
        return TensorMap(arg["buffer"], arg["type"], shape, box, swizzle[0], strides)
    return arg["buffer"] if arg.get("buffer") in buffers else ""


def _scalar(element: str, value: float) -> bytes:
    try:
        if element == "bf16":
            bits = int.from_bytes(struct.pack("<f", value), "little")
            return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).to_bytes(2, "little")
        if element[0] == "f":
            return struct.pack({"f16": "<e", "f32": "<f", "f64": "<d"}[element], value)
        if value == int(value):
            return int(value).to_bytes(element_bytes(element), "little", signed=element[0] == "i")
    except OverflowError:
        pass
    raise ValueError(f"the kernel argument {value} does not fit in {element}")
