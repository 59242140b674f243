"""Finds and runs the `tuna` binary."""

import importlib.util
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_PACKAGED = Path(__file__).with_name("tuna")
_BAD_INPUT = 2  # the binary's exit status
_GO_CRASH = "\ngoroutine "  # Go exits with that status on a crash too, after printing its stacks
_LONGEST_MESSAGE = 4000


def main() -> None:
    """The `tuna` that pip installs: it becomes the binary, with this Python environment in reach."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the binary would inherit that
    os.execve(_PACKAGED, sys.argv, _environment())


def run(arguments: Sequence[str], stdin: str = "") -> str:
    return "".join(lines(arguments, stdin))


def lines(arguments: Sequence[str], stdin: str = "") -> Iterator[str]:
    """Yields what the binary prints. Its message becomes a ValueError for bad input, and a RuntimeError for a failure."""
    # These are not above, where every start of the command would wait for them.
    import subprocess
    import tempfile

    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+", errors="replace") as said:
        given.write(stdin)
        given.seek(0)
        command = [_binary(), *arguments]
        with subprocess.Popen(
            command, stdin=given, stdout=subprocess.PIPE, stderr=said, env=_environment(), text=True
        ) as process:
            try:
                yield from process.stdout or ()
            except BaseException:  # such as Ctrl-C, on which a tune saves its trials and ends
                process.terminate()
                raise
        said.seek(0)
        message = said.read(_LONGEST_MESSAGE).strip()
    if process.returncode < 0:
        raise RuntimeError(f"tuna {arguments[0]} was ended by {signal.Signals(-process.returncode).name}. {message}".strip())
    if process.returncode != 0:
        is_bad_input = process.returncode == _BAD_INPUT and _GO_CRASH not in message
        raise (ValueError if is_bad_input else RuntimeError)(message)


def _binary() -> str:
    """A Python that tuna has started is told which binary that was."""
    in_checkout = _PACKAGED.parent / "../../../bin/tuna"
    binary = os.environ.get("TUNA_PARENT") or shutil.which(_PACKAGED) or shutil.which(in_checkout) or shutil.which("tuna")
    if binary is None:
        raise FileNotFoundError("the tuna command is missing: install tuna with pip, or run `make build` in its checkout")
    return os.fspath(binary)


def _environment() -> dict[str, str]:
    # tuna looks for python3 on the path, and for NVRTC in each Python environment there, so that this one need not
    # be activated. One without PyTorch, as pipx makes, comes last: the user's own is the one that can run kernels.
    own = str(Path(sys.executable).parent)
    path = os.get_exec_path()
    path = [own, *path] if importlib.util.find_spec("torch") else [*path, own]
    return os.environ | {"PATH": os.pathsep.join(path)}
