"""Asks the tuna command for a model's bundle. The cache, its lock and the budget are the command's."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuna_bundle import GPU, Bundle

from . import command


@dataclass(frozen=True)
class FirstStart:
    """`identity` is all that the model's problems depend on."""

    engine: str
    folder: Path
    identity: Any
    card: GPU
    card_index: int
    tune_time: str | None
    log: Callable[[str], None]
    largest_batch: int = 0
    """The most tokens that the engine gives a step, or 0 if it has no limit."""

    def bundle(self, list_layers: Callable[[], Mapping[str, Any]]) -> Bundle | None:
        """Calls `list_layers` only if no earlier start has. That reads every layer, so it refuses what would not load.

        A model with no layer for the kernels has no bundle.
        """
        path = self._ask()
        if path is None:
            listing = list_layers()
            if not listing["layers"]:
                return None
            serving = {"card": dataclasses.asdict(self.card), "largest_batch": self.largest_batch}
            path = self._ask(shapes(self.folder, self.engine, {**listing, "serving": serving}))
        assert path is not None
        return Bundle(path)

    def _ask(self, shapes_file: str = "") -> str | None:
        identity = json.dumps([self.engine, self.identity, self.largest_batch], default=str)
        name = hashlib.sha256(identity.encode()).hexdigest()
        arguments = ["first-start", name, f"--gpu={self.card_index}", f"--listed={bool(shapes_file)}"]
        if self.tune_time is not None:
            arguments.append(f"--time={self.tune_time}")
        path = None
        for line in map(json.loads, command.lines(arguments, shapes_file)):
            if "note" in line:
                self.log(line["note"])
            path = line.get("bundle")
        return path


def shapes(folder: Path, engine: str, listing: Mapping[str, Any], *flags: str) -> str:
    """The command names a listing's layers, gives them their batch sizes, and holds them to the kernels' rules."""
    return command.run(["shapes", str(folder), f"--for={engine}", "--listed", *flags], json.dumps(listing))
