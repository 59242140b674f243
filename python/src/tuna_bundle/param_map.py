"""Reads param_map.json, and picks a config for any problem as `tuna lookup` does."""

import functools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

from . import cards
from .cards import GPU
from .lookup import Match, Order, Winner
from .plan import Json
from .rules import Rules, Values, hint

VERSION = 1
_REMEMBERED = 1 << 13  # answers
_SHAPES_REMEMBERED = 1 << 8


class ParamMapError(Exception):
    """A file is not a param map that this version can read."""


class NoConfigError(LookupError):
    """Neither an entry nor the default config is legal for a problem on a card."""


@dataclass(frozen=True)
class Lookup:
    """A config that is legal for the problem and the card. `entry` is the map's record of it, unless it is the default."""

    match: Match
    config: dict[str, Any]
    gpu: str
    other_gpu: bool = False
    stale: bool = False
    replayed: bool = False
    entry: Mapping[str, Any] | None = None


_Entry = Winner[Json]


def _read_entry(record: Json) -> _Entry:
    major, _, minor = record.get("compute_capability", "0.0").partition(".")
    card = GPU(record["gpu"], 10 * int(major) + int(minor), record.get("sms", 0), record.get("max_shared", 0))
    whole = MappingProxyType({**record, "kernel": record["kernel"], "config": dict(record["config"])})
    return Winner(card, dict(record["problem"]), whole, record.get("replayed", False), record.get("time_us", 0.0))


def _answer(entry: _Entry, gpu: GPU, problem: Values, config: Values) -> Lookup:
    return Lookup(
        match=entry.match(gpu, problem),
        config=config,
        gpu=gpu.name,
        other_gpu=not entry.is_for(gpu),
        stale=entry.record.get("stale", False),
        replayed=entry.replayed,
        entry=entry.record,
    )


def _hashable(problem: Values) -> Values:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in problem.items()}


class ParamMap:
    """The file that `tuna export` writes. It remembers its answers, so a lookup can precede every launch."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        try:
            description = json.loads(Path(path).read_bytes())
            if description["version"] > VERSION:
                raise ParamMapError(
                    f"{self.path} is a version {description['version']} param map, and this package reads up to "
                    f"version {VERSION}: upgrade it"
                )
            self._entries = [_read_entry(record) for record in description["entries"]]
            self._rules = {name: Rules(kernel["rules"]) for name, kernel in (description.get("kernels") or {}).items()}
        except (LookupError, TypeError, ValueError, AttributeError, SyntaxError, RecursionError) as error:
            raise ParamMapError(f"{self.path} is damaged, or is not from `tuna export`: {error!r}") from error
        self._kernels = sorted({*self._rules, *(entry.record["kernel"] for entry in self._entries)})
        self._cards: list[GPU] = []
        for entry in sorted(self._entries, key=lambda entry: entry.replayed):
            if not any(entry.is_for(card) for card in self._cards):
                self._cards.append(entry.card)
        self._remembered = functools.lru_cache(_REMEMBERED, typed=True)(self._find)
        self._order = functools.lru_cache(_SHAPES_REMEMBERED)(self._make_order)
        self._named = functools.cache(lambda name: cards.named(name, self._cards))

    def lookup(self, kernel: str, gpu: str | GPU | None = None, **problem: Any) -> Lookup:
        """Returns the problem's winner, else the nearest one that is legal for it, else the default config.

        A winner of a far-off batch size comes after the default.

        Without `gpu` it takes the card that this thread is using or, where there is none, the map's only card.
        """
        found = self._remembered(kernel, gpu or cards.current(), **_hashable(problem))
        # The config is the caller's to change.
        return Lookup(found.match, dict(found.config), found.gpu, found.other_gpu, found.stale, found.replayed, found.entry)

    def _find(self, typed_kernel: str, typed_gpu: str | GPU | None, /, **given: Any) -> Lookup:
        kernel = self._kernel(typed_kernel)
        gpu = self._card(typed_gpu)
        rules = self._rules.get(kernel)
        if rules is None:  # a replay of an unknown kernel, whose configs are known to suit only their own problem
            order = Order(self._alike(kernel, [], gpu, given), gpu, [], given, lambda _: None, lambda *_: None)
            for entry in filter(None, order.at(given)):
                return _answer(entry, gpu, given, entry.record["config"])
            raise NoConfigError(f"{kernel} {given} was not tuned on {gpu.name}, and the map has no rules for the kernel")

        problem = rules.problem(given)
        if reason := rules.unsupported(problem, gpu):
            raise NoConfigError(f"{kernel} does not support {problem} on {gpu.name}: {reason}")
        return self._first_legal(kernel, rules, gpu, problem)

    def _first_legal(self, kernel: str, rules: Rules, gpu: GPU, problem: Values) -> Lookup:
        at_any_batch = problem | dict.fromkeys(list(rules.dimensions)[:1], 1)
        for entry in self._order(kernel, gpu, **_hashable(at_any_batch)).at(problem):
            config, fault = rules.complete(problem, gpu, entry.record["config"] if entry else {})
            if fault is None:
                return _answer(entry, gpu, problem, config) if entry else Lookup(match="default", config=config, gpu=gpu.name)
        _, fault = rules.complete(problem, gpu, {})
        raise NoConfigError(f'no entry fits {kernel} {problem} on {gpu.name}, and the default breaks the rule "{fault}"')

    def _make_order(self, kernel: str, gpu: GPU, /, **hashable: Any) -> Order[Json]:
        rules = self._rules[kernel]
        dimensions = list(rules.dimensions)
        problem = {name: list(value) if isinstance(value, tuple) else value for name, value in hashable.items()}
        entries = self._alike(kernel, dimensions, gpu, problem)
        return Order(
            entries,
            gpu,
            dimensions,
            problem,
            lambda moved: rules.default(dict(moved), gpu),
            lambda entry, moved: rules.cost(dict(moved), gpu, entry.record["config"]),
        )

    def _kernel(self, typed: str) -> str:
        if typed in self._kernels:
            return typed
        for name in self._kernels:
            if name.lower() == typed.lower():
                return name
        raise ValueError(f'{self.path} has no kernel "{typed}"; {hint(typed, self._kernels)}')

    def _card(self, gpu: str | GPU | None) -> GPU:
        if isinstance(gpu, str):
            return self._named(gpu)
        if gpu is not None:
            return gpu
        if len(self._cards) != 1:
            raise ValueError(f"no GPU is present, so say which with gpu=: {cards.describe(self._cards)}")
        return self._cards[0]

    def _alike(self, kernel: str, dimensions: list[str], gpu: GPU, problem: Values) -> list[_Entry]:
        """Returns the entries with the problem's attributes, from cards like this one."""

        def attributes(values: Mapping[str, Any]) -> Values:
            return {name: value for name, value in values.items() if name not in dimensions}

        wanted = attributes(problem)

        def suits(entry: _Entry) -> bool:
            like_card = entry.is_for(gpu) or 0 != gpu.arch == entry.card.arch
            return entry.record["kernel"] == kernel and like_card and attributes(entry.problem) == wanted

        return list(filter(suits, self._entries))
