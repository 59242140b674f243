"""Gives vLLM 16-bit values for the quantised modules that no layer of tuna's has claimed, such as routers and towers.

vLLM builds many of those without asking the plugin, so their tensors are replaced on the way from the files to the model.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from tuna_torch.checkpoint.reader import OF_THE_CACHE, naming

from .headers import Checkpoint

Weights = Iterable[tuple[str, Tensor]]


def widened(weights: Weights, checkpoint: Checkpoint, modules: Iterable[str], device: torch.device) -> Weights:
    """`modules` have the names that the files give them. A module's tensors may lie in several files."""
    owners = {
        f"{module}.{rest}": module
        for module in modules
        for rest in checkpoint.stored_under(module)
        if rest != "bias" and rest not in OF_THE_CACHE
    }
    awaited = Counter(owners.values())
    arrived: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in weights:
        if name not in owners:
            yield name, tensor
            continue
        module = owners[name]
        arrived[module][name.removeprefix(f"{module}.")] = tensor
        if len(arrived[module]) == awaited[module]:
            with naming(module):
                values = checkpoint.reader.values(arrived.pop(module), device)
            yield f"{module}.weight", values
