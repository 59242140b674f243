"""Reaches into an installed engine by name, and says what changed where a release no longer fits."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import json
import os
import pathlib
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn
from unittest import mock

Files = dict[str, dict[int, dict[str, Any]]]  # a path in the engine's folder of configs -> batch size -> config

SIZES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096)  # that the engines' scripts tune


class Engine:
    def __init__(self, title: str, package: str, tried: str, folder_variable: str) -> None:
        self.title = title
        self.package = package
        self.tried = tried
        self.folder_variable = folder_variable
        if importlib.util.find_spec(package) is None:
            sys.exit(
                f"{package}-moe tunes the kernel of your {title}, and {sys.executable} has none. "
                f"Run 'pip install {package}', or set TUNA_PYTHON to the Python that serves your model"
            )

    def version(self) -> str:
        return f"{self.package} {importlib.import_module(self.package).__version__}"

    def refuse(self, change: str) -> NoReturn:
        sys.exit(f"tuna cannot call the MoE kernel of {self.version()}: {change}. It was tried with {self.title} {self.tried}")

    def module(self, *names: str) -> Any:
        """The first of these modules that this release has."""
        for name in names:
            try:
                return importlib.import_module(name)
            except ModuleNotFoundError as error:
                if not f"{name}.".startswith(f"{error.name}."):
                    sys.exit(f"{self.title} is installed only in part: {error}. Run 'pip install {self.package}' again")
        self.refuse(f"it has no module {names[0]}")

    def member(self, module: Any, name: str) -> Any:
        if not hasattr(module, name):
            self.refuse(f"{module.__name__} has no {name}")
        return getattr(module, name)

    def function(self, module: Any, name: str, known: Collection[str], needed: Collection[str] = ()) -> Callable[..., Any]:
        """The function, taking any of the known arguments and dropping those that this release has no use for."""
        function = self.member(module, name)
        parameters = inspect.signature(function).parameters
        for parameter in parameters.values():
            if parameter.default is parameter.empty and parameter.name not in known:
                self.refuse(f"{name} has a new argument, {parameter.name}")
        for argument in needed:
            if argument not in parameters:
                self.refuse(f"{name} no longer takes {argument}")
        return lambda **arguments: function(**{key: value for key, value in arguments.items() if key in parameters})

    def kernel_arguments(self, module: Any) -> Collection[str]:
        """The arguments of the Triton kernel, which must hold the parameters that tuna tunes."""
        names = inspect.signature(self.member(module, "fused_moe_kernel").fn).parameters
        for parameter in ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M"):
            if parameter not in names:
                self.refuse(f"fused_moe_kernel no longer takes {parameter}")
        return names

    @contextmanager
    def reading(self, module: Any, files: Files | None) -> Iterator[None]:
        """Has the engine look for configs in a folder of these files. With None, it sees only those that it ships."""
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, {self.folder_variable: folder}):
            if files is None:
                del os.environ[self.folder_variable]
            for name, configs in (files or {}).items():
                path = pathlib.Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(configs))
            self.member(module, "get_moe_configs").cache_clear()
            yield

    def own_configs(self, module: Any, look_up: Callable[[], dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """What look_up gives with no file at all, and with the file that the engine ships, if it has one."""
        with mock.patch.object(module, "get_moe_configs", return_value=None):
            configs = {"default": look_up()}
        with self.reading(module, None), watching(self, module, "get_default_config") as defaults:
            shipped = look_up()
        if not defaults:
            configs["shipped"] = shipped
        return configs

    def configs_today(self, module: Any, folder: str, names: list[str], look_up: Callable[[int], Any]) -> dict[int, Any]:
        """The config of each batch size without this export: from the folder's files, or else the engine's own.

        An engine gives every batch the nearest entry of a file, so a file of a few winners alone would slow the rest.
        """
        files = {name: read_configs(path) for name in names if folder and (path := pathlib.Path(folder, name)).exists()}
        with self.reading(module, files or None):
            return {m: look_up(m) for m in files.get(names[0], SIZES)}

    def file_names(self, module: Any, look_up: Callable[[], Any]) -> list[str]:
        """The files that look_up asks for, in order. The engine alone knows how it spells N, the type and the card."""
        with self.reading(module, None), watching(self, module, "get_config_file_name") as names:
            look_up()
        if not names:
            self.refuse("it looked for no config file, as in its deterministic or batch-invariant mode")
        return list(dict.fromkeys(names))


def read_configs(path: pathlib.Path) -> dict[int, dict[str, Any]]:
    try:
        return {int(m): config for m, config in json.loads(path.read_bytes()).items() if m != "triton_version"}
    except (ValueError, AttributeError) as error:
        sys.exit(f"{path} is not a config file ({error}); give -o another folder, or pass --force")


@contextmanager
def watching(engine: Engine, module: Any, name: str) -> Iterator[list[Any]]:
    """Collects what one of the engine's functions returns."""
    function = engine.member(module, name)
    results = []

    def watched(*arguments: Any, **keywords: Any) -> Any:
        results.append(function(*arguments, **keywords))
        return results[-1]

    with mock.patch.object(module, name, watched):
        yield results
