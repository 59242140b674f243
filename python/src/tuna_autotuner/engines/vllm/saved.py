"""Packed layers in vLLM's sharded_state files. Beside its buffers, each has a tensor of JSON that says what they are."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from tuna_torch import Weight
from tuna_torch.runtime.packer import Packer

SAVED_WITH_ITS_GATE = "it was saved with its gate, and an adapter must come before that: load the whole checkpoint"
MARK = "tuna:"


def describe_when_saved(layer: nn.Module, prefix: str, arch: int) -> None:
    """The tensor's name holds the prefix, so that the files' headers tell which layers to build as tuna's."""

    def add_description(module: nn.Module, state: dict[str, Tensor], path: str, metadata: Any) -> None:
        problems = {name: weight.problem for name, weight in module.named_modules() if isinstance(weight, Weight)}
        text = json.dumps({"arch": arch, "problems": problems})
        state[path + MARK + prefix.replace(".", "/")] = torch.frombuffer(bytearray(text, "ascii"), dtype=torch.uint8)

    layer.register_state_dict_post_hook(add_description)


def saved_prefixes(names: Iterable[str]) -> set[str]:
    return {name.partition(MARK)[2].replace("/", ".") for name in names if MARK in name}


def restore(share: Mapping[str, Tensor], packer: Packer) -> dict[str, Weight]:
    """Returns a layer's packed weights by their names in it. One that was saved in 16 bits has none."""
    text = next((tensor for name, tensor in share.items() if name.startswith(MARK)), None)
    if text is None:
        return {}
    described = json.loads(bytes(text.tolist()))
    weights = {}
    for path, problem in described["problems"].items():
        buffers = {name.removeprefix(f"{path}."): tensor for name, tensor in share.items() if name.startswith(f"{path}.")}
        weights[path] = packer.restore(problem, buffers, described["arch"])
    return weights
