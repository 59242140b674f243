"""Computes with PyTorch what gemm and moe compute, from a weight's float32 values. It is for checking a model's quality."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tuna_bundle import Choice

from ..weights.codecs.floats import LARGEST_E4M3
from ..weights.codecs.groups import inverse
from ..weights.quantized import Quantized
from .gates import Gate
from .ops import ACTS, Weight, problem_of
from .packings import Multiply, register


def pack_for_pytorch(
    weight: Quantized, device: torch.device, *, bias: Tensor | None = None, act_quant_from: int = 0, **attributes: Any
) -> Weight:
    """Takes the place of `pack`. On the meta device the result has its problem and no values, and an outline will do."""
    _, problem = problem_of(weight, bias, attributes)
    if device.type == "meta":
        buffers = {"values": torch.empty(0, dtype=torch.uint8, device=device)}
    else:
        floats = {"values": weight.dequantize()} if bias is None else {"values": weight.dequantize(), "biases": bias.detach()}
        buffers = {name: t.to(device, torch.float32).contiguous().view(torch.uint8) for name, t in floats.items()}
    return from_values(problem, buffers, act_quant_from)


def from_values(problem: Mapping[str, Any], buffers: Mapping[str, Tensor], act_quant_from: int) -> Weight:
    buffers = dict(sorted(buffers.items(), reverse=True))  # the values come before the biases
    description = " ".join(f"{name}={value}" for name, value in problem.items())
    return Weight(register(_InPyTorch(problem, act_quant_from)), problem, buffers, tuned=True, description=description)


@dataclass(frozen=True)
class _InPyTorch:
    problem: Mapping[str, Any]
    act_quant_from: int

    def multiply(self, device: torch.device, m: int, top_k: int | None) -> Multiply:
        return functools.partial(self._multiply, self.problem.get("act_quant") if m >= self.act_quant_from else None)

    def choose(self, device: torch.device, **sizes: int) -> Choice:
        raise ValueError("PyTorch multiplies this weight, so it has no config")

    def _multiply(
        self,
        act_quant: str | None,
        x: Tensor,
        packed: Sequence[Tensor],
        ids: Tensor | None,
        gates: Tensor | None,
        shape: Sequence[int],
    ) -> Tensor:
        if ACTS.get(x.dtype) != self.problem["act"]:
            raise TypeError(f"x is {x.dtype}, and the weight takes {self.problem['act']}")
        stored = [tensor.view(torch.float32) for tensor in packed]
        tokens = x.float().view(-1, self.problem["k"])
        if act_quant:
            tokens = self._rounded(tokens, act_quant)
        with torch.autocast(x.device.type, enabled=False):
            y = functional.linear(tokens, *stored) if ids is None else _by_expert(tokens, stored, ids)
        if "gate" in self.problem:
            y = Gate(self.problem["gate"]).apply(y)
        if gates is not None:
            y = (y * gates.unsqueeze(-1)).sum(1)
        return y.to(x.dtype).view(shape)

    def _rounded(self, tokens: Tensor, act_quant: str) -> Tensor:
        """Each token has a scale, or one for each of FP8 weights' groups."""
        group = self.problem.get("group") if self.problem["format"] == "fp8" else None
        return torch.cat([_round_to_8_bits(part, act_quant) for part in tokens.split(group or self.problem["k"], -1)], -1)


def _round_to_8_bits(values: Tensor, act_quant: str) -> Tensor:
    scales = values.abs().amax(-1, keepdim=True) / (LARGEST_E4M3 if act_quant == "fp8" else 127)
    scaled = values * inverse(scales)
    return (scaled.to(torch.float8_e4m3fn).float() if act_quant == "fp8" else scaled.round()) * scales


def _by_expert(tokens: Tensor, stored: Sequence[Tensor], ids: Tensor) -> Tensor:
    """Returns [m, top_k, n]. `tokens` has a row for each token, or one for each of its choices."""
    m, top_k = ids.shape
    experts, n, k = stored[0].shape
    if top_k > experts:
        raise ValueError(f"moe takes at most as many choices as there are experts, {experts}, not {top_k}")
    chosen = tokens.view(m, -1, k).expand(m, top_k, k)
    y = tokens.new_zeros(m, top_k, n)
    for expert in range(experts):
        places = ids == expert
        y[places] = functional.linear(chosen[places], *(tensor[expert] for tensor in stored))
    return y
