"""Answers tuna's requests: one JSON object a line on descriptor 3, and one reply a line on descriptor 4."""

import faulthandler
import json
import os
import signal
from collections.abc import Callable
from typing import Any

from .faults import Fault, summarise

Message = dict[str, Any]


def serve(role: str) -> None:
    faulthandler.enable()
    # A scheduler's SIGTERM reaches every process of a job. tuna decides what to do about it.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.set_inheritable(3, False)
    os.set_inheritable(4, False)
    answer = answerer(role)
    with os.fdopen(3, encoding="utf-8") as requests, os.fdopen(4, "w", encoding="utf-8") as replies:
        for line in requests:
            print(reply_to(answer, json.loads(line)), file=replies, flush=True)
    os._exit(0)  # threads that an engine has started must not keep the process alive


def answerer(role: str) -> Callable[[Message], Message]:
    """Imports only what the role needs: a compiler without PyTorch starts in a tenth of the time and memory."""
    if role == "compiler":
        os.nice(10)  # every trial waits for the host, so it comes first for a core
        from .compiler import compile_launch

        return compile_launch
    if role == "lister":
        from ..lister import answer

        return answer
    if role == "contender":
        from ..compare.contender import Contender

        return Contender().answer
    from .host import Host

    return Host().answer


def reply_to(answer: Callable[[Message], Message], request: Message) -> str:
    try:
        return json.dumps(answer(request), allow_nan=False)
    except Fault as fault:
        return json.dumps(fault.reply())
    except Exception as error:
        return json.dumps({"fault": "error", "detail": summarise(error)})
