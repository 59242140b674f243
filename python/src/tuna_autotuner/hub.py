"""Finds a model that is a folder or a name on the Hugging Face Hub. It needs no PyTorch, and for a folder no other package."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "force_download", "subfolder", "gguf_file")
"""The keywords of transformers' from_pretrained that say where a model's files are."""

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_GGUF_SHARD = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_DOWNLOADS_AT_ONCE = 8


class Source:
    """`folder` has the first of `leading` that the model has, and then those of `beside` that it has.

    `path` is the folder, or the model's GGUF file.
    """

    def __init__(
        self, model: str | os.PathLike[str], beside: Iterable[str], leading: Sequence[str] = ("config.json",), **options: Any
    ) -> None:
        self._name = os.fspath(model)
        self._subfolder = options.pop("subfolder", None) or ""
        self._gguf_file = options.pop("gguf_file", None) or ""
        self._options = options
        given = Path(model).expanduser()
        self._is_on_hub = not given.exists() and given.suffix.lower() != ".gguf" and bool(_NAME.fullmatch(self._name))
        self.folder = given.absolute() / self._subfolder
        if self._is_on_hub:
            name, fetched = self._fetch_first([self._gguf_file] if self._gguf_file else leading)
            self.folder = fetched.parents[len(Path(name).parts) - 1]
            # A branch may move while the files are fetched, so the rest are of the first one's commit.
            self._commit = self.folder.parts[-1 - len(Path(self._subfolder).parts)]
            self._fetch_beside(() if self._gguf_file else beside)
        self.path = self.folder / self._gguf_file

    def version(self) -> Any:
        """Returns something that changes whenever the checkpoint does."""
        if self._is_on_hub:
            return self._name, self._commit, self._subfolder, self._gguf_file
        files = [self.path] if self.path.is_file() else sorted([*self.path.glob("*.json"), *self.path.glob("*.safetensors")])
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    def has_all_weights(self) -> bool:
        names = self._shards() if (self.folder / _INDEX).is_file() else [_WEIGHTS]
        return all((self.folder / name).is_file() for name in names)

    def fetch_weights(self) -> None:
        if not self._is_on_hub:
            return
        if self._gguf_file:
            names = gguf_shards(self._gguf_file)
        elif self.fetch_if_there(_WEIGHTS):
            return
        else:
            names = self._shards() if self.fetch_if_there(_INDEX) else self._other_weights()
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            missing = [name for name, is_there in zip(names, pool.map(self.fetch_if_there, names), strict=True) if not is_there]
        if missing:
            raise FileNotFoundError(f"{missing[0]} of {self._name} is not in the cache, and cannot be had from the Hub")

    def _shards(self) -> list[str]:
        return sorted(set(json.loads((self.folder / _INDEX).read_bytes())["weight_map"].values()))

    def _other_weights(self) -> list[str]:
        """AutoGPTQ names its one file after the settings."""
        from huggingface_hub import constants, list_repo_files

        files = list(self.folder.glob("*.safetensors"))
        if not files and not (constants.HF_HUB_OFFLINE or self._options.get("local_files_only")):
            listed = map(Path, list_repo_files(self._name, revision=self._commit, token=self._options.get("token")))
            files = [file for file in listed if file.parent == Path(self._subfolder) and file.suffix == ".safetensors"]
        if len(files) != 1:
            raise FileNotFoundError(
                f"neither {_WEIGHTS} nor {_INDEX} of {self._name} is in the cache, or can be had from the Hub"
            )
        return [files[0].name]

    def _fetch_first(self, names: Sequence[str]) -> tuple[str, Path]:
        from huggingface_hub import errors, hf_hub_download

        try:
            return names[0], Path(hf_hub_download(self._name, names[0], subfolder=self._subfolder, **self._options))
        except errors.GatedRepoError:
            cause = "is gated on the Hub: ask for access there, then set HF_TOKEN or run `hf auth login`"
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            cause = "is neither a folder here nor a model on the Hub; for a private one, set HF_TOKEN or run `hf auth login`"
        except errors.RevisionNotFoundError:
            cause = f"has no revision {self._options['revision']!r} on the Hub"
        except errors.EntryNotFoundError as error:
            is_unreachable = isinstance(error, errors.LocalEntryNotFoundError)
            if names[1:] and (not is_unreachable or self._is_cached(names[1])):
                with contextlib.suppress(FileNotFoundError):
                    return self._fetch_first(names[1:])
            cause = f"has no {names[0]} on the Hub"
            if is_unreachable:
                why = error.__cause__ or "offline"
                cause = f"is neither a folder here nor in the Hub's cache, and the Hub cannot be asked ({why})"
        raise FileNotFoundError(f"{self._name} {cause}")

    def _fetch_beside(self, names: Iterable[str]) -> None:
        """The config may be from the cache, where an engine has put it with a token that this process was not given."""
        from huggingface_hub import errors

        with contextlib.suppress(errors.RepositoryNotFoundError):
            for name in names:
                self.fetch_if_there(name)

    def _is_cached(self, name: str) -> bool:
        return isinstance(self._look_up(name, self._options.get("revision")), str)

    def _look_up(self, name: str, revision: str | None) -> Any:
        """Returns the file's path, a mark that the revision lacks it, or None if the cache does not know."""
        from huggingface_hub import try_to_load_from_cache

        return try_to_load_from_cache(self._name, str(Path(self._subfolder, name)), self._options.get("cache_dir"), revision)

    def fetch_if_there(self, name: str) -> bool:
        """The cache also remembers which files a commit lacks, so a later start asks the Hub for none of these."""
        if not self._is_on_hub:
            return (self.folder / name).is_file()
        from huggingface_hub import errors, hf_hub_download

        known = self._look_up(name, self._commit)
        if known is not None and not self._options.get("force_download"):
            return isinstance(known, str)
        try:
            hf_hub_download(self._name, name, subfolder=self._subfolder, **{**self._options, "revision": self._commit})
        except errors.EntryNotFoundError:
            return False
        return True


def gguf_shards(name: str) -> list[str]:
    """A large model comes in several files, and any one's name gives the others'."""
    shard = _GGUF_SHARD.search(name)
    numbers = range(1, int(shard[1]) + 1) if shard else ()
    return [_GGUF_SHARD.sub(rf"-{number:05}-of-\1.gguf", name) for number in numbers] or [name]
