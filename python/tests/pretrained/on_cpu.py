"""Stands in for a bundle and its kernels, so that whole models run with no GPU.

The bundle has just the problems that the real `tuna shapes` lists, so a load also checks that the two agree.
"""

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tuning import TUNA

import tuna_torch as tuna

IMPLIED = {"group": 0, "zeros": False, "act_order": False, "act": "fp16", "act_quant": "none", "bias": False, "gate": "none"}
SIZES = ("n", "k", "experts")
GATES = {
    "silu": lambda gate, up: gate * gate.sigmoid() * up,
    "gelu_tanh": lambda gate, up: torch.nn.functional.gelu(gate, approximate="tanh") * up,
    "swiglu_oai": lambda gate, up: gate.clamp(max=7) * (1.702 * gate.clamp(max=7)).sigmoid() * (up.clamp(-7, 7) + 1),
}


def canonical(problem: Mapping[str, Any]) -> dict[str, Any]:
    whole = {**IMPLIED, **{name: value for name, value in problem.items() if name not in ("m", "top_k", "routing")}}
    return {**whole, "table": [round(value, 4) for value in whole.get("table", [])]}


@dataclass
class ListedFamily:
    bundle: "ListedBundle"
    kernel: str
    attributes: dict[str, Any]
    layout = 1
    arch = 90
    dimensions = ("m", "n", "k", "experts")

    def serves(self, problem: Mapping[str, Any]) -> bool:
        return all(self.attributes.get(name) == value for name, value in canonical(problem).items() if name not in SIZES)

    def tuned(self, card: object, sizes: Mapping[str, int]) -> bool:
        return sizes.items() <= self.attributes.items()


class ListedBundle(tuna.Bundle):
    def __init__(self, folder: Path, *flags: str, runner: str = "transformers") -> None:
        command = [str(TUNA), "shapes", str(folder), "--for", runner, "--batch", "1", "--json", *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        rows = json.loads(done.stdout)["results"]
        self.path = self.digest = f"{folder} {flags}"
        first_batch = rows[0]["problem"]["m"]
        self.layer_count = sum(row["count"] for row in rows if row["problem"]["m"] == first_batch)
        self.families: list[Any] = [ListedFamily(self, row["kernel"], canonical(row["problem"])) for row in rows]


class CpuKernel:
    """Packs a weight as its float32 values."""

    card = None

    def __init__(self, bundle: ListedBundle, name: str, device: torch.device, **problem: Any) -> None:
        self.device = device
        self.problem = problem
        listed = [family for family in bundle.families if (family.kernel, family.attributes) == (name, canonical(problem))]
        assert listed, f"tuna shapes lists no {name} {problem}, but {[family.attributes for family in bundle.families]}"
        self.family = listed[0]

    def pack(self, stored: Mapping[str, Tensor], **sizes: int) -> dict[str, Tensor]:
        values = tuna.Quantized(self.problem["n"], self.problem["k"], self.problem, stored).dequantize()
        packed = {"values": values, **({"biases": stored["biases"]} if "biases" in stored else {})}
        return {name: tensor.float().contiguous().view(torch.uint8) for name, tensor in packed.items()}


class CpuProduct:
    """Multiplies what CpuKernel packed. It rounds FP8 activations as the kernels do."""

    def __init__(self, kernel: CpuKernel, names: Sequence[str], m: int, top_k: int = 0) -> None:
        self.problem = kernel.problem
        self.m = m

    def __call__(
        self, x: Tensor, packed: Sequence[Tensor], ids: Tensor | None, gates: Tensor | None, shape: Sequence[int]
    ) -> Tensor:
        assert x.dtype == {"fp16": torch.float16, "bf16": torch.bfloat16}[self.problem["act"]]
        weight, *bias = (tensor.view(torch.float32) for tensor in packed)
        tokens = x.float()
        if self.problem.get("act_quant") == "fp8":
            scales = tokens.abs().amax(-1, keepdim=True).clamp(min=1e-30) / 448
            tokens = (tokens / scales).to(torch.float8_e4m3fn).float() * scales
        if ids is None:
            y = tokens @ weight.T + sum(bias)
        else:
            assert ids.shape[1] <= len(weight)
            y = (weight[ids] @ tokens.view(self.m, -1, self.problem["k"], 1)).squeeze(-1) + sum(each[ids] for each in bias)
            y[ids < 0] = 0
        if self.problem.get("gate"):
            y = GATES[self.problem["gate"]](*y.chunk(2, -1))
        if gates is not None:
            y = (y * gates.unsqueeze(-1)).sum(1)
        return y.to(x.dtype).view(shape)


def values(weight: tuna.Weight) -> Tensor:
    return weight.packed()[0].view(torch.float32)
