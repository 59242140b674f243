"""The load formats that give a layer its rank's share, already cut: sharded_state, and dummy, whose shares are noise."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tuna_torch import Quantized, stack
from tuna_torch.weights.quantized import Values

from ... import command
from .builder import Builder
from .saved import MARK

Share = dict[str, Tensor]
"""A layer's tensors, by their names in its state dict."""
# The rest, such as a linear layer's bias, are vLLM's.
_OF_A_SHARE = ("weight", "w13_", "w2_", "routed.", MARK)


def rounded(values: Tensor, builder: Builder) -> Quantized:
    """Takes a 16-bit weight, or a stack of experts."""
    if values.dim() == 2:
        weight = builder.convert(Values(values))
        return dataclasses.replace(weight, repeats_blocks=builder.has_blocks_of_noise)
    if values.stride(0) == 0:  # noise, the same for each expert
        return stack([rounded(values[0], builder)] * len(values))
    return stack([rounded(expert, builder) for expert in values])


def noise(dtype: torch.dtype, *shape: int) -> Tensor:
    """Each row is the one before, moved along by one. So a model of any size takes no memory on the host."""
    n, k = shape[-2:]
    largest = 1e-3  # as vLLM's own dummy weights have
    row = torch.empty(n + k, dtype=dtype, device="cpu").uniform_(-largest, largest, generator=torch.Generator().manual_seed(0))
    return row.as_strided((n, k), (1, 1)).expand(shape)


def declared_format(folder: Path) -> dict[str, Any]:
    """Returns the attributes of the format in which a config has most of its weights."""
    sizes: Counter[str] = Counter()
    for row in json.loads(command.run(["shapes", str(folder / "config.json"), "--json"]))["results"]:
        problem = row["problem"]
        attributes = {name: problem[name] for name in ("format", "group", "zeros", "block_rows") if name in problem}
        sizes[json.dumps(attributes)] += row["count"] * problem["n"] * problem["k"] * problem.get("experts", 1)
    return dict(json.loads(max(sizes, key=sizes.__getitem__)))


def handing_over(tensors: Iterator[tuple[str, Tensor]], shares: Mapping[str, Share]) -> Iterator[tuple[str, Tensor]]:
    """Fills the shares of tuna's layers, which are listed by their modules' names, and yields the other tensors."""
    for name, tensor in tensors:
        if name.endswith(("._k_scale", "._v_scale")) and (tensor != 1).any():  # vLLM would set them to 1 again
            raise ValueError("--load-format sharded_state loses the scales of an FP8 key-value cache: load the whole checkpoint")
        module = name
        while module and module not in shares:
            module = module.rpartition(".")[0]
        rest = name.removeprefix(f"{module}.")
        if module and rest.startswith(_OF_A_SHARE):
            shares[module][rest] = tensor
        else:
            yield name, tensor
