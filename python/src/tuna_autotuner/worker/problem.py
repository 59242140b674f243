"""One problem on the device: its inputs, their copies, and the right answer."""

import math
import random
import sys
import weakref
from types import ModuleType
from typing import Any

import torch

from .answer import Answer
from .faults import Fault, Rejected, users_code
from .tensors import Copies, Watch, address, all_bytes, replaced, tensors_in

Inputs = dict[str, Any]

TOLERANCES = "tuna: tolerances"  # the key among its inputs of a recorded launch's, which no manifest can know

# Room for the copies of the tensors that a call writes, beyond one rotation. Each timed call needs a fresh one.
SPARE_BYTES = 256 << 20

# Problems that are given the same tensor share its copies, by address and count. Copies keep their original alive.
shared_copies: "weakref.WeakValueDictionary[tuple[int, int], Copies]" = weakref.WeakValueDictionary()


def make_inputs(module: ModuleType, problem: dict[str, Any], device: str) -> Inputs:
    random.seed(0)
    torch.manual_seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)
    with users_code("setup"):
        inputs = module.setup(dict(problem), device)
    if not isinstance(inputs, dict):
        raise Fault("input", f"setup must return a dict of the call's tensors, not {type(inputs).__name__}")
    return inputs


def as_outputs(result: Any, function: str) -> list[torch.Tensor]:
    outputs = list(tensors_in(result))
    if not outputs:
        raise Fault("input", f"{function} must return its output tensor, or a tuple of them, not {type(result).__name__}")
    return outputs


