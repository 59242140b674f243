"""The order in which winners and the default config are tried for a problem, in param maps and in bundles."""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from .cards import GPU

_NEAR_RATIO = 2  # how many times larger or smaller than its own a batch may be for a winner to suit it
_SMALL_BATCH = 16  # a tensor core's rows: a smaller batch takes about as long, so the same config suits it
_DEFAULTS_KEPT = 256  # batch sizes

Match = Literal["exact", "nearest", "default"]
Problem = Mapping[str, Any]
Record = TypeVar("Record")


@dataclass(frozen=True)
class Winner(Generic[Record]):
    """What a lookup needs of an entry. `record` is the rest."""

    card: GPU
    problem: Problem
    record: Record
    replayed: bool = False
    time_us: float = 0.0

    def is_for(self, gpu: GPU) -> bool:
        """A replayed winner goes by name alone, since few recordings give an SM count."""
        return self.card.name == gpu.name and (self.card.sms == gpu.sms or self.replayed)

    def match(self, gpu: GPU, problem: Problem) -> Match:
        return "exact" if self.is_for(gpu) and self.problem.items() <= problem.items() else "nearest"


class Order(Generic[Record]):
    """The order of some winners for one card and one shape, at any batch size. The batch is the first dimension.

    `default_of` identifies a problem's default config, or returns None if it cannot be worked out.
    `cost_of` gives the kernel's cost for a winner's config on a problem, or None if it has none.
    """

    def __init__(
        self,
        winners: Iterable[Winner[Record]],
        gpu: GPU,
        dimensions: Sequence[str],
        problem: Problem,
        default_of: Callable[[Problem], object],
        cost_of: Callable[[Winner[Record], Problem], float | None],
    ) -> None:
        self._cost_of = cost_of
        self._tuned_costs: dict[int, float | None] = {}  # by place
        self._dimensions = dimensions
        self._default_at = functools.lru_cache(_DEFAULTS_KEPT)(lambda batch: default_of({**problem, dimensions[0]: batch}))
        # Neither the order of the tiers nor that of other shapes at one batch size depends on the batch that is asked for.
        tiers: dict[tuple[bool, ...], dict[int, list[tuple[int, Winner[Record]]]]] = {}
        for place, winner in sorted(enumerate(winners), key=lambda placed: _nearness(dimensions, problem, placed[1].problem)):
            other_shape = any(winner.problem.get(name, 1) != problem[name] for name in dimensions[1:])
            tier = tiers.setdefault((winner.replayed, not winner.is_for(gpu), other_shape), {})
            tier.setdefault(self._batch_of(winner.problem), []).append((place, winner))
        self._tiers = [(rank[-1], tiers[rank]) for rank in sorted(tiers)]

    def at(self, problem: Problem) -> Iterator[Winner[Record] | None]:
        """Yields the near winners, the likeliest to suit first; then None, for the default config; then the far-off winners."""
        yield from self._winners(problem, far_off=False)
        yield None
        yield from self._winners(problem, far_off=True)

    def _winners(self, problem: Problem, far_off: bool) -> Iterator[Winner[Record]]:
        asked = self._batch_of(problem)

        def nearness(other_shape: bool, placed: tuple[int, Winner[Record]]) -> tuple[Any, ...]:
            estimate = math.inf if other_shape else self._estimate(*placed, problem)
            return estimate, _nearness(self._dimensions, problem, placed[1].problem), placed[0]

        for other_shape, tier in self._tiers:
            runs = [run for batch, run in tier.items() if self._is_far_off(asked, batch) == far_off]
            key = functools.partial(nearness, other_shape)
            # Several cards may have a winner for one problem, and only their estimates order those.
            ordered = heapq.merge(*runs, key=key) if other_shape else sorted(itertools.chain(*runs), key=key)
            yield from (winner for _, winner in ordered)

    def _estimate(self, place: int, winner: Winner[Record], problem: Problem) -> float:
        """Scales a winner's time by its config's cost, which counts waves of blocks, but by no less than the batch has grown."""
        growth = self._batch_of(problem) / self._batch_of(winner.problem)
        if not 1 / _NEAR_RATIO <= growth <= _NEAR_RATIO:
            return math.inf
        if growth == 1:  # the problem's own winner always comes first
            return 0
        try:
            if place not in self._tuned_costs:
                self._tuned_costs[place] = self._cost_of(winner, {**problem, **winner.problem})
            here, there = self._cost_of(winner, problem), self._tuned_costs[place]
        except (ArithmeticError, IndexError):
            return math.inf
        return winner.time_us * max(here / there, growth) if here and there and min(here, there) > 0 else math.inf

    def _is_far_off(self, asked: int, tuned: int) -> bool:
        """A winner is far off if its batch is not close to the problem's, and the kernel has another default there."""
        if asked <= _NEAR_RATIO * tuned and tuned <= max(_NEAR_RATIO * asked, _SMALL_BATCH):
            return False
        return self._default_at(asked) is None or self._default_at(asked) != self._default_at(tuned)

    def _batch_of(self, problem: Problem) -> int:
        return int(problem.get(self._dimensions[0], 1)) if self._dimensions else 1


def _nearness(dimensions: Sequence[str], problem: Problem, tuned_for: Problem) -> tuple[bool, bool, int, int]:
    if not dimensions:
        return False, False, 0, 0
    pairs = [(max(problem[name], 1), tuned_for.get(name, 1)) for name in dimensions]
    apart = [abs(math.log(asked / tuned)) for asked, tuned in pairs]
    other_shape = any(apart[1:])
    batch, tuned_batch = pairs[0]
    # The tiles of a slightly larger batch hold this one. Those of a smaller batch may overflow.
    covers = not other_shape and batch <= tuned_batch <= _NEAR_RATIO * batch
    distance = round(1e9 * sum(apart))  # sums of logs that differ only by rounding are a tie
    return other_shape, not covers, distance, -tuned_batch
