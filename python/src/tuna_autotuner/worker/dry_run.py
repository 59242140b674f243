"""Finds the launches of a config on tensors that hold no data, for a dry run."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import torch

from .faults import Fault, Rejected, summarise
from .launches import Launches
from .problem import as_outputs, make_inputs

Message = dict[str, Any]


@contextmanager
def as_if_on_a_card() -> Iterator[None]:
    """Lets through a launcher that only makes sure of the device, since meta tensors stand for those of a card."""
    with (
        mock.patch.object(torch.Tensor, "is_cuda", property(lambda tensor: tensor.is_meta)),
        mock.patch.multiple(
            torch.cuda, device=nullcontext, device_of=nullcontext, set_device=lambda _: None, current_device=lambda: 0
        ),
    ):
        yield


def answer_for(card: Message) -> None:
    """Libraries ask PyTorch about the card as they are imported, and choose their configs by it. It stays unavailable."""
    major, minor = divmod(card["arch"], 10)
    limits = {"multi_processor_count": card["sms"], "shared_memory_per_block_optin": card["max_shared"]}
    properties = SimpleNamespace(
        name=card["name"], major=major, minor=minor, shared_memory_per_block=48 << 10, warp_size=32, **limits
    )
    torch.cuda.get_device_properties = lambda device=None: properties
    torch.cuda.device_count = lambda: 1
    torch.cuda.is_available = lambda: False  # which vLLM would have it work out from that count


class DryRun:
    def __init__(self, module: ModuleType, launches: Launches) -> None:
        self.module = module
        self.launches = launches
        self.inputs: dict[str, dict[str, Any]] = {}

    def answer(self, request: Message) -> Message:
        key = request["key"]
        if "open" in request:
            self.inputs[key] = make_inputs(self.module, request["open"]["problem"], "meta")
            return {}
        if "run" not in request:
            self.inputs.pop(key, None)
            return {}
        if key not in self.inputs:
            raise Fault("not open")
        self.launches.begin(request["run"])
        return {"readings": [self.trace(self.inputs[key], config) for config in request["run"]["configs"]]}

    def trace(self, inputs: dict[str, Any], config: Message) -> Message:
        try:
            with self.launches.deferring(config), as_if_on_a_card():
                result = self.module.call(dict(inputs), dict(config))
            as_outputs(result, "call")
        except Rejected as rejected:
            return rejected.reading()
        except (Exception, SystemExit) as error:
            # PyTorch has no one exception for an operation that needs real data, but each names the device.
            needs_data = isinstance(error, RuntimeError) and "meta" in str(error).lower()
            if not needs_data:
                return Rejected("runtime", summarise(error)).reading()
            if not self.launches.launched:
                return Rejected(
                    "runtime", f"the call needs real data, which a dry run lacks, before its first launch: {summarise(error)}"
                ).reading()
        return {"uses": [resources(kernel) for kernel in self.launches.launched]}


def resources(kernel: Any) -> dict[str, int]:
    """Returns what a compiled kernel takes of a card. Triton asks the driver for that, but also ships a tool that can tell."""
    import triton

    cubin = next(path for name, path in kernel.metadata_group.items() if name.endswith(".cubin"))
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
    usage = dict(re.findall(r"(\w+):(\d+)", subprocess.run(command, capture_output=True, text=True, check=True).stdout))
    # A Triton kernel has a stack only for the registers that it spills.
    return {"registers": int(usage["REG"]), "shared_bytes": kernel.metadata.shared, "spill_bytes": int(usage["STACK"])}
