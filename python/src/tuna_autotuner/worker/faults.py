"""The ways in which a request ends short, and exceptions put into a few lines."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

OWN_FOLDER = Path(__file__).parent
FRAMES_SHOWN = 3
LINES_SHOWN = 8
LONGEST_LINE = 500  # a failure is stored for each config, and an exception may hold a whole tensor


class Fault(BaseException):
    """Ends a request. It is no Exception, so that a kernel's own handlers let it through. protocol.go explains each kind."""

    def __init__(self, kind: str, detail: str = "", **more: Any) -> None:
        super().__init__(kind, detail)
        self.kind = kind
        self.detail = detail
        self.more = more

    def reply(self) -> dict[str, Any]:
        return {"fault": self.kind, "detail": self.detail, **self.more}


@contextmanager
def refusing(*kinds: type[Exception]) -> Iterator[None]:
    """Takes these kinds of error to be about the user's input."""
    try:
        yield
    except ImportError as error:  # a release that is too old, or half installed
        raise Fault("unable", str(error)) from None
    except kinds as error:
        cause = str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"
        raise Fault("input", " ".join(cause.split())) from None


class Rejected(BaseException):
    """A failure that is one config's own, and leaves the process sound."""

    def __init__(self, failure: str, detail: str, rel_error: float = 0.0) -> None:
        super().__init__(detail)
        self.failure = failure
        self.detail = detail
        self.rel_error = rel_error

    def reading(self) -> dict[str, Any]:
        return {"failure": self.failure, "detail": self.detail, "rel_error": self.rel_error}


def short_of_shared_memory(kernel: str, needed: int, limit: int) -> Rejected:
    return Rejected("runtime", f"{kernel} needs {needed} bytes of shared memory, and the card has {limit}")


def is_out_of_memory(error: BaseException) -> bool:
    """Reports whether the card is full. PyTorch's allocator has an exception for that; Triton and the driver have only words."""
    return isinstance(error, RuntimeError) and "out of memory" in str(error)


def causes(error: BaseException) -> list[BaseException]:
    """Returns an exception and those that it was raised from, the root cause last."""
    chain = [error]
    while chain[-1].__cause__ is not None and chain[-1].__cause__ not in chain:
        chain.append(chain[-1].__cause__)
    return chain


def summarise(error: BaseException) -> str:
    """Returns the root cause on the first line, by which failures are grouped, and then the traceback's last lines."""
    return "\n".join(line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE] + "…" for line in lines_about(error))


def lines_about(error: BaseException) -> list[str]:
    root = causes(error)[-1]
    message = str(root).strip().splitlines()[:LINES_SHOWN]
    lines = [": ".join([type(root).__name__, *message[:1]]), *message[1:]]
    if root is not error:
        lines.append(f"which led to {type(error).__name__}: " + str(error).strip().partition("\n")[0])
    if isinstance(root, SyntaxError) and root.text:  # no frame has run the line at fault
        return [*lines, f"  {root.filename}:{root.lineno}: {root.text.strip()}"]
    frames = traceback.extract_tb(root.__traceback__ or error.__traceback__)
    theirs = [f for f in frames if Path(f.filename).parent != OWN_FOLDER and not f.filename.startswith("<frozen")]
    # The outermost frame is in the kernel's file, and says which of its lines led here.
    shown = theirs if len(theirs) <= FRAMES_SHOWN else [theirs[0], *theirs[1 - FRAMES_SHOWN :]]
    lines += [f"  {f.filename}:{f.lineno}, in {f.name}: {f.line}" for f in shown or frames[-1:]]
    return lines


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Runs a part of the kernel's file that no config has a share in. What it raises is bad input."""
    try:
        yield
    except SystemExit as stop:
        raise Fault("input", stop.code if isinstance(stop.code, str) else f"{what} exited with status {stop.code}") from None
    except Exception as error:
        if is_out_of_memory(error):  # the worker makes room, and tries again
            raise
        raise Fault("input", f"{what} failed: {summarise(error)}") from None
