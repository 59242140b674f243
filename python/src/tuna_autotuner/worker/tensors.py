"""Copies of tensors between guard bands, and allocations that start as NaN."""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# Every byte 0xFF is NaN in each floating type, and -1 in each signed integer.
POISON = 0xFF
# A multiple of PyTorch's 512-byte alignment, so that a copy is aligned as its original and Triton specialises both alike.
BAND = 4096


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, dict):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from tensors_in([getattr(value, field.name, None) for field in dataclasses.fields(value)])


def replaced(value: Any, replace: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Returns value with each tensor that tensors_in finds replaced."""
    if isinstance(value, torch.Tensor):
        return replace(value)
    if next(tensors_in(value), None) is None:
        return value
    if isinstance(value, dict):
        return {key: replaced(item, replace) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = [replaced(item, replace) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    clone = copy.copy(value)
    for field in dataclasses.fields(value):
        object.__setattr__(clone, field.name, replaced(getattr(value, field.name, None), replace))
    return clone


def address(tensor: torch.Tensor) -> int:
    """Names the memory that a tensor shares with its views."""
    return int(tensor.untyped_storage().data_ptr())


def all_bytes(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


@torch.inference_mode()  # a tensor that was made in that mode can be written only in it
def poison(tensor: torch.Tensor) -> None:
    if tensor.dtype != torch.bool and not tensor.is_complex():
        same_size = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
        tensor.detach().view(same_size[tensor.element_size()]).fill_(-1)


class Guarded:
    """Blocks of poisoned memory, each of `size` bytes, between bands that nothing may write."""

    def __init__(self, size: int, count: int, device: Any) -> None:
        self.size = size
        self.pitch = BAND + -(-size // BAND) * BAND + BAND
        self.rows = torch.full((count, self.pitch), POISON, dtype=torch.uint8, device=device)
        self.blocks = self.rows[:, BAND : BAND + size]
        # Checks run on the first block.
        self.bands = [self.rows[0, :BAND], self.rows[0, BAND + size :]]

    def like(self, tensor: torch.Tensor, block: int) -> torch.Tensor:
        """Returns a tensor that lies in a block as the given one lies in its own memory."""
        start = block * self.pitch + BAND
        storage = self.rows.untyped_storage()[start : start + self.size]
        view = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        view.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
        return view.requires_grad_(tensor.requires_grad)

    def broken(self) -> torch.Tensor:
        """Returns, on the device, whether a band has been written."""
        return torch.cat(self.bands).min() != POISON


class Copies(Guarded):
    """Copies of the memory of one of setup's tensors. The original is never given to a call, so it can restore them."""

    def __init__(self, tensor: torch.Tensor, count: int) -> None:
        self.original = all_bytes(tensor)
        super().__init__(self.original.numel(), count, tensor.device)
        # Weights are gigabytes, and eight bytes at a time are compared and copied several times faster.
        word = torch.int64 if self.size % 8 == 0 and self.original.data_ptr() % 8 == 0 else torch.uint8
        self.original = self.original.view(word)
        self.blocks = self.blocks.view(word)
        self.restore(count)

    def restore(self, count: int = 1) -> None:
        self.blocks[:count].copy_(self.original)

    def changed(self) -> torch.Tensor:
        """Returns, on the device, whether the first copy differs from the original."""
        return (self.blocks[0] != self.original).any()


class Watch:
    """Tells whether any of many bands and read-only copies has changed. Each operation costs the host more than the card,
    so all that is small is compared at once."""

    SMALL_BYTES = 1 << 20

    def __init__(self, guarded: list[Copies], read_only: list[Copies]) -> None:
        self.large = [memory for memory in read_only if memory.size > self.SMALL_BYTES]
        self.small = [memory.blocks[0].view(torch.uint8) for memory in read_only if memory.size <= self.SMALL_BYTES]
        self.small += [band for memory in guarded for band in memory.bands]
        self.before = torch.cat(self.small) if self.small else None

    def changed(self) -> bool:
        if self.before is None:
            return False
        flags = [(torch.cat(self.small) != self.before).any(), *(memory.changed() for memory in self.large)]
        return any(torch.stack(flags).tolist())


class GuardedAllocations(TorchFunctionMode):
    """Gives what a call allocates guard bands, and NaN in place of what the memory last held: often the right answer."""

    UNSET = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
    ZEROED = (torch.zeros, torch.zeros_like, torch.Tensor.new_zeros)

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device
        self.made: list[Guarded] = []

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if torch.compiler.is_compiling() or (function not in self.UNSET and function not in self.ZEROED):
            return result
        if result.device.type != self.device or result.numel() == 0 or result.layout != torch.strided or "out" in (kwargs or {}):
            return result
        memory = Guarded(result.untyped_storage().nbytes(), 1, result.device)
        if function in self.ZEROED:
            memory.blocks.zero_()
        self.made.append(memory)
        return memory.like(result, 0)
