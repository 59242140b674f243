"""Watches a kernel's Triton launches, so that the process which times never compiles.

While `call` runs, a launch that is not in Triton's cache is noted and skipped, and so is every later one, since its inputs
were never computed. tuna then has the noted launches compiled on other cores, and asks again.
"""

import base64
import hashlib
import importlib.util
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .autotune import launch_untimed
from .faults import Fault, Rejected, short_of_shared_memory

OLDEST_TRITON = (3, 6)
TRITON_VARIABLES = ("TRITON_", "MLIR_", "LLVM_", "NVPTX_", "PTXAS_", "DISABLE_", "USE_IR_LOC")


class NotCompiled(BaseException):
    """Leaves Triton's launcher before it stores anything about a kernel that it does not have."""


class Launches:
    """What the worker knows of Triton. As it is, it stands for an interpreter that has none."""

    def __init__(self) -> None:
        self.files: set[Path] = set()  # that define kernels, apart from Triton's own
        self.loaded = 0
        self.launched: list[Any] = []  # the compiled kernels of the latest call
        self.here: set[str] = set()  # keys of the launches that no other process could compile
        self.config: dict[str, Any] = {}  # of the latest call
        self.max_shared = 0
        self.cautious = False  # whether a call ends at its first launch that is not compiled

    def begin(self, run: dict[str, Any]) -> None:
        self.here.update(run.get("compile_here", ()))
        self.max_shared = run["max_shared"]
        self.cautious = run["cautious"]

    @contextmanager
    def deferring(self, config: dict[str, Any]) -> Iterator[None]:
        """Raises the fault "missing" if the body makes launches that are not compiled."""
        yield


def watch(offline: Mapping[str, Any] | None) -> Launches:
    """Call it before any kernel is defined. With `offline`, kernels are compiled for that card and never launched."""
    if importlib.util.find_spec("triton") is None:
        return Launches()
    if reason := why_too_old():
        raise Fault("input", reason)
    if offline is not None:
        from .offline import compile_for

        compile_for(offline["arch"], offline)
    return TritonLaunches(launch=offline is None)


def why_too_old() -> str:
    import triton

    if tuple(int(part) for part in re.findall(r"\d+", triton.__version__)[:2]) >= OLDEST_TRITON:
        return ""
    oldest = ".".join(map(str, OLDEST_TRITON))
    return f"tuna needs Triton {oldest} or later, and this is {triton.__version__}: `pip install -U triton`"


def tritons_variables(with_cache: bool = True) -> dict[str, str]:
    """Returns those that may change what Triton compiles, and where it keeps that."""
    left_out = ("TRITON_INTERPRET",) if with_cache else ("TRITON_INTERPRET", "TRITON_CACHE_DIR")
    return {name: value for name, value in os.environ.items() if name.startswith(TRITON_VARIABLES) and name not in left_out}


def cache_key(source: Any, target: Any, options: dict[str, Any]) -> str:
    """Returns the key under which Triton caches a compilation."""
    from triton._C.libtriton import get_cache_invalidating_env_vars
    from triton.compiler import make_backend
    from triton.runtime.cache import get_cache_key

    backend = make_backend(target)
    key = get_cache_key(source, backend, backend.parse_options(dict(options)), get_cache_invalidating_env_vars())
    return hashlib.sha256(key.encode()).hexdigest()


class TritonLaunches(Launches):
    def __init__(self, launch: bool) -> None:
        import triton.compiler
        from triton.runtime.autotuner import Autotuner
        from triton.runtime.jit import JITCallable, JITFunction

        super().__init__()
        self.launch = launch
        self.missing: list[dict[str, Any]] | None = None  # None outside a call
        self.triton_compile = triton.compiler.compile
        self.triton_run = JITFunction.run
        triton_define = JITCallable.__init__
        triton_autotune = Autotuner.run

        def define(kernel: Any, function: Any) -> None:
            triton_define(kernel, function)
            if not str(function.__module__).startswith(("triton.", "torch.")):
                self.files.add(Path(function.__code__.co_filename))

        def run(kernel: Any, /, *args: Any, warmup: bool, **kwargs: Any) -> Any:
            return self.run(kernel, warmup, args, kwargs)

        def autotune(autotuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            if self.missing is None:
                return triton_autotune(autotuner, *args, **kwargs)
            return launch_untimed(autotuner, self.config, args, kwargs)

        Autotuner.run = autotune
        JITCallable.__init__ = define
        JITFunction.run = run
        triton.compiler.compile = self.compile

    @contextmanager
    def deferring(self, config: dict[str, Any]) -> Iterator[None]:
        missing: list[dict[str, Any]] = []
        self.missing = missing
        self.launched = []
        self.config = config
        try:
            yield
        except (Exception, Rejected, NotCompiled):
            if not missing:  # otherwise the skipped launches are the likely cause
                raise
        finally:
            self.missing = None
        if missing:
            raise Fault("missing", launches=missing)

    def run(self, kernel: Any, warmup: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            compiled = self.triton_run(kernel, *args, warmup=warmup or not self.launch or bool(self.missing), **kwargs)
        except NotCompiled:
            if self.cautious:
                raise
            return None
        if self.missing is not None:
            self.launched.append(compiled)
        return compiled

    def compile(self, source: Any, target: Any = None, options: Any = None, **more: Any) -> Any:
        if self.missing is None or target is None or options is None or isinstance(source, str):
            return self.triton_compile(source, target=target, options=options, **more)
        launch = describe_if_missing(source, target, options, self.max_shared)
        if launch and launch["key"] not in self.here:
            self.missing.append(launch)
            raise NotCompiled
        try:
            compiled = self.triton_compile(source, target=target, options=options, **more)
        except OSError as error:
            raise Fault("error", f"using Triton's cache: {error}") from None
        except Exception as error:
            from .compile_errors import root_cause

            raise Rejected("compile", root_cause(error, log="")) from None
        if compiled.metadata.shared > self.max_shared:
            raise short_of_shared_memory(source.name, compiled.metadata.shared, self.max_shared)
        self.loaded += 1
        return compiled


def describe_if_missing(source: Any, target: Any, options: dict[str, Any], max_shared: int) -> dict[str, Any] | None:
    """Returns the request to compile a launch, unless Triton's cache has it or it cannot leave this process."""
    from triton.runtime.cache import get_cache_manager

    from .shipping import dumps

    key = cache_key(source, target, options)
    longest_name = 150  # as Triton cuts it
    metadata = source.name[:longest_name] + ".json"
    if metadata in (get_cache_manager(key).get_group(metadata) or {}):
        return None
    try:
        pickled = dumps((source, target, options))
    except Exception:
        return None
    return {
        "key": key,
        "pickle": base64.b64encode(pickled).decode(),
        "max_shared": max_shared,
        "environment": tritons_variables(),
    }
