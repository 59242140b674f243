"""Times calls back to back in a CUDA graph, each on the next copy of the cold inputs and on fresh data."""

import math
import time
from collections.abc import Callable

import torch

from .card import Card
from .faults import Rejected, is_out_of_memory
from .trial import Trial


class Uncapturable(Exception):
    """A call waits for the card, or does something else that a CUDA graph cannot hold."""


class Sequence:
    """The calls of one sample."""

    def __init__(self, trial: Trial, window_us: float, by_events: bool, hot: bool = False) -> None:
        self.trial = trial
        self.window_us = window_us
        self.by_events = by_events
        self.hot = hot
        self.us = math.inf  # the least time of one call in any sample
        self.host_us = trial.rough_us  # what queueing one call takes, when there is no graph
        self.calls = 0
        self.outputs: list[torch.Tensor] = []  # of the last call
        self.replay: Callable[[], object] | None = None
        self.samples: list[float] = []

    def length(self) -> int:
        """Returns how many calls fill a sample's window with whole rotations."""
        problem = self.trial.problem
        us = max(min(self.us, self.trial.rough_us), 1)
        most_rotations = max(1, problem.method["most_calls"] // problem.rotation)
        rotations = min(math.ceil(self.window_us / us / problem.rotation), most_rotations)
        return min(rotations * problem.rotation, max(1, int(problem.method["longest_us"] / us)), problem.fresh_calls)

    def enqueue(self) -> None:
        for index in range(self.calls):
            self.outputs = []  # frees them for the next call to use
            self.outputs = self.trial.call(self.trial.problem.turn(index, self.hot))

    def capture(self) -> None:
        self.trial.problem.restore(self.calls)  # a launch that escapes the capture runs at once
        try:
            self.replay = self.trial.card.capture(self.enqueue)
        except (Exception, Rejected) as error:
            if is_out_of_memory(error):
                raise
            raise Uncapturable from error

    def prepare(self) -> None:
        """Makes the graph and replays it once. A first estimate can be far too long, so one that proves short is made again."""
        self.build()
        while self.too_short():
            self.build()

    def build(self) -> None:
        self.calls = self.length()
        if not self.by_events:
            self.capture()
        wrong = self.checked_sample()
        # A launch on a stream of the kernel's own is left out of a graph with no error, and would seem to take no time.
        # That is wrong at every replay, whereas a race is wrong at some.
        if wrong and not self.by_events and self.checked_sample() and self.checked_sample():
            self.by_events = True
            self.replay = None
            wrong = self.checked_sample()
        if wrong:
            raise Rejected(wrong.failure, f"when launched back to back, {wrong.detail}", wrong.rel_error)

    def too_short(self) -> bool:
        wanted = self.length()
        return wanted > 2 * self.calls or (self.calls < self.trial.problem.rotation and 10 * wanted > 11 * self.calls)

    def checked_sample(self) -> Rejected | None:
        """Takes a sample, and returns what is wrong with the output of its last call. Only a right one's time counts."""
        self.trial.forget(self.outputs)
        us = self.queue_sample()()
        try:
            self.trial.compare(self.outputs).judge()
        except Rejected as wrong:
            return wrong
        self.us = min(self.us, us)
        return None

    def queue_sample(self) -> Callable[[], float]:
        """Queues a sample. The function that it returns waits for it, and gives the time of one call."""
        card = self.trial.card
        self.trial.problem.restore(self.calls)
        if self.replay is None:
            card.pause(min(self.host_us * self.calls, self.trial.problem.method["longest_us"]))
        began = time.perf_counter()
        start = card.mark()
        (self.replay or self.enqueue)()
        end = card.mark()
        self.host_us = (time.perf_counter() - began) * 1e6 / self.calls
        return lambda: card.between(start, end) / self.calls


def take_turns(card: Card, sequences: list[Sequence], rounds: int) -> None:
    """Samples each sequence in every round, so that a drift in the card's speed touches all alike."""
    head_start_us = 100  # after which the host stays ahead of the card
    card.pause(head_start_us)
    queued = [(sequence, sequence.queue_sample()) for _ in range(rounds) for sequence in sequences]
    for sequence, wait in queued:
        sequence.samples.append(wait())


def host_time(trial: Trial) -> float:
    """Returns what a host waits for one call with cold inputs, launch and all."""
    calls = 4
    total = 0.0
    for index in range(1, calls + 1):
        inputs = trial.problem.turn(index)
        trial.problem.restore(index + 1)
        trial.card.wait()
        start = time.perf_counter()
        trial.call(inputs)
        trial.card.wait()
        total += time.perf_counter() - start
    return total * 1e6 / calls
