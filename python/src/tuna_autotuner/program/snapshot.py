"""Saves a launch's arguments, and brings them back. Whole storages are kept, so that strides and aliases stay as they were."""

import ctypes
import hashlib
import io
import os
import pickle
import shutil
import weakref
from pathlib import Path
from typing import Any

import torch

from ..worker.shipping import KernelPickler
from ..worker.tensors import address, all_bytes, tensors_in

GIB = 1 << 30
_DEFAULT_GIB = 32
_COPIES_IN_A_REPLAY = 4
_PIECE_BYTES = 16 << 20  # all the host memory that saving takes
_ROW_WORDS = 512
# Where drivers and Linux map memory. An index or a length is never this large.
_ADDRESSES = (1 << 40, 1 << 47)
_MOST_ADDRESSES = 1 << 16


class CannotSave(Exception):
    """Says why a launch cannot be replayed."""


def save(value: Any, tensors: list[torch.Tensor], folder: Path) -> bytes:
    """Returns the pickle of a value. `tensors` are all that it holds, and their storages go into the folder."""
    if len({tensor.device for tensor in tensors}) > 1:
        raise CannotSave("its tensors are on several devices")
    if any(map(_holds_addresses, tensors)):
        raise CannotSave("one of its tensors holds addresses, which would mean nothing in another process")
    storages = {address(tensor): all_bytes(tensor) for tensor in tensors}
    _check_room(sum(memory.numel() for memory in storages.values()), folder)
    files = {at: _write(memory, folder) for at, memory in storages.items()}
    places = {at: place for place, at in enumerate(storages)}

    class Pickler(KernelPickler):
        def persistent_id(self, item: Any) -> Any:
            if not isinstance(item, torch.Tensor):
                return None
            if address(item) not in files:
                raise CannotSave("it reads a tensor that is not among its arguments")
            at = address(item)
            return places[at], files[at], item.dtype, item.storage_offset(), tuple(item.shape), item.stride()

    data = io.BytesIO()
    Pickler(data).dump(value)
    return data.getvalue()


def _holds_addresses(tensor: torch.Tensor) -> bool:
    if tensor.dtype not in (torch.int64, torch.uint64) or not 0 < tensor.numel() <= _MOST_ADDRESSES:
        return False
    return any(map(is_address, tensor.flatten().tolist()))


def is_address(number: int) -> bool:
    return _ADDRESSES[0] <= number < _ADDRESSES[1] and number % 2 == 0


def _check_room(size: int, folder: Path) -> None:
    limit = float(os.environ.get("TUNA_CAPTURE_GIB") or _DEFAULT_GIB) * GIB
    if size > limit / _COPIES_IN_A_REPLAY:
        raise CannotSave(f"its tensors take {size / GIB:.3g} GiB, and a launch may have a quarter of TUNA_CAPTURE_GIB")
    used = sum(512 * entry.stat().st_blocks for entry in os.scandir(folder) if "." not in entry.name)
    if used + size > limit:
        raise CannotSave(f"the recording has reached TUNA_CAPTURE_GIB, which is {limit / GIB:.3g}")
    if 2 * size > shutil.disk_usage(folder).free:
        raise CannotSave(f"the disk of {folder} is nearly full")


def _write(memory: torch.Tensor, folder: Path) -> str:
    """Returns the file's name. Most kernels read what the one before has, so each content is written once."""
    name = _checksum(memory)
    if not (folder / name).exists():
        partial = folder / f"{name}.{os.getpid()}"
        with partial.open("wb") as file:
            file.truncate(memory.numel())
            for start in range(0, memory.numel(), _PIECE_BYTES):
                piece = memory[start : start + _PIECE_BYTES]
                if piece.max():  # a server's cache is mostly zeros, which take no disk
                    file.seek(start)
                    file.write(_buffer_of(piece.cpu()))
        partial.replace(folder / name)
    return name


def _checksum(memory: torch.Tensor) -> str:
    """The card adds up each row of a large storage, so that little is copied. Indices are small, and are hashed whole."""
    row_bytes = 8 * _ROW_WORDS
    rows = memory.numel() // row_bytes if memory.numel() > _PIECE_BYTES and memory.data_ptr() % 8 == 0 else 0
    sums = memory[: rows * row_bytes].view(torch.int64).view(rows, _ROW_WORDS).sum(1) if rows else memory[:0]
    summary = hashlib.sha256(_buffer_of(sums.cpu()))
    summary.update(_buffer_of(memory[rows * row_bytes :].cpu()))
    return f"{memory.numel()}-{summary.hexdigest()[:16]}"


def _buffer_of(tensor: torch.Tensor) -> Any:
    """Needs no NumPy, which a program may lack."""
    buffer = (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())
    buffer.owner = tensor
    return buffer


# Problems with the same content share it, and the copies that the worker makes of it.
_loaded: "weakref.WeakValueDictionary[tuple[str, int, str], Any]" = weakref.WeakValueDictionary()


def load(data: bytes, folder: Path, device: str) -> Any:
    """Nothing may write to the tensors."""
    storages: dict[int, Any] = {}
    files: list[str] = []

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, described: Any) -> torch.Tensor:
            place, name, dtype, offset, shape, stride = described
            if place not in storages:
                # Two storages of one launch must stay two, however alike they are.
                key = name, files.count(name), device
                files.append(name)
                storages[place] = _loaded[key] if key in _loaded else _loaded.setdefault(key, _read(folder / name, device))
            return torch.empty(0, dtype=dtype, device=device).set_(storages[place], offset, shape, stride)

    return Unpickler(io.BytesIO(data)).load()


def _read(path: Path, device: str) -> Any:
    size = path.stat().st_size
    if device == "meta" or size == 0:
        return torch.empty(size, dtype=torch.uint8, device=device).untyped_storage()
    return torch.from_file(str(path), size=size, dtype=torch.uint8).to(device, copy=True).untyped_storage()


def tensors_of(arguments: dict[str, Any]) -> list[torch.Tensor]:
    for name, value in arguments.items():
        if hasattr(value, "data_ptr") and not isinstance(value, torch.Tensor):
            raise CannotSave(f"its argument {name} is a {type(value).__name__}, and not a tensor")
    return list(tensors_in(arguments))
