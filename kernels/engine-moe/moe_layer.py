"""One rank's share of a MoE layer, and test data for it in the layouts that vLLM and SGLang both use."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any

import torch

Problem = dict[str, Any]
Config = dict[str, Any]
Inputs = dict[str, Any]

DEFAULT_GROUP = 128
SKEW = 1.5  # with skewed routing, an expert's chance falls as 1 / rank ** SKEW
CODE_SPREAD = 40.0  # the standard deviation of 8-bit codes, about what scaling by the largest value leaves


@dataclasses.dataclass(frozen=True)
class Layer:
    """A problem of base.yaml, without its batch size."""

    n: int
    k: int
    experts: int
    top_k: int
    ep: int = 1
    act: str = "bf16"
    format: str = "dense"
    group: int = 0
    zeros: bool = False
    gated: bool = True
    shared: int = 0
    routing: str = "uniform"

    @staticmethod
    def of(problem: Problem) -> Layer:
        return Layer(**{name: value for name, value in problem.items() if name != "m"})

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.act == "bf16" else torch.float16

    @property
    def scaling(self) -> str:
        """What one scale covers where activations are rounded too: tensor, channel or block. Otherwise empty."""
        return self.format.partition("_")[2]

    @property
    def scale_k(self) -> int:
        """How many weights along k share a scale, or 0 if a whole row does."""
        return self.group or (DEFAULT_GROUP if self.scaling == "block" or self.format == "int4" else 0)

    @property
    def grouped(self) -> bool:
        """Whether the engines run it on their kernel for GPTQ and AWQ weights."""
        return self.format in ("int8", "int4") and self.scale_k > 0

    @property
    def up_shape(self) -> tuple[int, int, int]:
        return self.stored_shape(2 * self.n if self.gated else self.n, self.k)

    @property
    def down_shape(self) -> tuple[int, int, int]:
        return self.stored_shape(self.k, self.n)

    def stored_shape(self, rows: int, columns: int) -> tuple[int, int, int]:
        return self.experts, rows, columns // 2 if self.format == "int4" else columns

    def engine_flags(self) -> dict[str, Any]:
        """The format, under the names that both engines' functions give it."""
        block_rows = 0 if self.grouped else self.scale_k
        return {
            "use_fp8_w8a8": self.format.startswith("fp8_"),
            "use_int8_w8a8": self.format.startswith("int8_"),
            "use_int8_w8a16": self.format == "int8",
            "use_int4_w4a16": self.format == "int4",
            "per_channel_quant": self.scaling == "channel",
            "block_shape": [block_rows, self.scale_k] if self.scale_k else None,
        }


@dataclasses.dataclass
class Operand:
    """Weights [experts, rows, columns] or activations [rows, columns], as the kernel reads them."""

    values: torch.Tensor
    scales: torch.Tensor | None = None
    zeros: torch.Tensor | None = None

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.values, self.scales, self.zeros) if part is not None)


class Draws:
    """Seeded random tensors on one device."""

    def __init__(self, device: str, seed: int) -> None:
        self.device = device
        self.generator = None if device == "meta" else torch.Generator(device).manual_seed(seed)

    def normal(self, shape: tuple[int, ...], spread: float, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device).normal_(std=spread, generator=self.generator)

    def codes(self, shape: tuple[int, ...], format: str) -> torch.Tensor:
        values = self.normal(shape, CODE_SPREAD, torch.float16).clamp_(-127, 127)
        return values.to(torch.float8_e4m3fn) if format.startswith("fp8") else values.round_().to(torch.int8)

    def bytes(self, shape: tuple[int, ...]) -> torch.Tensor:
        return torch.randint(256, shape, dtype=torch.uint8, device=self.device, generator=self.generator)

    def scales(self, shape: tuple[int, ...], typical: float) -> torch.Tensor:
        """They differ enough that a kernel which takes the wrong one fails its check."""
        return (0.5 + torch.rand(shape, device=self.device, generator=self.generator)) * typical


