"""Receives a layer's tensors from vLLM's loaders.

vLLM's own methods have each tensor cut and copied into a parameter of the rank's size. Not every format can be
cut like that, so these parameters are empty, and the tensors are kept whole until the layer is read. They are
mapped from the checkpoint's files, so until then they take no memory.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor, nn
from vllm.model_executor.models.utils import WeightsMapper

from tuna_torch.checkpoint.reader import OF_ACTIVATIONS

from .headers import Header, Stored, is_plain

# vLLM loads these into other parameters.
_NOT_THE_WEIGHTS = ("bias", "q_scale", "k_scale", "v_scale")
_ROWS_LAST = ("qweight", "qzeros", "scales")
_WITHOUT_ROWS = re.compile(r"g_idx|shape|quant_map|quant_state")


def without_dots() -> WeightsMapper:
    """bitsandbytes has names such as weight.absmax, which no parameter can have."""
    return WeightsMapper(
        orig_to_new_regex={
            re.compile(r"\.weight\.(absmax|quant_map|nested_absmax|nested_quant_map)$"): r".weight_\1",
            re.compile(r"\.weight\.quant_state\."): ".weight_quant_state_",
        }
    )


class Inbox:
    """`parts` has the tensors of each module of the checkpoint, under a key that the layer's method chooses."""

    def __init__(self, layer: nn.Module, stored: Stored, dtype: torch.dtype) -> None:
        self.parts: defaultdict[Hashable, dict[str, Tensor]] = defaultdict(dict)
        self._layer = layer
        # A 16-bit layer needs no looking up, so it loads even where vLLM gives it another name.
        headers = [("weight", Header(dtype))] if is_plain(stored) else stored
        self._headers = {name: header for name, header in headers if name not in _NOT_THE_WEIGHTS}
        self._parameters: list[str] = []
        self._is_in_checkpoint = bool(stored)

    def open(self, receive: Callable[..., Any], prefix: str = "") -> None:
        """Adds a parameter for each tensor. vLLM calls `receive` with the tensor's name, then as it calls any weight loader."""
        for name, header in self._headers.items():
            parameter = nn.Parameter(torch.empty(0, dtype=header.dtype), requires_grad=False)
            parameter.weight_loader = functools.partial(receive, name)
            parameter.weight_loader.supports_moe_loading = True
            parameter.output_dim = _axis_of_rows(name, header)  # some models reorder their heads along it
            self._parameters.append(prefix + name.replace(".", "_"))
            self._layer.register_parameter(self._parameters[-1], parameter)

    @property
    def was_passed_over(self) -> bool:
        """vLLM builds some layers that it then drops, such as those of a vision tower that is turned off."""
        return self._is_in_checkpoint and not self.parts

    def received(self) -> dict[Hashable, dict[str, Tensor]]:
        # A weight may read without one of its tensors, such as g_idx, and be wrong.
        lost = self._headers.keys() - OF_ACTIVATIONS - {name for tensors in self.parts.values() for name in tensors}
        if lost:
            raise ValueError(f"vLLM did not load its {', '.join(sorted(lost))}")
        return dict(self.parts)

    def close(self) -> None:
        """Removes the parameters, and lets go of the tensors."""
        for name in self._parameters:
            delattr(self._layer, name)
        self.parts.clear()


def _axis_of_rows(name: str, header: Header) -> int | None:
    if header.is_one_number or _WITHOUT_ROWS.search(name):
        return None
    return 1 if name in _ROWS_LAST else 0
