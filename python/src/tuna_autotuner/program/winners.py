"""The winners that `tuna run` has handed to a program."""

import functools
import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from types import FunctionType
from typing import Any

import triton

from tuna_bundle import cards

from .autotuned import Spelt
from .identity import Identity, fingerprint


@functools.cache
def _by_variant() -> dict[str, list[dict[str, Any]]]:
    entries = defaultdict(list)
    for entry in json.loads(Path(os.environ["TUNA_WINNERS"]).read_bytes()):
        entries[entry["kernel"]].append(entry)
    return dict(entries)


@functools.cache
def kernel_names(is_autotuned: bool) -> frozenset[str]:
    return frozenset(variant.partition("@")[0] for variant in _by_variant() if ("@auto-" in variant) == is_autotuned)


def winner_of(identity: Identity, function: FunctionType) -> Spelt | None:
    """Returns None unless the problem was tuned on this kind of card, with this very kernel and Triton."""
    card = cards.current()  # Triton's interpreter has none
    for entry in _by_variant().get(identity.variant, ()):
        if entry["problem"] != identity.sizes or (card and (card.name, card.sms) != (entry["gpu"], entry["sms"])):
            continue
        if entry["source_hash"] != fingerprint(function):
            say_once(f"{function.__name__} has changed since it was tuned, and runs as it would without tuna")
        elif entry["nvrtc"] != f"triton {triton.__version__}":
            say_once(
                f"kernels that were tuned with {entry['nvrtc']} run as they would without tuna, as this is {triton.__version__}"
            )
        else:
            return dict(entry["config"])
    return None


@functools.cache
def say_once(text: str) -> None:
    print(f"tuna: {text}", file=sys.stderr)
