"""Python imports this as it starts, since tuna puts this folder on a command's PYTHONPATH. Any Python can parse it.

It does no more than wait for Triton to be imported, so that the command's other Python processes pay nothing.
"""

import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120 (importing pathlib would slow every start)
_PACKAGES = os.path.normpath(_HERE + "/../../..")
# The function in hooks.py that each module's import is followed by.
_HOOKS = {"triton": "after_triton", "torch._dynamo": "after_dynamo", "torch._higher_order_ops.triton_kernel_wrap": "after_tracer"}


class _AfterImport:
    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "importlib.machinery.ModuleSpec | None":
        if name not in _HOOKS or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.origin is not None and spec.loader is not None:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), _call(_HOOKS[name]))  # type: ignore[method-assign, assignment, func-returns-value]
        return spec


def _call(hook: str) -> None:
    sys.path.insert(0, _PACKAGES)
    try:
        hooks = importlib.import_module("tuna_autotuner.program.hooks")
    finally:
        sys.path.remove(_PACKAGES)
    getattr(hooks, hook)()


def _run_the_one_that_this_hides() -> None:
    others = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]  # noqa: PTH100
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if os.environ.get("TUNA_RECORD"):
    open(os.environ["TUNA_RECORD"] + "/python started", "w").close()  # noqa: PTH123
if sys.version_info >= (3, 10):  # noqa: UP036
    sys.meta_path.insert(0, _AfterImport())
_run_the_one_that_this_hides()