class Problem:
    def __init__(self, module: ModuleType, settings: dict[str, Any], device: str, l2_bytes: int) -> None:
        self.settings = settings
        self.method = settings["method"]  # internal/evaluate explains each number
        self.device = device
        self.l2_bytes = l2_bytes
        self.inputs = make_inputs(module, settings["problem"], device)
        self.bytes = settings["bytes"]  # that a call reads and writes; 0 if unknown
        if settings["bytes_in"]:
            with users_code("reading the manifest's bytes_in from setup's dict"):
                self.bytes = float(self.inputs[settings["bytes_in"]])
        self.originals: dict[int, torch.Tensor] = {}  # by address, as are the names and the copies
        self.names: dict[int, str] = {}
        for name, value in self.inputs.items():
            for tensor in filter(self.is_copied, tensors_in(value)):
                self.originals.setdefault(address(tensor), tensor)
                self.names.setdefault(address(tensor), name)
        if settings["cold"] and not any(name in self.inputs for name in settings["cold"]):
            raise Fault("input", f"the manifest's cold names none of setup's keys, which are {', '.join(map(str, self.inputs))}")
        self.cold = self.addresses(self.inputs if settings["cold"] is None else settings["cold"])
        self.written = None if settings["writes"] is None else self.addresses(settings["writes"])
        self.answer: Answer | None = None
        self.note = ""  # what a reader of the results should know
        self.copies: dict[int, Copies] = {}
        self.watch = Watch([], [])
        self.turns: dict[tuple[int, bool], Inputs] = {}
        self.rotation = 1  # calls until the cold tensors are read again
        self.fresh_calls = sys.maxsize  # calls until the written tensors must be restored
        if hasattr(module, "reference"):
            self.run_reference(module)

    @property
    def ready(self) -> bool:
        """Reports whether configs can be checked. Until then, the first that runs says what is right and what is written."""
        return self.answer is not None and self.written is not None

    def is_copied(self, tensor: torch.Tensor) -> bool:
        return bool(tensor.device.type == self.device and tensor.layout == torch.strided and tensor.numel() > 0)

    def addresses(self, names: Any) -> set[int]:
        return {address(t) for name in names for t in tensors_in(self.inputs.get(name)) if self.is_copied(t)}

    def size(self, addresses: set[int]) -> int:
        return sum(all_bytes(self.originals[at]).numel() for at in addresses)

    def view(self, copies: dict[int, Copies], block: dict[int, int]) -> Inputs:
        def move(tensor: torch.Tensor) -> torch.Tensor:
            if not self.is_copied(tensor):
                return tensor
            return copies[address(tensor)].like(tensor, block.get(address(tensor), 0))

        return dict(replaced(self.inputs, move))

    def scratch(self) -> tuple[dict[int, Copies], Inputs]:
        """Returns inputs that may be written freely."""
        copies = {at: Copies(tensor, 1) for at, tensor in self.originals.items()}
        return copies, self.view(copies, {})

    def run_reference(self, module: ModuleType) -> None:
        _, inputs = self.scratch()
        with users_code("reference"):
            outputs = as_outputs(module.reference(inputs), "reference")
            self.answer = self.answer_of(outputs)

    def answer_of(self, outputs: list[torch.Tensor]) -> Answer:
        return Answer(
            outputs,
            self.settings["tolerances"] or self.inputs.get(TOLERANCES, []),
            self.device,
            self.method["element_tolerances"],
        )

    def learn(self, copies: dict[int, Copies], outputs: list[torch.Tensor]) -> None:
        """Takes what the manifest and the file leave unsaid from one call on scratch inputs."""
        for at, memory in copies.items():
            if memory.broken():
                raise Fault("dead", f"it wrote outside {self.names[at]}")
        if self.answer is None:
            try:
                self.answer = self.answer_of(outputs)
            except Fault as fault:
                raise Rejected("correctness", fault.detail, 1) from None
        if self.written is None:
            returned = {address(output) for output in outputs}
            self.written = {at for at, memory in copies.items() if memory.blocks.data_ptr() in returned}
            unchecked = [at for at, memory in copies.items() if at not in self.written and memory.changed()]
            self.written.update(unchecked)
            if unchecked:
                names = ", ".join(str(self.names[at]) for at in unchecked)
                self.note = f"the default config changes {names} in its inputs, so any config may; `writes` says which are meant"

    def make_copies(self) -> None:
        if self.copies:
            return
        written = self.written or set()
        read = self.size(self.cold)
        if self.bytes:
            read = min(read, self.bytes)  # of a stack of experts, a call reads only some
        if read:
            to_evict = math.ceil(self.method["caches_to_fill"] * self.l2_bytes / read)
            self.rotation = min(max(self.method["fewest_copies"], to_evict), self.method["most_copies"])
        if written:
            rotations = min(SPARE_BYTES // (self.size(written) * self.rotation), self.method["most_copies"] // self.rotation)
            self.fresh_calls = self.rotation * max(rotations, 1)
        copies = {}
        for at, tensor in self.originals.items():
            if at in written:
                copies[at] = Copies(tensor, self.fresh_calls)
                continue
            count = self.rotation if at in self.cold else 1
            copies[at] = shared_copies.get((at, count)) or Copies(tensor, count)
            shared_copies[at, count] = copies[at]
        self.watch = Watch(list(copies.values()), [memory for at, memory in copies.items() if at not in written])
        self.copies = copies

    def turn(self, index: int, hot: bool = False) -> Inputs:
        """Returns the inputs for the call at an index in a timed sequence. If hot, only what is written changes place."""
        written = self.written or set()
        index %= self.fresh_calls if written else self.rotation
        if (index, hot) not in self.turns:
            # A cold sequence starts on the first copy, so a hot one leaves only the last in L2.
            cold_copy = self.rotation - 1 if hot else index % self.rotation
            block = dict.fromkeys(self.cold, cold_copy) | dict.fromkeys(written, index)
            self.turns[index, hot] = self.view(self.copies, block)
        return dict(self.turns[index, hot])

    def restore(self, calls: int = 1) -> None:
        for at in self.written or ():
            self.copies[at].restore(calls)

    def holds(self, tensor: torch.Tensor) -> bool:
        """Reports whether a tensor lies in the copies of the inputs."""
        return any(0 <= address(tensor) - memory.rows.data_ptr() < memory.rows.numel() for memory in self.copies.values())

    def check_inputs(self) -> None:
        """Raises if a call has written past an input, or into one that it should only read. The latter is repaired."""
        if not self.watch.changed():
            return
        for at, memory in self.copies.items():
            if memory.broken():
                raise Fault("dead", f"it wrote outside {self.names[at]}")
        changed = [at for at, memory in self.copies.items() if at not in (self.written or ()) and memory.changed()]
        for at in changed:
            self.copies[at].restore(len(self.copies[at].blocks))
        name = self.names[changed[0]]
        raise Rejected("correctness", f"it overwrote its input {name}; if it may, list that under `writes` in the manifest")
