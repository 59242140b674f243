"""The order in which winners and the default config are tried for a problem, in param maps and in bundles."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from .cards import GPU

_NEAR_RATIO = 2  # how many times larger or smaller than its own a batch may be for a winner to suit it
_SMALL_BATCH = 16  # a tensor core's rows: a smaller batch takes about as long, so the same config suits it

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

    def is_for(self, gpu: GPU) -> bool:
        """A replayed winner goes by name alone, since few recordings give an SM count."""
        return self.card.name == gpu.name and (self.card.sms == gpu.sms or self.replayed)

    def match(self, gpu: GPU, problem: Problem) -> Match:
        return "exact" if self.is_for(gpu) and self.problem.items() <= problem.items() else "nearest"


def in_order(
    winners: Iterable[Winner[Record]],
    gpu: GPU,
    dimensions: Sequence[str],
    problem: Problem,
    default_of: Callable[[Problem], object],
) -> Iterator[Winner[Record] | None]:
    """Yields the near winners, the likeliest to suit first; then None, for the default config; then the far-off winners.

    A winner is far off if its batch, the first dimension, is not close to the problem's, and the kernel has another default
    there. `default_of` identifies a problem's default config, or returns None if it cannot be worked out.
    """
    default_at = functools.cache(lambda batch: default_of({**problem, dimensions[0]: batch}))

    def is_far_off(winner: Winner[Record]) -> bool:
        asked, tuned = problem[dimensions[0]], winner.problem.get(dimensions[0], 1)
        if asked <= _NEAR_RATIO * tuned and tuned <= max(_NEAR_RATIO * asked, _SMALL_BATCH):
            return False
        return default_at(asked) is None or default_at(asked) != default_at(tuned)

    far_off = []
    for winner in sorted(winners, key=lambda w: (w.replayed, not w.is_for(gpu), _nearness(dimensions, problem, w.problem))):
        if dimensions and is_far_off(winner):
            far_off.append(winner)
        else:
            yield winner
    yield None
    yield from far_off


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
