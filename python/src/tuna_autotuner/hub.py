"""Finds a model that is a folder or a name on the Hugging Face Hub. It needs no PyTorch, and for a folder no other package."""

import json
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "force_download", "subfolder")
"""The keywords of transformers' from_pretrained that say where a model's files are."""

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_DOWNLOADS_AT_ONCE = 8


class Source:
    """`folder` has the config, and those of the files named in `beside` that the model has."""

    def __init__(self, model: str | os.PathLike[str], beside: Iterable[str], **options: Any) -> None:
        self._name = os.fspath(model)
        self._subfolder = options.pop("subfolder", None) or ""
        self._options = options
        path = Path(model).expanduser()
        self._is_on_hub = not path.exists() and bool(_NAME.fullmatch(self._name))
        self.folder = path.absolute() / self._subfolder
        if not self._is_on_hub:
            return
        self.folder = self._fetch_config().parent
        # A branch may move while the files are fetched, so the rest are of the config's commit.
        self._commit = self.folder.parts[-1 - len(Path(self._subfolder).parts)]
        for name in beside:
            self._fetch_if_there(name)

    def version(self) -> Any:
        """Returns something that changes whenever the checkpoint does."""
        if self._is_on_hub:
            return self._name, self._commit, self._subfolder
        files = sorted([*self.folder.glob("*.json"), *self.folder.glob("*.safetensors")])
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    def has_all_weights(self) -> bool:
        names = self._shards() if (self.folder / _INDEX).is_file() else [_WEIGHTS]
        return all((self.folder / name).is_file() for name in names)

    def fetch_weights(self) -> None:
        if not self._is_on_hub or self._fetch_if_there(_WEIGHTS):
            return
        names = self._shards() if self._fetch_if_there(_INDEX) else self._other_weights()
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            missing = [name for name, is_there in zip(names, pool.map(self._fetch_if_there, names), strict=True) if not is_there]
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

    def _fetch_config(self) -> Path:
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self._name, "config.json", subfolder=self._subfolder, **self._options))
        except errors.GatedRepoError:
            cause = "is gated on the Hub: ask for access there, then set HF_TOKEN or run `hf auth login`"
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            cause = "is neither a folder here nor a model on the Hub; for a private one, set HF_TOKEN or run `hf auth login`"
        except errors.RevisionNotFoundError:
            cause = f"has no revision {self._options['revision']!r} on the Hub"
        except errors.LocalEntryNotFoundError as error:
            cause = (
                f"is neither a folder here nor in the Hub's cache, and the Hub cannot be asked ({error.__cause__ or 'offline'})"
            )
        except errors.EntryNotFoundError:
            cause = "has no config.json on the Hub"
        raise FileNotFoundError(f"{self._name} {cause}")

    def _fetch_if_there(self, name: str) -> bool:
        """The cache also remembers which files a commit lacks, so a later start asks the Hub for none of these."""
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        name = str(Path(self._subfolder, name))
        known = try_to_load_from_cache(self._name, name, self._options.get("cache_dir"), self._commit)
        if known is not None and not self._options.get("force_download"):
            return isinstance(known, str)
        try:
            hf_hub_download(self._name, name, **{**self._options, "revision": self._commit})
        except errors.EntryNotFoundError:
            return False
        return True
