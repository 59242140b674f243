"""Stands in for a bundle and its kernels, so that whole models run with no GPU.

The bundle has just the problems that the real `tuna shapes` lists, so a load also checks that the two agree.
"""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tuning import TUNA

import tuna_torch as tuna

IMPLIED = {"group": 0, "zeros": False, "act_order": False, "act": "fp16"}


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

    def tuned(self, card: object, sizes: Mapping[str, int]) -> bool:
        return sizes.items() <= self.attributes.items()


class ListedBundle(tuna.Bundle):
    def __init__(self, folder: Path, *flags: str, runner: str = "transformers") -> None:
        command = [str(TUNA), "shapes", str(folder), "--for", runner, "--batch", "1", "--json", *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        rows = json.loads(done.stdout)["results"]
        self.path = self.digest = f"{folder} {flags}"
        self.layer_count = sum(row["count"] for row in rows)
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
        return {"values": values.float().contiguous().view(torch.uint8)}

    def __call__(self, tensors: Mapping[str, Tensor], m: int, top_k: int = 0) -> dict[str, Tensor]:
        x, weight = tensors["x"], tensors["values"].view(torch.float32)
        assert x.dtype == {"fp16": torch.float16, "bf16": torch.bfloat16}[self.problem["act"]]
        if not top_k:
            return {"y": (x.float() @ weight.T).to(x.dtype)}
        ids = tensors["ids"]
        assert top_k <= len(weight)
        products = (weight[ids] @ x.float().view(m, -1, self.problem["k"], 1)).squeeze(-1)
        products[ids < 0] = 0
        y = products.flatten(0, 1) if self.problem["mode"] == "up" else (products * tensors["gates"].unsqueeze(-1)).sum(1)
        return {"y": y.to(x.dtype)}


def values(weight: tuna.Weight) -> Tensor:
    return weight.packed()[0].view(torch.float32)
