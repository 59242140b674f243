"""Answers `tuna compare`, which decides what is timed and when."""

import importlib
import importlib.metadata
import importlib.util
import logging
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from ..hub import Source
from ..worker.faults import Fault, refusing

Message = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    """`options` are the engine's own keywords. A call has at most `batch` prompts, and a sequence `tokens` tokens."""

    model: str
    revision: str | None
    with_tuna: bool
    options: Mapping[str, Any]
    batch: int
    tokens: int
    cached_tokens: int


class Engine(Protocol):
    tokenizer: Any
    longest: int
    """The most tokens that a sequence can have."""
    weight_bytes: int
    reserved_bytes: int
    """All that PyTorch holds for this engine, weights included."""

    def generate(self, prompts: list[list[int]], new_tokens: int) -> None:
        """Returns once the card has finished."""

    def rank(self, prompt: list[int], count: int) -> list[dict[int, float]]:
        """For each token but the first, gives its log-probability and those of the `count` likeliest in its place."""


class Contender:
    def answer(self, request: Message) -> Message:
        steps: dict[str, Callable[..., Any]] = {"start": self._start, "time": self._time, "rank": self._rank}
        with refusing(ValueError, TypeError, OSError):
            return {"result": steps[request["do"]](**request["with"])}

    def _start(self, engine: str, **fields: Any) -> Message:
        if importlib.util.find_spec(engine) is None:
            raise Fault("unable", f"it has no {engine}")
        setting = Setting(**{**fields, "revision": fields["revision"] or None})
        source = Source(setting.model, (), revision=setting.revision)
        if not (source.folder / "config.json").is_file():
            raise FileNotFoundError(f"{source.folder} has no config.json: give a model's folder, or its name on the Hub")
        source.fetch_weights()  # which is no part of a start-up's time
        notes = _notes_of("tuna", "vllm.tuna")
        began = time.perf_counter()
        self._engine: Engine = importlib.import_module(f".in_{engine}", __package__).Engine(setting)
        seconds = time.perf_counter() - began

        import torch

        free = torch.cuda.mem_get_info()[0] if torch.cuda.is_available() else 0
        return {
            "version": importlib.metadata.version(engine),
            "seconds": seconds,
            "longest": self._engine.longest,
            "notes": notes,
            "weight_bytes": self._engine.weight_bytes,
            "checkpoint_bytes": sum(file.stat().st_size for file in source.folder.glob("*.safetensors")),
            "free_bytes": free,
            "reserved_bytes": self._engine.reserved_bytes,
        }

    def _time(self, batch: int, prompt_tokens: int, new_tokens: int) -> float:
        seeded = random.Random(batch)  # so that both sides get the same prompts
        words = range(self._engine.tokenizer.vocab_size)
        prompts = [seeded.choices(words, k=prompt_tokens) for _ in range(batch)]
        began = time.perf_counter()
        self._engine.generate(prompts, new_tokens)
        return time.perf_counter() - began

    def _rank(self, text: str, tokens: int, count: int) -> list[Message]:
        prompt = self._engine.tokenizer.encode(text)[:tokens]
        if len(prompt) < 2:
            raise ValueError("the text has fewer than two tokens")
        ranked = self._engine.rank(prompt, count)
        return [{"token": token, "log_probabilities": place} for token, place in zip(prompt[1:], ranked, strict=True)]


def _notes_of(*loggers: str) -> list[str]:
    """Returns a list that gets what these loggers say."""
    notes: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        notes.append(record.getMessage())
        return True

    for name in loggers:
        logging.getLogger(name).addFilter(keep)
    return notes
