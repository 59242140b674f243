"""Ranks winners by how near their sizes are to a problem's, and tells which are so far off that the default is a better guess."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

_NEAR_RATIO = 2  # how many times larger or smaller than its own a batch may be for a winner to suit it
_SMALL_BATCH = 16  # a tensor core's rows: a smaller batch takes about as long, so the same config suits it

Problem = Mapping[str, Any]
Nearness = tuple[bool, bool, int, int]


def nearness(dimensions: Sequence[str], problem: Problem, tuned_for: Problem) -> Nearness:
    """Sorts the winners that are likeliest to suit a problem first. The first dimension is the batch."""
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


class FarOff:
    """A winner is far off if its batch is not close to the problem's, and the kernel has another default there.

    `default_of` identifies a problem's default config, or returns None if it cannot be worked out.
    """

    def __init__(self, dimensions: Sequence[str], problem: Problem, default_of: Callable[[Problem], object]) -> None:
        self._batch = dimensions[0] if dimensions else None
        self._problem = problem
        self._default_at = functools.cache(lambda batch: default_of({**problem, dimensions[0]: batch}))

    def __call__(self, tuned_for: Problem) -> bool:
        if self._batch is None:
            return False
        asked, tuned = self._problem[self._batch], tuned_for.get(self._batch, 1)
        if asked <= _NEAR_RATIO * tuned and tuned <= max(_NEAR_RATIO * asked, _SMALL_BATCH):
            return False
        return self._default_at(asked) is None or self._default_at(asked) != self._default_at(tuned)
