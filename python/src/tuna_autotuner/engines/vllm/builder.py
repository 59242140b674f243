"""Turns a checkpoint's tensors into packed weights. On the meta device it gives outlines, from which layers are listed."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tuna_bundle import NotInBundleError
from tuna_torch import Quantized, Weight
from tuna_torch.checkpoint.alike import read_alike
from tuna_torch.checkpoint.reader import Reader
from tuna_torch.checkpoint.uploads import Uploads
from tuna_torch.models.conversion import Target, convert
from tuna_torch.runtime.gates import Gate
from tuna_torch.runtime.packer import Packed, Packer, Unpacked
from tuna_torch.weights.quantized import Values


@dataclass(frozen=True)
class Builder:
    """`remedy` is how the user gives a format, and `misfit` words the error of a bundle that lacks something."""

    reader: Reader
    target: Target | None
    packer: Packer
    uploads: Uploads
    remedy: str
    misfit: Callable[[str], Exception]
    has_blocks_of_noise: bool = False
    """Dummy weights stand for FP8 in blocks."""

    @property
    def device(self) -> torch.device:
        return self.packer.device

    def read(self, tensors: Mapping[str, Tensor], k: int) -> Quantized | Tensor:
        """Reads one module, whole. It stays a tensor if the checkpoint keeps it in 16 bits, beside others that it quantises."""
        tensors = {name: self.uploads.take(id(tensor), tensor) for name, tensor in tensors.items()}
        part = self.reader.read(tensors, None, k, self.device)
        if isinstance(part, Values) and part.stored_as is None and self.target is None:
            return part.values.to(self.device, self.packer.dtype)
        return self.convert(part)

    def read_experts(self, modules: Sequence[Mapping[str, Tensor]], n: int, k: int) -> Iterator[Quantized]:
        return map(self.convert, read_alike(self.reader, modules, n, k, self.device))

    def convert(self, weight: Quantized | Values) -> Quantized:
        return convert(weight, self.target, self.device, self.remedy)

    def pack(self, weight: Quantized) -> Weight:
        with self._explaining():
            return self.packer.pack(Unpacked(weight)).weight

    def pack_gated(self, weight: Quantized, gate: Gate) -> Weight | None:
        """Returns None if the bundle has no such kernel."""
        with self._explaining():
            packed = self.packer.pack_gated(Unpacked(weight), gate)
        return packed.weight if packed else None

    def pack_experts(self, up: Unpacked, down: Unpacked, gate: Gate | None) -> tuple[Packed, Packed]:
        with self._explaining():
            return self.packer.pack_experts(up, down, gate)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except NotInBundleError as error:
            raise self.misfit(str(error)) from None
