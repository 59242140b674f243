"""Notes each Triton launch of a program, and saves the arguments of each distinct one. No autotuner times anything meanwhile."""

import contextlib
import functools
import json
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import triton
import triton.compiler
from triton.runtime.autotuner import Autotuner

from ..worker.launches import NotCompiled, describe_if_missing
from ..worker.shipping import kernel_classes
from .autotuned import Autotuned, is_capturing
from .capture import Files, Launch, write_whole
from .identity import Arguments, Identity, Key, Keys, Keywords, name_of

# A server's first launches are often its warm-up, on made-up data. So these later ones take their place.
_OCCASIONS = (1, 100, 10_000)
_MOST_PROBLEMS = 1000  # in one process


class _Thread(threading.local):
    is_in_autotuner = False
    describes = False


class _Problem:
    def __init__(self, files: Files | None, listed: tuple[Any, ...]) -> None:
        self.files = files
        self.listed = listed
        self.is_due = False


class Recorder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._thread = _Thread()
        self._files: dict[tuple[str, str], Files] = {}

    def install(self) -> None:
        for kind in kernel_classes():
            kind.run = self._noting(kind.run)
        Autotuner.run = self._without_timing(Autotuner.run)
        triton.compiler.compile = self._describing(triton.compiler.compile)

    def _noting(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def note_and_run(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
            if not kwargs.get("warmup") and not self._thread.is_in_autotuner:
                keys, problems = _state(kernel, Keys, kernel.fn)
                key = _key(keys, args, kwargs)
                if key not in problems:
                    problems[key] = _Problem(self._files_of(keys.identify(key)) if key else None, ())
                self._note(problems[key], Launch(kernel, args, kwargs))
            return run(kernel, *args, **kwargs)

        return note_and_run

    def _without_timing(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def run_first_config(autotuner: Any, /, *args: Any, **kwargs: Any) -> Any:
            autotuned, problems = _state(autotuner, Autotuned, autotuner)
            # With one config, or one that the library has put in its cache, the launch is as if there were no autotuner.
            if len(autotuner.configs) == 1 or kwargs.get("warmup") or autotuned.tritons_key(args, kwargs) in autotuner.cache:
                return run(autotuner, *args, **kwargs)
            key = _key(autotuned.keys, args, kwargs) if autotuned.is_understood else None
            if key is None:
                with self._in_autotuner():
                    return run(autotuner, *args, **kwargs)
            if key not in problems:
                problems[key] = self._new_problem(autotuned, key, args, kwargs)
            return self._launch(autotuned, problems[key], args, kwargs)

        return run_first_config

    def _new_problem(self, autotuned: Autotuned, key: Key, args: Arguments, kwargs: Keywords) -> _Problem:
        listed = autotuned.listed(args, kwargs)
        if not listed:
            return _Problem(None, tuple(autotuned.pruned(autotuned.autotuner.configs, args, kwargs)))
        files = self._files_of(autotuned.keys.identify(key, listed))
        with self._in_autotuner():
            if (self._folder / "compile").is_dir():
                self._offer_to_compile(autotuned, listed[1:], args, kwargs)
            first = autotuned.first_that_fits(listed, args, kwargs)
        return _Problem(files, (first, *(config for config in listed if config is not first)))

    def _launch(self, autotuned: Autotuned, problem: _Problem, args: Arguments, kwargs: Keywords) -> Any:
        first = problem.listed[0]
        autotuned.reset_if_new(first, args, kwargs)
        self._note(problem, Launch(autotuned.kernel, args, kwargs, autotuned, problem.listed))
        with self._in_autotuner() if problem.files else contextlib.nullcontext():
            return autotuned.launch(first, first.all_kwargs(), args, kwargs)

    def _files_of(self, identity: Identity) -> Files | None:
        name = identity.variant, name_of(identity.sizes)
        with contextlib.suppress(OSError):  # the program may outlive its recording
            if len(self._files) >= _MOST_PROBLEMS:
                (self._folder / "too many").touch()
            elif name not in self._files:
                self._files[name] = Files(self._folder, identity)
        return self._files.get(name)

    def _note(self, problem: _Problem, launch: Launch) -> None:
        files = problem.files
        if files is None:
            return
        files.count[0] += 1
        problem.is_due |= files.count[0] in _OCCASIONS
        if not problem.is_due:
            return
        with contextlib.suppress(OSError):
            if is_capturing():  # during which nothing can be read
                files.refuse("it is launched only while a CUDA graph is captured")
                return
            problem.is_due = False
            if files.claim(max(count for count in _OCCASIONS if count <= files.count[0])):
                files.save(launch)

    @contextlib.contextmanager
    def _in_autotuner(self) -> Iterator[None]:
        before = self._thread.is_in_autotuner
        self._thread.is_in_autotuner = True
        try:
            yield
        finally:
            self._thread.is_in_autotuner = before

    def _offer_to_compile(self, autotuned: Autotuned, configs: list[Any], args: Arguments, kwargs: Keywords) -> None:
        """The program uses one core, and tuna compiles on the others meanwhile."""
        self._thread.describes = True
        for config in configs:
            with contextlib.suppress(NotCompiled, Exception):  # the tune says what is wrong with it
                autotuned.launch(config, config.all_kwargs(), args, kwargs | {"warmup": True})
        self._thread.describes = False

    def _describing(self, compile: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(compile)
        def describe_or_compile(source: Any, target: Any = None, options: Any = None, **more: Any) -> Any:
            if not self._thread.describes:
                return compile(source, target=target, options=options, **more)
            driver = triton.runtime.driver.active
            max_shared = driver.utils.get_device_properties(driver.get_current_device())["max_shared_mem"]
            if launch := describe_if_missing(source, target, options, max_shared):
                offer = {"python": sys.executable, "launch": launch}
                write_whole(self._folder / "compile" / f"{launch['key']}.json", json.dumps(offer).encode())
            raise NotCompiled

        return describe_or_compile


def _state(owner: Any, kind: Any, argument: Any) -> tuple[Any, dict[Key | None, _Problem]]:
    """It lies on the kernel itself, whose hash would have Triton read all of its source."""
    if "_tuna" not in vars(owner):
        owner._tuna = kind(argument), {}
    return owner._tuna


def _key(keys: Keys, args: Arguments, kwargs: Keywords) -> Key | None:
    """Returns None for a launch with arguments that no key can hold."""
    try:
        key = keys.by_count[len(args)](args, kwargs)
        hash(key)
    except Exception:
        return None
    return key