def draw_weights(layer: Layer, shape: tuple[int, int, int], columns: int, draws: Draws) -> Operand:
    experts, rows, _ = shape
    spread = columns**-0.5  # keeps outputs near 1
    if layer.format == "dense":
        return Operand(draws.normal(shape, spread, layer.dtype))
    if layer.grouped:
        groups = columns // layer.scale_k
        levels, per_byte = (16, 2) if layer.format == "int4" else (256, 1)
        scales = draws.scales((experts, rows, groups), 3 * spread / levels).to(layer.dtype)
        zeros = draws.bytes((experts, rows // per_byte, groups)) if layer.zeros else None
        return Operand(draws.bytes(shape), scales, zeros)
    scale_shape: tuple[int, ...] = (experts, rows)
    if layer.scaling == "tensor":
        scale_shape = (experts,)
    elif layer.scaling == "channel":
        scale_shape = (experts, rows, 1)
    elif layer.scaling == "block":
        scale_shape = (experts, math.ceil(rows / layer.scale_k), math.ceil(columns / layer.scale_k))
    return Operand(draws.codes(shape, layer.format), draws.scales(scale_shape, spread / CODE_SPREAD))


@functools.lru_cache(maxsize=1)
def layer_weights(layer: Layer, device: str) -> tuple[Operand, Operand]:
    """Cached, so that all batch sizes share one set of weights and of their cold copies."""
    draws = Draws(device, seed=0)
    return draw_weights(layer, layer.up_shape, layer.k, draws), draw_weights(layer, layer.down_shape, layer.n, draws)


def draw_activations(layer: Layer, rows: int, columns: int, draws: Draws) -> Operand:
    if not layer.scaling:
        return Operand(draws.normal((rows, columns), 1.0, layer.dtype))
    scale_shape: tuple[int, ...] = (1,)
    if layer.scaling == "channel":
        scale_shape = (rows, 1)
    elif layer.scaling == "block":
        scale_shape = (rows, math.ceil(columns / layer.scale_k))
    return Operand(draws.codes((rows, columns), layer.format), draws.scales(scale_shape, 1 / CODE_SPREAD))


def draw_routing(layer: Layer, m: int) -> torch.Tensor:
    """Each token's top_k different experts, on the CPU. Another rank's expert is -1."""
    generator = torch.Generator().manual_seed(m)
    routed = layer.experts * layer.ep - layer.shared
    chances = torch.arange(1.0, routed + 1) ** (-SKEW if layer.routing == "skewed" else 0)
    ids = torch.multinomial(chances.expand(m, routed), layer.top_k - layer.shared, generator=generator)
    ids = torch.cat([ids, torch.arange(routed, routed + layer.shared).expand(m, layer.shared)], dim=1)
    ids[ids >= layer.experts] = -1
    if ids.max() < 0:  # a small batch can miss this rank, which would leave nothing to time
        ids[0, 0] = 0
    return ids.int()


def draw_inputs(layer: Layer, ids: torch.Tensor, device: str) -> Inputs:
    """The down projection gets activations of its own, so that no op has to run between the two products."""
    m = len(ids)
    draws = Draws(device, seed=m)
    up_weights, down_weights = layer_weights(layer, device)
    up_input = draw_activations(layer, m, layer.k, draws)
    down_input = draw_activations(layer, ids.numel(), layer.n, draws)
    experts_used = len(ids[ids >= 0].unique())
    weights_read = (up_weights.nbytes + down_weights.nbytes) * experts_used // layer.experts
    return {
        "layer": layer,
        "ids": ids.to(device),
        "gates": draws.scales((m, layer.top_k), 1.0),
        "up_weights": up_weights,
        "down_weights": down_weights,
        "up_input": up_input,
        "down_input": down_input,
        "bytes_read": weights_read + (up_input.nbytes + down_input.nbytes) // layer.ep,
    }
