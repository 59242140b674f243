"""A model's tensors, by the names that a Hugging Face folder gives them."""

import abc
import bisect
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from .reader import PLAIN_DTYPES
from .settings import quantization_settings, read_json


class Tensors(abc.ABC):
    """One takes memory only when it is used."""

    config: Mapping[str, Any]
    settings: Mapping[str, Any]
    """Of its quantisation."""
    is_mapped = False
    """Whether a look at a tensor costs nothing."""

    def __init__(self, path: Path, names: Iterable[str]) -> None:
        self.path = path
        self._names = sorted(names)
        self._known = set(self._names)
        self.unread = set(self._names)

    def __contains__(self, name: str) -> bool:
        return name in self._known

    def take(self, name: str) -> Tensor:
        """Returns a tensor, and marks it as read."""
        self.unread.discard(name)
        return self.peek(name)

    @abc.abstractmethod
    def peek(self, name: str) -> Tensor: ...

    def is_plain(self, name: str) -> bool:
        """Reports whether there is such a tensor, in 16 bits or more."""
        return name in self and self.peek(name).dtype in PLAIN_DTYPES

    def suffixes(self, prefix: str) -> list[str]:
        """Returns the rest of each name that starts with `prefix`."""
        return names_under(self._names, prefix)

    def describe_widened(self) -> str:
        return ""


class Folder(Tensors):
    is_mapped = True

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / "config.json").is_file():
            raise FileNotFoundError(f"{path} has no config.json: give a model's folder, or its name on the Hub")
        self._files = {name: file for file in map(_open, self._shards()) for name in file.keys()}  # noqa: SIM118 (no dict)
        self.config = read_json(path / "config.json")
        self.settings = quantization_settings(path)
        super().__init__(path, self._files)

    def peek(self, name: str) -> Tensor:
        return self._files[name].get_tensor(name)

    def _shards(self) -> list[Path]:
        if (self.path / "model.safetensors").is_file():
            return [self.path / "model.safetensors"]
        index = self.path / "model.safetensors.index.json"
        if index.is_file():
            return [self.path / name for name in sorted(set(read_json(index)["weight_map"].values()))]
        # AutoGPTQ names its one file after the settings.
        others = [file for file in self.path.glob("*.safetensors") if not file.name.startswith("adapter_")]
        if len(others) != 1:
            raise FileNotFoundError(f"{self.path} has neither model.safetensors nor model.safetensors.index.json")
        return others


def names_under(names: list[str], prefix: str) -> list[str]:
    """Returns what follows a prefix, in those of the sorted names that have it."""
    first = bisect.bisect_left(names, prefix)
    end = bisect.bisect_left(names, prefix + "\U0010ffff")
    return [name.removeprefix(prefix) for name in names[first:end]]


def _open(path: Path) -> Any:
    try:
        return safe_open(path, "pt")
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or was not downloaded whole: {error}") from error
