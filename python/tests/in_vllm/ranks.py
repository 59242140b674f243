"""Processes that act as vLLM's workers. They last for all the tests, since vLLM is slow to import."""

import functools
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import on_rank
from on_cpu import ListedBundle
from on_rank import Request, Served
from support import ROOT

_LONGEST_SECONDS = 300
_scratch = tempfile.TemporaryDirectory()


def serve(request: Request, ranks: int = 1) -> list[Served]:
    """Returns each rank's result, or raises the first rank's error."""
    bundle = None if request.shapes is None else listed(request.folder, ranks, *request.shapes)
    results = [worker.submit(on_rank.serve, request, bundle) for worker in _workers(ranks)]
    return [result.result(_LONGEST_SECONDS) for result in results]


@functools.cache
def listed(folder: Path, ranks: int, *flags: str) -> ListedBundle:
    return ListedBundle(folder, "--tp", str(ranks), *flags, runner="vllm")


@functools.cache
def _workers(ranks: int) -> list[ProcessPoolExecutor]:
    _install()
    os.environ.update(VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo", HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1")
    os.environ.update(VLLM_USE_FUSED_MOE_GROUPED_TOPK="0")  # that router is a compiled op
    os.environ.update(PYTHONPATH=os.pathsep.join(sys.path))  # for the processes that vLLM starts
    context = multiprocessing.get_context("spawn")
    rendezvous = Path(_scratch.name, f"rendezvous-{ranks}")
    return [ProcessPoolExecutor(1, context, on_rank.start, (rendezvous, rank, ranks)) for rank in range(ranks)]


@functools.cache
def _install() -> None:
    """Installs the package and the host platform, so that vLLM finds both by their entry points."""
    source, site = Path(_scratch.name, "source"), Path(_scratch.name, "site")
    shutil.copytree(ROOT / "python", source, ignore=shutil.ignore_patterns(".*", "tests", "build", "*.egg-info"))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", str(site), str(source)], check=True)
    info = site / "host_platform-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: host_platform\nVersion: 0\n")
    (info / "entry_points.txt").write_text("[vllm.platform_plugins]\nhost = on_rank:platform\n")
    sys.path.append(str(site))
