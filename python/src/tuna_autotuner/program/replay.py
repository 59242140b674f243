"""The Python kernel of every recorded launch. Besides its sizes, a problem has the folder of its variant."""

import functools
import os
from pathlib import Path
from typing import Any

import torch
import triton

from ..worker.faults import Fault
from ..worker.problem import TOLERANCES
from ..worker.tensors import tensors_in
from . import fixed, snapshot
from .capture import Saved
from .identity import fingerprint, name_of
from .outputs import Probe

Config = dict[str, Any]


class Launcher:
    """The worker looks into dicts and dataclasses for tensors to copy, and passes this as it is."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self.has_autotuner = () not in saved.ways

    def __call__(self, arguments: dict[str, Any], config: Config | None = None) -> None:
        """With no config, it launches the one that the program ran."""
        way = next(iter(self._saved.ways.values()))
        options = {}
        if config and self.has_autotuner:
            way = self._saved.ways[tuple(config[name] for name in sorted(config))]
        elif config:
            options = fixed.options_of(config)
        keywords = arguments | way.keywords | options
        if way.pre_hook:
            way.pre_hook(keywords)
        os.environ.update(self._saved.variables)
        self._saved.kernel.run(grid=way.grid, warmup=False, **keywords)


def setup(problem: dict[str, Any], device: str) -> dict[str, Any]:
    saved = _load(problem, device)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=device))
    launch = Launcher(saved)
    if device == "meta":
        return {"launch": launch, "arguments": saved.arguments, "outputs": list(tensors_in(saved.arguments))}
    others = [functools.partial(launch, config=config) for config in saved.tilings[1:]]
    found = Probe(saved.arguments, launch).findings(saved.restored, others)
    written = {"outputs": found.outputs, "scratch": found.scratch}  # as internal/manifest/recorded.go names them
    return {"launch": launch, "arguments": found.arguments, **written, TOLERANCES: found.tolerances}


def _load(problem: dict[str, Any], device: str) -> Saved:
    sizes = dict(problem)
    folder = Path(sizes.pop("recorded in"))
    try:
        data = (folder / f"{name_of(sizes)}.pickle").read_bytes()
        saved: Saved = snapshot.load(data, folder.parents[1] / "tensors", device)
        is_unchanged = fingerprint(saved.kernel.fn) == saved.source
    except FileNotFoundError:
        raise Fault("input", "its arguments are not in the capture: record the program again") from None
    except (OSError, ValueError, SyntaxError, AttributeError, IndexError):  # Triton reads a kernel's source from its file
        is_unchanged = False
    if not is_unchanged:
        raise Fault("input", "its source has changed or gone since it was recorded: record the program again")
    return saved


def call(inputs: dict[str, Any], config: Config) -> list[torch.Tensor]:
    inputs["launch"](inputs["arguments"], config)
    return list(inputs["outputs"])
