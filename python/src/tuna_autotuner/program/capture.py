"""The files that recording leaves for tuna. Each process of a program writes to the same folder.

launches/VARIANT/PROBLEM.json       what the manifest needs, or why the launch cannot be replayed
launches/VARIANT/PROBLEM.pickle     the kernel and its arguments
launches/VARIANT/PROBLEM.PID.count  how often one process has launched it
tensors/                            the arguments' storages
compile/                            launches that tuna may compile while the program runs
"""

import inspect
import json
import mmap
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..worker.faults import summarise
from ..worker.launches import tritons_variables
from . import fixed
from .autotuned import Autotuned, Spelt, spelt, varying
from .identity import Arguments, Identity, Keywords, digest, fingerprint, name_of

_COUNT_BYTES = 8


@dataclass
class Way:
    """How one config launches. Grids and heuristics are closures, so they are evaluated while the program runs."""

    keywords: Keywords
    grid: tuple[int, ...]
    pre_hook: Any = None


@dataclass
class Saved:
    """`ways` are by each config's values, in the order of their names. A kernel with no autotuner has one, for no values."""

    kernel: Any
    source: str
    arguments: Keywords
    ways: dict[tuple[Any, ...], Way]
    variables: dict[str, str]
    restored: list[str]
    """The arguments that an autotuner restores between its launches."""
    tilings: list[Spelt]
    """One of the author's configs for each of their sets of constexprs."""


@dataclass(frozen=True)
class Launch:
    """With an autotuner, `listed` has its configs, and the first of those runs."""

    kernel: Any
    args: Arguments
    kwargs: Keywords
    autotuned: Autotuned | None = None
    listed: tuple[Any, ...] = ()


class Files:
    def __init__(self, folder: Path, identity: Identity) -> None:
        self._folder = folder
        self._identity = identity
        self._stem = folder / "launches" / identity.variant / name_of(identity.sizes)
        self._stem.parent.mkdir(exist_ok=True)
        self._first_at = time.time()
        with self._stem.with_suffix(f".{os.getpid()}.count").open("a+b") as file:
            file.truncate(_COUNT_BYTES)
            self.count = memoryview(mmap.mmap(file.fileno(), _COUNT_BYTES)).cast("Q")
            """Mapped from its file, so that it is right however the process ends."""

    def claim(self, occasion: int) -> bool:
        """Reports whether this process is the first to come to that occasion for saving the launch."""
        try:
            self._stem.with_suffix(f".{occasion}.claim").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def save(self, launch: Launch) -> None:
        from .snapshot import CannotSave

        try:
            facts = self._save(launch)
        except CannotSave as reason:
            self.refuse(str(reason))
        except Exception as error:  # the program must run on, whatever its kernel holds
            self.refuse("saving it failed: " + summarise(error).partition("\n")[0])
        else:
            self._describe(facts)

    def refuse(self, reason: str) -> None:
        """What an earlier occasion has saved stays."""
        if not self._stem.with_suffix(".json").exists():
            self._describe({"refusal": reason})

    def _describe(self, facts: dict[str, Any]) -> None:
        about = {"sizes": self._identity.sizes, "first_at": self._first_at, "python": sys.executable, **facts}
        write_whole(self._stem.with_suffix(".json"), json.dumps(about).encode())

    def _save(self, launch: Launch) -> dict[str, Any]:
        from torch.utils._python_dispatch import _disable_current_modes

        from . import snapshot

        kernel = launch.kernel
        arguments = dict(zip(kernel.arg_names, launch.args, strict=False)) | launch.kwargs
        del arguments["grid"], arguments["warmup"]
        if any(value.__class__ is int and snapshot.is_address(value) for name, value in arguments.items() if "ptr" in name):
            raise snapshot.CannotSave("it is given an address as a number, which would mean nothing in another process")
        ways, facts = _of_autotuned(launch, launch.autotuned, arguments) if launch.autotuned else _of_fixed(launch, arguments)
        restored = launch.autotuned.autotuner.restore_value if launch.autotuned else []
        tilings: dict[str, Spelt] = {}
        for config, spelling in zip(launch.listed, facts.get("listed", ()), strict=True):
            tilings.setdefault(str(config.kwargs), spelling)
        variables = tritons_variables(with_cache=False)
        saved = Saved(kernel, fingerprint(kernel.fn), arguments, ways, variables, restored, list(tilings.values()))
        with _disable_current_modes():  # which may be counting the program's operations
            data = snapshot.save(saved, snapshot.tensors_of(arguments), self._folder / "tensors")
        write_whole(self._stem.with_suffix(".pickle"), data)
        return {"source": saved.source, **facts}


def _of_fixed(launch: Launch, arguments: Keywords) -> tuple[dict[tuple[Any, ...], Way], dict[str, Any]]:
    own = fixed.own_config(launch.kernel, launch.kwargs)
    return {(): Way({}, _grid(launch, arguments))}, {"parameters": fixed.values_round(own), "default": own}


def _of_autotuned(launch: Launch, autotuned: Autotuned, arguments: Keywords) -> tuple[dict[tuple[Any, ...], Way], dict[str, Any]]:
    listed = list(launch.listed)
    values = varying(listed)
    ways: dict[tuple[Any, ...], Way] = {}
    spellings: dict[str, list[Spelt]] = {"listed": [], "widened": []}
    for kind, configs in ("listed", listed), ("widened", autotuned.widened(listed, launch.args, launch.kwargs)):
        for config in configs:
            added = autotuned.added_by(config, launch.args, launch.kwargs)
            spellings[kind].append(spelt(config, values))
            ways.setdefault(tuple(spellings[kind][-1].values()), Way(added, _grid(launch, arguments | added), config.pre_hook))
    choice = digest(launch.kernel.fn.__module__, launch.kernel.fn.__name__, autotuned.tritons_key(launch.args, launch.kwargs))
    return ways, {"parameters": values, "default": spellings["listed"][0], "choice": choice, **spellings}


def _grid(launch: Launch, keywords: Keywords) -> tuple[int, ...]:
    grid = launch.kwargs["grid"]
    if callable(grid):
        parameters = inspect.signature(launch.kernel.fn).parameters
        grid = grid({name: keywords.get(name, parameter.default) for name, parameter in parameters.items()})
    return tuple(map(int, grid))


def write_whole(path: Path, data: bytes) -> None:
    """The process may be killed at any moment."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.write_bytes(data)
    partial.replace(path)
