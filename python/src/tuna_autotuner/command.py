"""Finds and runs the `tuna` binary."""

import importlib.util
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

_PACKAGED = Path(__file__).with_name("tuna")
_BAD_INPUT = 2  # the binary's exit status


def main() -> None:
    """The `tuna` that pip installs: it becomes the binary, with this Python environment in reach."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the binary would inherit that
    os.execve(_PACKAGED, sys.argv, _environment())


def run(arguments: Sequence[str], stdin: str = "") -> str:
    """Returns what the binary prints. Its message becomes a ValueError for bad input, and a RuntimeError for a failure."""
    import subprocess  # not above, where every start of the command would wait for it

    in_checkout = _PACKAGED.parent / "../../../bin/tuna"
    binary = shutil.which(_PACKAGED) or shutil.which(in_checkout) or shutil.which("tuna")
    if binary is None:
        raise FileNotFoundError("the tuna command is missing: install tuna with pip, or run `make build` in its checkout")
    done = subprocess.run([binary, *arguments], input=stdin, env=_environment(), capture_output=True, text=True)
    if done.returncode != 0:
        raise (ValueError if done.returncode == _BAD_INPUT else RuntimeError)(done.stderr.strip())
    return done.stdout


def _environment() -> dict[str, str]:
    # tuna looks for python3 on the path, and for NVRTC in each Python environment there, so that this one need not
    # be activated. One without PyTorch, as pipx makes, comes last: the user's own is the one that can run kernels.
    own = str(Path(sys.executable).parent)
    path = os.get_exec_path()
    path = [own, *path] if importlib.util.find_spec("torch") else [*path, own]
    return os.environ | {"PATH": os.pathsep.join(path)}
