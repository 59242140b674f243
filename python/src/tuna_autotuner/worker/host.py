"""The one process that imports a kernel's file: to time it, to compile it in a dry run, or to call one of its functions."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .faults import Fault, users_code

Message = dict[str, Any]


class Host:
    def __init__(self) -> None:
        self.module = ModuleType("not loaded")
        self.worker: Any = None

    def answer(self, request: Message) -> Message:
        if "load" in request:
            return self.load(request["load"])
        if "function" in request:
            return {"result": self.call(request["function"], request.get("argument"))}
        reply: Message = self.worker.answer(request)
        return reply

    def load(self, load: Message) -> Message:
        if load["purpose"] == "function":
            self.module = import_file(load)
            return {}
        with users_code("importing PyTorch"):
            require_pytorch()
        from . import card, dry_run, launches, worker

        device = card.Card(load["l2"]) if load["purpose"] == "time" else None
        with users_code("importing Triton"):
            triton = launches.watch(offline=None if device else load["card"])
        if not device:
            dry_run.answer_for(load["card"])
        self.module = import_file(load) if load["file"] else importlib.import_module("..program.replay", __package__)
        for name in ("setup", "call"):
            self.function(name)
        self.worker = worker.Worker(self.module, device, triton) if device else dry_run.DryRun(self.module, triton)
        if not load["file"]:  # recorded launches never call PyTorch
            return {"versions": f"triton {sys.modules['triton'].__version__}"}
        return {"versions": self.versions(triton.files - {Path(file) for file in load["hashed"]})}

    def function(self, name: str) -> Any:
        function = getattr(self.module, name, None)
        if not callable(function):
            raise Fault("input", f"{self.module.__file__} must define a function named {name}")
        return function

    def call(self, name: str, argument: Any) -> Any:
        function = self.function(name)
        with users_code(name):
            return function(argument)

    def versions(self, kernel_files: set[Path]) -> str:
        """Names all that a time depends on which tuna cannot see without Python."""
        parts = [f"{name} {sys.modules[name].__version__}" for name in ("triton", "torch") if name in sys.modules]
        if hasattr(self.module, "version"):
            with users_code("version"):
                parts.append(str(self.module.version()))
        # Sorted by content, so that the same packages in another folder give the same digest.
        contents = sorted(file.read_bytes() for file in kernel_files if file.is_file())
        if contents:
            parts.append("imported kernels " + hashlib.sha256(b"\0".join(contents)).hexdigest()[:12])
        return ", ".join(parts)


def require_pytorch() -> None:
    if importlib.util.find_spec("torch") is None:
        advice = "install it with `pip install torch`, or set TUNA_PYTHON to an interpreter that has it"
        raise Fault("input", f"a Python kernel needs PyTorch, and {sys.executable} has none: {advice}")
    importlib.import_module("torch")


def import_file(load: Message) -> ModuleType:
    file = Path(load["file"])
    sys.path[:0] = load["path"]
    # A .pyc file is trusted by size and whole seconds, so a quick edit could run as the code before it.
    sys.dont_write_bytecode = True
    name = file.stem if file.stem.isidentifier() and file.stem not in sys.modules else "tuna_kernel"
    module = ModuleType(name)
    module.__file__ = str(file)
    sys.modules[name] = module
    with users_code(f"importing {file.name}"):
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except ModuleNotFoundError as error:
            advice = "install it, or set TUNA_PYTHON to an interpreter that has it"
            raise Fault("input", f"{file.name} needs the module {error.name}, and {sys.executable} has none: {advice}") from None
    return module
