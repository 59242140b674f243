"""A Hugging Face model's folder: its tensors, by name."""

import bisect
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from .settings import read_json, refuse_adapter


class Folder:
    """Tensors are mapped from their files, so one takes memory only when it is used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        refuse_adapter(path)
        if not (path / "config.json").is_file():
            raise FileNotFoundError(f"{path} has no config.json: give a model's folder, or its name on the Hub")
        self._files = {name: file for file in map(_open, self._shards()) for name in file.keys()}  # noqa: SIM118 (no dict)
        self._names = sorted(self._files)
        self.unread = set(self._names)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def take(self, name: str) -> Tensor:
        """Returns a tensor, and marks it as read."""
        self.unread.discard(name)
        return self.peek(name)

    def peek(self, name: str) -> Tensor:
        return self._files[name].get_tensor(name)

    def suffixes(self, prefix: str) -> list[str]:
        """Returns the rest of each name that starts with `prefix`."""
        return names_under(self._names, prefix)

    def _shards(self) -> list[Path]:
        if (self.path / "model.safetensors").is_file():
            return [self.path / "model.safetensors"]
        index = self.path / "model.safetensors.index.json"
        if index.is_file():
            return [self.path / name for name in sorted(set(read_json(index)["weight_map"].values()))]
        # AutoGPTQ names its one file after the settings.
        others = list(self.path.glob("*.safetensors"))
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
