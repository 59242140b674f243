"""Gives vLLM 16-bit values for the quantised modules that no layer of tuna's has claimed, such as routers and towers.

vLLM builds many of those without asking the plugin, so their tensors are replaced on the way from the files to the model.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.model_loader.default_loader import DefaultModelLoader

from tuna_torch.checkpoint.reader import OF_THE_CACHE, naming

from .config import TunaConfig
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
    awaited: defaultdict[str, int] = defaultdict(int)
    for module in owners.values():
        awaited[module] += 1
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


@functools.cache
def pass_weights_through_the_rank() -> None:
    """vLLM has no hook for this. A model with another --quantization, such as a draft, gets its tensors as they are."""
    read: Callable[..., Weights] = DefaultModelLoader.get_all_weights

    def read_and_widen(loader: Any, model_config: Any, model: Any) -> Iterator[tuple[str, Tensor]]:
        weights = read(loader, model_config, model)
        configs = (getattr(module, "quant_config", None) for module in model.modules())
        rank = next((config.rank for config in configs if isinstance(config, TunaConfig)), None)
        yield from weights if rank is None else rank.widened(weights, model_config.model)

    DefaultModelLoader.get_all_weights = read_and_widen
