"""Finds the launches of a config on tensors that hold no data, for a dry run."""

import re
import subprocess
from types import ModuleType
from typing import Any

from .faults import Fault, Rejected, summarise
from .launches import Launches
from .problem import as_outputs, make_inputs

Message = dict[str, Any]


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
            with self.launches.deferring():
                result = self.module.call(dict(inputs), dict(config))
            as_outputs(result, "call")
        except Rejected as rejected:
            return rejected.reading()
        except (Exception, SystemExit) as error:
            # PyTorch has no one exception for an operation that needs real data, but each names the device.
            if not isinstance(error, RuntimeError) or "meta" not in str(error).lower():
                return Rejected("runtime", summarise(error)).reading()
        return {"uses": [resources(kernel) for kernel in self.launches.launched]}


def resources(kernel: Any) -> dict[str, int]:
    """Returns what a compiled kernel takes of a card. Triton asks the driver for that, but also ships a tool that can tell."""
    import triton

    cubin = next(path for name, path in kernel.metadata_group.items() if name.endswith(".cubin"))
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
    usage = dict(re.findall(r"(\w+):(\d+)", subprocess.run(command, capture_output=True, text=True, check=True).stdout))
    # A Triton kernel has a stack only for the registers that it spills.
    return {"registers": int(usage["REG"]), "shared_bytes": kernel.metadata.shared, "spill_bytes": int(usage["STACK"])}
