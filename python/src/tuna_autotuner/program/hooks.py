"""What sitecustomize.py calls. PyTorch may be half imported by then, so nothing here may import it."""

import os
import sys
from pathlib import Path

import tuna_bundle  # noqa: F401 (it can be found only during this import)

from ..worker.launches import why_too_old


def after_triton() -> None:
    if reason := why_too_old():
        print(f"tuna: {reason}", file=sys.stderr)
    elif folder := os.environ.get("TUNA_RECORD"):
        from .record import Recorder

        Recorder(Path(folder)).install()
    elif os.environ.get("TUNA_WINNERS"):
        from .apply import install

        install()


def after_dynamo() -> None:
    """The variable alone makes a function that was compiled with fullgraph=True fail."""
    if os.environ.get("TUNA_RECORD") and os.environ.get("TORCH_COMPILE_DISABLE") == "1":
        sys.modules["torch._dynamo"].set_stance("force_eager")


def after_tracer() -> None:
    if os.environ.get("TUNA_WINNERS"):
        from .traced import install

        install()
