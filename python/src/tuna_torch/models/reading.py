"""Gives each of a model's weights in a kernel's format, from a checkpoint, one at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from ..checkpoint.folder import Tensors
from ..checkpoint.layouts import from_ggml, from_mxfp4
from ..checkpoint.reader import GGML_BLOCKS, Reader
from ..checkpoint.uploads import Uploads
from ..runtime.experts import stack_parts
from ..runtime.packer import Unpacked
from ..weights.quantized import Quantized, Values, stack
from ..weights.slicing import join_rows
from .conversion import Target, convert
from .stored_names import Segment, Stack, StoredNames
from .targets import block_and_path, is_of_a_tower


class ModelReader:
    """Without a `target`, weights stay as they are stored. For the meta device it gives outlines."""

    def __init__(self, model: Any, folder: Tensors, reader: Reader, target: Target | None, device: torch.device) -> None:
        self.folder = folder
        self.reader = reader
        self.target = target
        self.device = device
        self.names = StoredNames(model, folder)
        self._uploads = Uploads(self._in_blocks(), device)

    def _in_blocks(self) -> Iterator[tuple[str, str, torch.Tensor]]:
        """Yields the tensors that will most likely be packed."""
        for name in sorted(self.folder.unread) if self.folder.is_mapped else ():
            block, _ = block_and_path(name)
            if block and not is_of_a_tower(name) and (self.target or not self.folder.is_plain(name)):
                yield block, name, self.folder.peek(name)

    def linear(self, name: str, n: int, k: int, *, transposed: bool, has_bias: bool, may_round: bool) -> Unpacked | None:
        """Returns None for a layer that stays in 16 bits. Only a 16-bit weight is ever stored `transposed`."""
        parts = self.names.of_matrix(f"{name}.weight", n)
        if all(map(self._is_plain, parts)) and not (parts and self.target and may_round):
            return None
        weight = join_rows([self._converted(self._read(part, k, transposed, has_bias)) for part in parts])
        return Unpacked(weight, torch.cat([self._bias(f"{part.module}.bias", part.rows) for part in parts]) if has_bias else None)

    def is_quantized(self, name: str, n: int) -> bool:
        return not all(map(self._is_plain, self.names.of_matrix(f"{name}.weight", n)))

    def widened(self, name: str, n: int, *, has_bias: bool) -> torch.Tensor:
        """Returns the values of a quantised module that no kernel runs."""
        parts = self.names.of_matrix(f"{name}.weight", n)
        return torch.cat([self.reader.values(self._take(part, has_bias), self.device) for part in parts])

    def experts(
        self, name: str, count: int, n: int, k: int, *, transposed: bool, has_bias: bool, may_round: bool
    ) -> Unpacked | None:
        """Returns None for a stack that stays in 16 bits. A `transposed` one is [experts, k, n] in the model."""
        origin = self.names.of_experts(name, count, n)
        may_round = may_round and self.target is not None
        if isinstance(origin, Stack):
            matrices = self._read_stack(origin, (count, n, k), transposed, may_round)
            if matrices is None:
                return None
            bias = self._bias(f"{origin.name}_bias", count, n) if has_bias else None
            return Unpacked(stack([self._converted(matrix) for matrix in matrices]), bias)
        if origin is None or (not may_round and all(self._is_plain(part) for parts in origin for part in parts)):
            return None
        if transposed:
            raise ValueError("tuna cannot tell which way round its experts are stored")
        if has_bias:
            raise ValueError("tuna cannot read the biases of experts that are stored one by one")
        return stack_parts([self._converted(self._read(part, k)) for part in parts] for parts in origin)

    def _bias(self, name: str, *shape: int) -> torch.Tensor:
        """Leaves it unread, since transformers loads it too, and would call it missing."""
        if name not in self.folder or self.folder.peek(name).shape != shape:
            raise ValueError(f"the checkpoint lacks {name}, of shape {list(shape)}")
        return self.folder.peek(name).to(self.device)

    def _is_plain(self, part: Segment) -> bool:
        return self.folder.is_plain(f"{part.module}.weight")

    def _take(self, part: Segment, has_bias: bool) -> dict[str, torch.Tensor]:
        prefix = f"{part.module}."
        # AutoGPTQ saves zeros for biases that the model does not have.
        names = [name for name in self.folder.suffixes(prefix) if not (has_bias and name == "bias")]
        tensors = {name: self._uploads.take(prefix + name, self.folder.take(prefix + name)) for name in names}
        if "bias" in tensors and not tensors["bias"].any():
            del tensors["bias"]
        return tensors

    def _read(self, part: Segment, k: int, transposed: bool = False, has_bias: bool = False) -> Quantized | Values:
        tensors = self._take(part, has_bias)
        if transposed and self._is_plain(part):
            tensors["weight"] = tensors["weight"].T
        return self.reader.read(tensors, part.rows, k, self.device)

    def _read_stack(
        self, origin: Stack, shape: tuple[int, int, int], transposed: bool, may_round: bool
    ) -> Iterable[Quantized | Values] | None:
        if f"{origin.name}_blocks" in self.folder:  # as gpt-oss stores them
            blocks, scales = (self.folder.take(f"{origin.name}_{ending}") for ending in ("blocks", "scales"))
            _expect_shape((*blocks.shape[:2], 32 * blocks.shape[2]), shape)
            return (from_mxfp4(*expert) for expert in zip(blocks, scales, strict=True))
        for format in self.folder.suffixes(f"{origin.name}_{GGML_BLOCKS}"):
            experts = [from_ggml(expert, format) for expert in self.folder.take(f"{origin.name}_{GGML_BLOCKS}{format}")]
            _expect_shape((len(experts), experts[0].n, experts[0].k), shape)
            return experts
        if not self.folder.is_plain(origin.name):
            raise ValueError("its experts are quantised as one tensor, in a format that tuna cannot read")
        if not may_round:
            return None
        stored = self.folder.take(origin.name)
        as_in_model = stored.mT if transposed else stored
        # transformers turns some models' stacks only if they do not fit as they are.
        stored = as_in_model.mT if origin.transposed and as_in_model.shape != shape else as_in_model
        if origin.transposed and shape[1] == shape[2]:
            raise ValueError("tuna cannot tell which way round its experts are stored")
        _expect_shape(tuple(stored.shape), shape)
        return (Values(expert) for expert in stored)

    def _converted(self, weight: Quantized | Values) -> Quantized:
        return convert(weight, self.target, self.device, "give a format")


def _expect_shape(stored: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if stored != shape:
        raise ValueError(f"its experts are stored with shape {list(stored)}, and the model has {list(shape)}")
