"""The wheel's `tuna` command: runs the binary beside this file, with this Python environment in reach."""

import importlib.util
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # tuna looks for python3 on the path, and for NVRTC in each Python environment there, so that this one need not
    # be activated. One without PyTorch, as pipx makes, comes last: the user's own is the one that can run kernels.
    own = str(Path(sys.executable).parent)
    path = os.get_exec_path()
    path = [own, *path] if importlib.util.find_spec("torch") else [*path, own]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the binary would inherit that
    os.execve(Path(__file__).with_name("tuna"), sys.argv, os.environ | {"PATH": os.pathsep.join(path)})
