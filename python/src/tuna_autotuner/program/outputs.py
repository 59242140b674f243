"""Finds out which of a recorded launch's tensors are its outputs. Nothing in a kernel says so."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from triton.errors import TritonError

from ..worker.answer import TIGHTEST_DEFAULT, Answer, is_float
from ..worker.faults import Fault, Rejected
from ..worker.tensors import Copies, address, all_bytes, poison, replaced, tensors_in

Arguments = dict[str, Any]
Launch = Callable[[Arguments], None]
Memory = dict[int, torch.Tensor]
"""Whole storages, each in the type of the first argument that lies in it, by the address of the recorded one."""

_ELEMENT_TOLERANCES = 10
_LOOSEST = 2e-2  # of 8-bit floats, whose epsilon would let anything pass


@dataclass
class Findings:
    arguments: Arguments
    """To replay. A storage that is only written starts as NaN, since it may hold the right answer of an earlier launch."""
    outputs: list[torch.Tensor]
    tolerances: list[float]
    scratch: list[torch.Tensor]


class Probe:
    """Launches the program's own config on copies of the arguments."""

    def __init__(self, arguments: Arguments, launch: Launch) -> None:
        self._arguments = arguments
        self._launch = launch
        self._recorded: Memory = {}
        for tensor in tensors_in(arguments):
            if tensor.numel():
                self._recorded.setdefault(address(tensor), _whole(tensor))

    def findings(self, restored: list[str], others: Sequence[Launch]) -> Findings:
        """`restored` names the arguments that the kernel's author says it overwrites, and `others` launch their other configs."""
        first = self._run({})
        written = {at for at, memory in first.items() if not _same(memory, self._recorded[at])}
        poisoned: Memory = {}
        for at, memory in self._recorded.items():
            if is_float(memory) and self._is_only_written(at, first, written):
                poisoned[at] = _poisoned(memory)
                written.add(at)
        if not written:
            raise Fault("input", "it changes none of its tensors, so no config can be checked")
        overwritten = {address(tensor) for tensor in tensors_in([self._arguments.get(name) for name in restored])}
        overwritten = overwritten & self._recorded.keys() - poisoned.keys()
        scratch = self._scratch(overwritten, written, others) if written - overwritten else set()
        written -= scratch
        places = [at for at in self._recorded if at in written]
        tolerances = [self._tolerance(self._recorded[at]) for at in places]
        self._check_repeats(poisoned, places, tolerances)
        start = self._recorded | poisoned
        return Findings(self._moved(start), [start[at] for at in places], tolerances, [start[at] for at in scratch])

    def _scratch(self, overwritten: set[int], written: set[int], others: Sequence[Launch]) -> set[int]:
        """Returns the storages that some of the author's configs write and others leave alone. No caller can rely on those."""
        scratch: set[int] = set()
        for launch in others:
            if scratch == overwritten:
                break
            with contextlib.suppress(TritonError):  # it does not fit on this card
                after = self._run({}, launch)
                scratch |= {at for at in overwritten if _same(after[at], self._recorded[at]) == (at in written)}
        return scratch

    def _run(self, instead: Memory, launch: Launch | None = None) -> Memory:
        copies = {at: Copies(instead.get(at, memory), 1) for at, memory in self._recorded.items()}
        after = {at: copies[at].like(memory, 0) for at, memory in self._recorded.items()}
        (launch or self._launch)(self._moved(after))
        if any(memory.broken() for memory in copies.values()):
            raise Fault("input", "the program's own config writes outside its tensors")
        return after

    def _moved(self, memory: Memory) -> Arguments:
        def move(tensor: torch.Tensor) -> torch.Tensor:
            if not tensor.numel():
                return tensor
            storage = memory[address(tensor)].untyped_storage()
            return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())

        return dict(replaced(self._arguments, move))

    def _is_only_written(self, at: int, first: Memory, written: set[int]) -> bool:
        """Reports whether the kernel writes to a storage, and gives the same with NaN in it as with what was recorded."""
        blank = _poisoned(self._recorded[at])
        after = self._run({at: blank})
        if _same(after[at], blank):
            return False
        # Where it still has the poison, the first launch must have left what was there.
        is_untouched = _as_integers(after[at]) == -1
        filled = torch.where(is_untouched, _as_integers(self._recorded[at]), _as_integers(after[at])).view(blank.dtype)
        return _same(filled, first[at]) and all(_same(after[other], first[other]) for other in written - {at})

    def _tolerance(self, memory: torch.Tensor) -> float:
        """A sum in 32 bits of products in 16 is no more exact than those are."""
        if not is_float(memory):
            return 0.0
        types = [other.dtype for other in self._recorded.values() if is_float(other) and other.element_size() > 1]
        return min(max(TIGHTEST_DEFAULT, *(torch.finfo(dtype).eps for dtype in [memory.dtype, *types])), _LOOSEST)

    def _check_repeats(self, poisoned: Memory, places: list[int], tolerances: list[float]) -> None:
        def outputs() -> list[torch.Tensor]:
            after = self._run(poisoned)
            return [after[at] for at in places]

        first = outputs()
        if not any(memory.float().nan_to_num(0, 0, 0).any() for memory in first):
            raise Fault("input", "its output is all zeros or NaN for the recorded data, so no config can be checked")
        answer = Answer(first, tolerances, first[0].device.type, _ELEMENT_TOLERANCES)
        try:
            answer.compare(outputs()).judge()
        except Rejected as differs:
            raise Fault("input", f"its output is random or nondeterministic: in a second launch, {differs.detail}") from None


def _whole(tensor: torch.Tensor) -> torch.Tensor:
    memory = all_bytes(tensor)
    return memory[: len(memory) - len(memory) % tensor.element_size()].view(tensor.dtype)


def _poisoned(memory: torch.Tensor) -> torch.Tensor:
    blank = all_bytes(memory).clone()[: memory.nbytes].view(memory.dtype)
    poison(blank)
    return blank


def _as_integers(memory: torch.Tensor) -> torch.Tensor:
    return memory.view({1: torch.int8, 2: torch.int16, 4: torch.int32}.get(memory.element_size(), torch.int64))


def _same(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Compares bits, since NaN equals nothing."""
    return bool(torch.equal(_as_integers(a), _as_integers(b)))
