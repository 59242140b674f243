"""Compiles one recorded launch into Triton's cache, with no GPU and no PyTorch."""

import base64
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import triton
from triton._C.libtriton import ir, nvidia
from triton.backends.nvidia.compiler import CUDABackend

from .compile_errors import root_cause
from .faults import Fault, Rejected, short_of_shared_memory, summarise
from .launches import cache_key
from .offline import compile_for


def compile_launch(launch: dict[str, Any]) -> dict[str, Any]:
    os.environ.update(launch["environment"])
    source, target, options = unpack(launch)

    def attempt() -> None:
        with stopping_early(source.name, launch["max_shared"]):
            triton.compile(source, target=target, options=options)

    try:
        attempt()
    except Rejected as rejected:
        return {"readings": [rejected.reading()]}
    except (OSError, MemoryError):
        raise  # a full disk is not the config's fault
    except Exception as error:
        log = diagnostics_of(attempt) if isinstance(error, RuntimeError) else ""
        return {"readings": [Rejected("compile", root_cause(error, log)).reading()]}
    return {}


def unpack(launch: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Rebuilds a launch, and makes sure that it is the one that the worker saw."""
    try:
        source, target, options = pickle.loads(base64.b64decode(launch["pickle"]))
        compile_for(target.arch)
        same = cache_key(source, target, options) == launch["key"]
    except Exception as error:
        raise Fault("not portable", summarise(error)) from None
    if not same:
        raise Fault("not portable", "its copy has another cache key")
    return source, target, options


def diagnostics_of(attempt: Callable[[], None]) -> str:
    """Fails again, to catch what MLIR writes to descriptor 2. The first time that goes to tuna, which needs it after a crash."""
    before = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 2)
        with suppress(Exception):
            attempt()
        os.dup2(before, 2)
        os.close(before)
        log.seek(0)
        return log.read()


@contextmanager
def stopping_early(name: str, max_shared: int) -> Iterator[None]:
    """Rejects a kernel as soon as Triton can lay out its shared memory, before the lowering that takes most of the time."""
    lower = CUDABackend.make_llir

    def lower_if_it_fits(backend: Any, module: Any, metadata: dict[str, Any], *more: Any) -> Any:
        needed = shared_memory(module, lambda copy: lower(backend, copy, dict(metadata), *more))
        if needed > max_shared:
            raise short_of_shared_memory(name, needed, max_shared)
        return lower(backend, module, metadata, *more)

    with mock.patch.object(CUDABackend, "make_llir", lower_if_it_fits):
        yield


class Allocated(BaseException):
    """Ends a lowering once shared memory is laid out."""


def shared_memory(module: Any, lower: Callable[[Any], Any]) -> int:
    """Returns the bytes of shared memory that a module needs, or 0 if that cannot be told yet.

    The figure is Triton's own: its lowering is run on a copy, as far as the pass that lays the memory out. Later passes can
    only add to it, so no kernel that fits is rejected. Without the figure, the host finds out after the whole compilation.
    """
    passes = nvidia.passes.ttgpuir
    add_allocation = getattr(passes, "add_allocate_shared_memory_nv", None)
    if add_allocation is None:
        return 0

    def allocate_and_stop(manager: Any, *settings: Any) -> None:
        add_allocation(manager, *settings)
        manager.run(copy, "measure_shared_memory")
        raise Allocated

    with tempfile.NamedTemporaryFile("w", suffix=".ttgir") as file:
        file.write(str(module))
        file.flush()
        try:
            copy = ir.parse_mlir_module(file.name, module.context)
            copy.context = module.context
            with mock.patch.object(passes, "add_allocate_shared_memory_nv", allocate_and_stop):
                lower(copy)
        except Allocated:
            return int(copy.get_int_attr("ttg.shared") or 0)
        except Exception:
            pass  # the compilation proper will say what is wrong, if anything is
    return 0
