"""Finds which of a checkpoint's tensors make up a model's weight.

transformers renames tensors as it loads them, and joins the experts' into stacks. To learn how, this has it
save a stand-in whose values are row numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import revert_weight_conversion

from ..checkpoint.folder import Tensors

_COLUMNS = 3  # of a stand-in: few, and unlike any real size


@dataclass(frozen=True)
class Segment:
    """A module of the checkpoint, which holds some rows of one matrix."""

    module: str
    rows: int


@dataclass(frozen=True)
class Stack:
    """A tensor that holds all the experts. It is `transposed` if it is the other way round than in the model."""

    name: str
    transposed: bool


class StoredNames:
    """Where a folder keeps the weights of a model that was built on the meta device."""

    def __init__(self, model: Any, folder: Tensors) -> None:
        self.model = model
        self.folder = folder
        # With this set, revert_weight_conversion need not look the mapping up for every weight.
        model._weight_conversions = get_model_conversion_mapping(model, add_legacy=False)

    def of_matrix(self, name: str, n: int) -> list[Segment]:
        """Returns the parts in the order of their rows. There are none if the folder lacks any."""
        for saved in self._ways_to_save(name, _row_numbers(n)):
            if all(self._has_module(key) for key in saved):
                return _in_order(saved, n)[0]
        return []

    def of_experts(self, name: str, experts: int, n: int) -> list[list[Segment]] | Stack | None:
        """Returns each expert's parts, or the one tensor that holds them all."""
        for saved in self._ways_to_save(name, _row_numbers(experts, n)):
            key, first = next(iter(saved.items()))
            if first.dim() == 2 and all(self._has_module(key) for key in saved):
                return _in_order(saved, n)
            if first.dim() == 3 and len(saved) == 1 and self.folder.suffixes(key):
                return Stack(key, transposed=first.shape[1] == _COLUMNS)
        return None

    def _ways_to_save(self, name: str, stand_in: Tensor) -> Iterator[dict[str, Tensor]]:
        """As the model's makers saved it, then under transformers' own name; each also without the model's head."""
        for saved in revert_weight_conversion(self.model, {name: stand_in}), {name: stand_in}:
            yield saved
            yield {key.removeprefix(f"{self.model.base_model_prefix}."): part for key, part in saved.items()}

    def _has_module(self, key: str) -> bool:
        return bool(self.folder.suffixes(key.removesuffix(".weight") + "."))


def _row_numbers(*shape: int) -> Tensor:
    return torch.arange(torch.Size(shape).numel()).view(*shape, 1).repeat(*[1] * len(shape), _COLUMNS)


def _in_order(saved: dict[str, Tensor], n: int) -> list[list[Segment]]:
    """Groups the parts into matrices of n rows."""
    matrices: list[list[Segment]] = []
    next_row = 0
    for key, part in sorted(saved.items(), key=lambda item: item[1].min().item()):
        if not torch.equal(part, next_row + _row_numbers(len(part))):
            raise ValueError(f"transformers rearranges {key} as it loads it, in a way that tuna cannot follow")
        if next_row % n == 0:
            matrices.append([])
        matrices[-1].append(Segment(key.removesuffix(".weight"), len(part)))
        next_row += len(part)
    return matrices
