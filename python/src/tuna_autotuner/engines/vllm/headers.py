"""What a checkpoint holds for each layer, known from the headers of its files."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from vllm.transformers_utils.config import get_safetensors_params_metadata

from tuna_torch.checkpoint.folder import names_under
from tuna_torch.checkpoint.reader import PACKED_CODES, PLAIN_DTYPES, Reader
from tuna_torch.checkpoint.settings import BESIDE_THE_CONFIG, quantization_settings, refuse_adapter

from ...hub import Source

_CACHE_SCALE = re.compile(r"\.(([qkv]|kv|prob)_|[kv]_cache\.)scale$")
_DTYPES = {
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F32": torch.float32,
    "F64": torch.float64,
    "F8_E4M3": torch.float8_e4m3fn,
    "I8": torch.int8,
    "I32": torch.int32,
    "I64": torch.int64,
}


@dataclass(frozen=True)
class Header:
    """What a file says of one tensor."""

    dtype: torch.dtype
    is_one_number: bool = False
    name: str = ""
    """As the file has it."""


# A layer's tensors, each under the last part of its name, such as qweight. The parts of a fused layer repeat names.
Stored = list[tuple[str, Header]]


class Checkpoint:
    """`model` is a folder, or a name on the Hugging Face hub."""

    def __init__(self, model: str, revision: str | None) -> None:
        self._source = Source(model, BESIDE_THE_CONFIG, revision=revision)
        self.folder = self._source.folder
        self.version = self._source.version()
        refuse_adapter(self.folder)
        settings = quantization_settings(self.folder)
        self.is_quantized = bool(settings)
        self.reader = Reader(settings)
        headers = get_safetensors_params_metadata(model, revision=revision)
        self._keep({name: _header(name, fields) for name, fields in headers.items() if name != "__metadata__"})
        self._stored_headers = self._headers
        self.stored_names = self._names
        self.has_cache_scales = any(map(_CACHE_SCALE.search, headers))

    def has_changed(self) -> bool:
        return bool(self._source.version() != self.version)

    def forget_tensors(self) -> None:
        """For a load format that does not give layers the checkpoint's own tensors."""
        self._stored_headers = {}
        self._keep({})
        self.has_cache_scales = False

    def rename(self, mapper: Any) -> None:
        """Follows a model whose layers have other names in vLLM."""
        self._keep(mapper.apply_dict(self._headers))

    def undo_renaming(self) -> None:
        self._keep(self._stored_headers)

    def under(self, modules: Iterable[str]) -> Stored:
        """Lists the tensors of some modules, by the rest of their names."""
        return [
            (rest, self._headers[f"{module}.{rest}"]) for module in modules for rest in names_under(self._names, f"{module}.")
        ]

    def stored_under(self, module: str) -> list[str]:
        """The same for one module, by the name that the files give it."""
        return names_under(self.stored_names, f"{module}.")

    def quantized_modules(self) -> Iterator[tuple[str, Header]]:
        """Yields each one's name in vLLM, with the header of its codes."""
        for name, header in self._headers.items():
            module, _, last = name.rpartition(".")
            if last in PACKED_CODES or (last == "weight" and header.dtype.itemsize == 1):
                yield module, header

    def _keep(self, headers: dict[str, Header]) -> None:
        self._headers = headers
        self._names = sorted(headers)


def _header(name: str, fields: dict[str, Any]) -> Header:
    return Header(_DTYPES.get(fields["dtype"], torch.uint8), math.prod(fields["shape"]) == 1, name)


def is_plain(stored: Stored) -> bool:
    """Reports whether all of a layer is in 16 bits or more. Every quantised format has a tensor of a narrower type."""
    return all(header.dtype in PLAIN_DTYPES for _, header in stored)
