"""Processes that act as vLLM's workers. They last for all the tests, since vLLM is slow to import."""

import functools
import gc
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import on_rank
import tomllib
from on_rank import Request, Served
from support import ROOT

from tuna_autotuner import lister

_LONGEST_SECONDS = 300
_scratch = tempfile.TemporaryDirectory()


def serve(request: Request, ranks: int = 1) -> list[Served]:
    """Returns each rank's result, or raises the first rank's error."""
    results = [worker.submit(on_rank.serve, request) for worker in _workers(ranks)]
    return [result.result(_LONGEST_SECONDS) for result in results]


def on_a_rank(function: Any, *arguments: Any) -> Any:
    return _workers(1)[0].submit(function, *arguments).result(_LONGEST_SECONDS)


def listed(request: Request, ranks: int) -> list[dict[str, Any]]:
    """Returns the layers that `tuna shapes --for vllm` would be told of. One process serves for all its starts."""
    attributes = {"format": request.environment.get("TUNA_FORMAT"), "group": request.environment.get("TUNA_GROUP")}
    question = {
        "by": "vllm",
        "folder": str(request.folder),
        "attributes": {name: int(value) if name == "group" else value for name, value in attributes.items() if value},
        "head": request.environment.get("TUNA_HEAD", ""),
        "ranks": ranks,
        "expert_parallel": request.options.get("enable_expert_parallel", False),
    }
    _lister().submit(gc.freeze)  # as on_rank.serve does
    return _lister().submit(lister.answer, question).result(_LONGEST_SECONDS)["result"]["layers"]


@functools.cache
def _lister() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@functools.cache
def _workers(ranks: int) -> list[ProcessPoolExecutor]:
    os.environ.update(VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo", HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1")
    os.environ.update(VLLM_USE_FUSED_MOE_GROUPED_TOPK="0")  # that router is a compiled op
    os.environ.update(PYTHONPATH=os.pathsep.join(sys.path))  # for the processes that vLLM starts
    context = multiprocessing.get_context("spawn")
    rendezvous = Path(_scratch.name, f"rendezvous-{ranks}")
    return [ProcessPoolExecutor(1, context, on_rank.start, (_entry_points(), rendezvous, rank, ranks)) for rank in range(ranks)]


@functools.cache
def _entry_points() -> Path:
    """Returns a folder in which vLLM finds the plugin, as pyproject.toml declares it, and the host platform."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["vllm.general_plugins"]
    info = Path(_scratch.name, "site", "plugins-0.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: plugins\nVersion: 0\n")
    groups = f"[vllm.general_plugins]\ntuna = {declared['tuna']}\n[vllm.platform_plugins]\nhost = on_rank:platform\n"
    (info / "entry_points.txt").write_text(groups)
    return info.parent
