"""One config on one problem: calling it, and checking what it gives."""

import math
import time
from contextlib import suppress
from types import ModuleType
from typing import Any

import torch

from .answer import Comparison
from .card import Card
from .faults import Fault, Rejected, is_out_of_memory, summarise
from .launches import Launches
from .problem import Inputs, Problem, as_outputs
from .tensors import POISON, GuardedAllocations, poison

# Launches that are queued before their comparisons are read, so that the card seldom waits for the host.
QUEUED_LAUNCHES = 16


class Trial:
    def __init__(self, module: ModuleType, card: Card, launches: Launches, problem: Problem, config: dict[str, Any]) -> None:
        self.module = module
        self.card = card
        self.launches = launches
        self.problem = problem
        self.config = config
        self.rel_error = 0.0
        self.checked = 0  # launches
        self.rough_us = 0.0  # of the latest checked launch, with the host's share: it sizes a graph, and is never reported

    def call(self, inputs: Inputs) -> list[torch.Tensor]:
        try:
            with self.launches.deferring(self.config):
                result = self.module.call(inputs, dict(self.config))
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                raise
            raise Rejected("runtime", summarise(error)) from None
        return as_outputs(result, "call")

    def teach(self) -> None:
        """Makes this config the one that shows what a call writes and, without a reference, what is right."""
        copies, inputs = self.problem.scratch()
        with GuardedAllocations(self.card.device):
            outputs = self.call(inputs)
        self.problem.learn(copies, outputs)
        self.forget(outputs)

    def compare(self, outputs: list[torch.Tensor]) -> Comparison:
        assert self.problem.answer is not None
        comparison = self.problem.answer.compare(outputs)
        self.forget(outputs)
        return comparison

    def forget(self, outputs: list[torch.Tensor]) -> None:
        """Poisons outputs, so that a later call which gets their memory cannot pass by writing nothing."""
        for output in outputs:
            if not self.problem.holds(output):
                poison(output)

    def check(self, launches: int, seconds: float = math.inf) -> None:
        """Checks launches in a row, each on restored inputs: two in any case, and the rest as far as the seconds allow."""
        ends = time.monotonic() + seconds
        count = min(launches, 2)
        try:
            while count > 0:
                self.check_queued(count)
                launches -= count
                affordable = (ends - time.monotonic()) * 1e6 / max(self.rough_us, 1)
                count = int(min(launches, affordable, QUEUED_LAUNCHES))
        except Rejected:
            self.problem.check_inputs()  # damage to them is the deeper cause, and must not reach the next config
            raise
        except Fault as fault:
            if fault.kind == "missing":
                with suppress(Rejected):
                    self.problem.check_inputs()
            raise
        self.problem.check_inputs()

    def check_queued(self, count: int) -> None:
        comparisons = []
        bands = []
        for index in range(count):
            self.problem.restore()
            inputs = self.problem.turn(0)
            start = self.card.mark()
            with GuardedAllocations(self.card.device) as allocations:
                outputs = self.call(inputs)
            end = self.card.mark()
            comparisons.append(self.compare(outputs))
            if index == 0:
                bands = [band for memory in allocations.made for band in memory.bands]
        self.rough_us = self.card.between(start, end)
        if bands and torch.cat(bands).min() != POISON:
            raise Fault("dead", "it wrote outside a tensor that it allocated")
        for comparison in comparisons:
            self.judge(comparison)

    def judge(self, comparison: Comparison) -> None:
        self.checked += 1
        try:
            self.rel_error = max(self.rel_error, comparison.judge())
        except Rejected as wrong:
            if self.checked == 1:
                raise
            raise Rejected(wrong.failure, f"on launch {self.checked}, {wrong.detail}", wrong.rel_error) from None
