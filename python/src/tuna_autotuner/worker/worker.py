"""Verifies and times configs on the card. Problems stay there between requests, as many as fit."""

import gc
import math
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .card import Card
from .faults import Fault, Rejected, is_out_of_memory, users_code
from .launches import Launches
from .problem import Problem
from .timing import Sequence, Uncapturable, host_time, take_turns
from .trial import Trial

Message = dict[str, Any]

# The driver needs memory of its own for kernels and graphs.
HEADROOM_BYTES = 512 << 20
# Triton keeps every kernel that it has loaded, at up to a megabyte each, and only a new process gives them back.
MOST_KERNELS = 5000


class Worker:
    def __init__(self, module: ModuleType, card: Card, launches: Launches) -> None:
        self.module = module
        self.card = card
        self.launches = launches
        self.problems: dict[str, Problem] = {}  # least recently used first
        gc.freeze()  # an engine's million objects would otherwise be walked by every full collection

    def answer(self, request: Message) -> Message:
        key = request["key"]
        try:
            if "open" in request:
                return self.making_room(key, lambda: self.open(key, request["open"]))
            if "run" in request:
                return self.making_room(key, lambda: self.run(key, request["run"]))
        except (Exception, Fault) as error:
            if isinstance(error, Fault) and error.kind == "uncapturable":
                raise
            crash = self.card.crash()
            if crash:
                raise Fault("dead", f"the kernel crashed: {crash}") from None
            raise
        self.problems.pop(key, None)
        return {}

    def making_room(self, key: str, work: Callable[[], Message]) -> Message:
        """Does work, and drops other problems for as long as it runs out of memory."""
        while True:
            try:
                return work()
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                shortage = ". ".join(str(error).split(". ")[:3])  # PyTorch's sizes, without its advice
            if not self.drop_another(key):
                self.problems.pop(key, None)
                raise Fault("no memory", shortage)

    def drop_another(self, key: str) -> bool:
        others = [other for other in self.problems if other != key]
        if others:
            del self.problems[others[0]]
            gc.collect()
        return bool(others)

    def open(self, key: str, settings: Message) -> Message:
        self.problems.pop(key, None)
        problem = Problem(self.module, settings, self.card.device, self.card.l2_bytes)
        self.card.wait()
        self.problems[key] = problem
        while self.card.free_bytes() < HEADROOM_BYTES and self.drop_another(key):
            pass
        return {
            "ready": problem.ready,
            "has_reference": problem.answer is not None,
            "bytes": problem.bytes,
            "baselines": self.baselines(settings),
        }

    def baselines(self, settings: Message) -> list[Message] | None:
        if not hasattr(self.module, "baselines"):
            return None
        with users_code("baselines"):
            named = self.module.baselines(dict(settings["problem"]))
            return [{"name": str(name), "config": dict(config)} for name, config in named.items()]

    def run(self, key: str, request: Message) -> Message:
        if key not in self.problems:
            raise Fault("not open")
        problem = self.problems[key] = self.problems.pop(key)
        self.launches.begin(request)
        if not problem.ready and request["first"] is not None:
            try:
                Trial(self.module, self.card, self.launches, problem, request["first"]).teach()
            except Rejected as rejected:
                raise Fault("error", f"the config that first ran, {request['first']}, fails now: {rejected.detail}") from None
        trials = [Trial(self.module, self.card, self.launches, problem, config) for config in request["configs"]]
        readings = Run(self.card, request, trials).carry_out()
        return {"readings": readings, "ready": problem.ready, "worn": self.launches.loaded > MOST_KERNELS}


class Run:
    """Verifies configs, and takes samples in turns of those that pass."""

    def __init__(self, card: Card, request: Message, trials: list[Trial]) -> None:
        self.card = card
        self.request = request
        self.trials = trials
        self.readings: dict[Trial, Message] = {trial: {} for trial in trials}
        self.sequences: list[Sequence] = []

    def carry_out(self) -> list[Message]:
        self.each(self.verify)
        if self.request["rounds"]:
            self.each(self.prepare)
            self.sample()
        if self.request["hot"]:
            self.each(lambda trial: self.readings[trial].update(cpu_us=host_time(trial)))
        if self.request["recheck"]:
            self.each(self.recheck, heed_deadline=False)
        return [{"rel_error": trial.rel_error, "note": trial.problem.note} | self.readings[trial] for trial in self.trials]

    def passing(self) -> list[Trial]:
        return [trial for trial in self.trials if "failure" not in self.readings[trial]]

    def seconds_left(self) -> float:
        return float(self.request["deadline"] or "inf") - time.time()

    def each(self, step: Callable[[Trial], None], heed_deadline: bool = True) -> None:
        for trial in self.passing():
            if heed_deadline and self.seconds_left() <= 0:
                raise Fault("late")
            try:
                step(trial)
            except Rejected as rejected:
                self.card.wait()  # raises if the exception came of a crash
                self.readings[trial] = rejected.reading()

    def verify(self, trial: Trial) -> None:
        if not trial.problem.ready:
            trial.teach()
        trial.problem.make_copies()
        seconds = self.request["check_seconds"] or math.inf
        left = self.seconds_left()
        trial.checked = self.request["checked"]
        trial.check(self.request["launches"] - trial.checked, min(seconds, left))
        if left < seconds and trial.checked < self.request["launches"]:
            raise Fault("late")
        self.readings[trial]["checked"] = trial.checked

    def prepare(self, trial: Trial) -> None:
        by_events = trial.config in self.request.get("by_events", ())
        for hot in (False, True) if self.request["hot"] else (False,):
            sequence = Sequence(trial, self.request["window_us"], by_events, hot)
            try:
                sequence.prepare()
            except Uncapturable:
                raise Fault("uncapturable", config=self.trials.index(trial)) from None
            by_events = sequence.by_events
            self.sequences.append(sequence)
        self.readings[trial]["by_events"] = by_events

    def sample(self) -> None:
        passing = self.passing()
        sequences = [sequence for sequence in self.sequences if sequence.trial in passing]
        cutoff_us = self.request["cutoff_us"]
        if any(not cutoff_us or sequence.us < cutoff_us for sequence in sequences):
            round_seconds = sum(sequence.us * sequence.calls for sequence in sequences) / 1e6
            rounds = int(min(self.request["rounds"], self.seconds_left() / max(round_seconds, 1e-6)))
            if rounds < min(self.request["rounds"], self.trials[0].problem.method["fewest_rounds"]):
                raise Fault("late")
            take_turns(self.card, sequences, rounds)
        for sequence in sequences:
            # Only a config that is too slow to win goes without rounds, and keeps the time of its graph's first replay.
            self.readings[sequence.trial]["hot" if sequence.hot else "samples"] = sequence.samples or [sequence.us]
        try:
            self.trials[0].problem.check_inputs()
        except Rejected as damage:
            raise Fault("dead", f"while it was timed, {damage.detail}") from None

    def recheck(self, trial: Trial) -> None:
        try:
            trial.check(1)
        except Rejected as wrong:
            raise Rejected(wrong.failure, f"after timing, {wrong.detail}", wrong.rel_error) from None
