"""A loader's list of a model's layers, as `tuna shapes` reads it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..runtime.ops import Weight
from ..runtime.packer import Rounding
from .targets import block_and_path, for_every_block


@dataclass
class Listing:
    layers: list[dict[str, Any]] = field(default_factory=list)
    left: Counter[str] = field(default_factory=Counter)
    """The large weights that stay in 16 bits, with how many blocks have each."""

    def add(self, modules: Sequence[str], weight: Weight, top_k: int | None = None) -> None:
        """Lists a product, which serves one of the model's modules or several."""
        problem = weight.problem if top_k is None else {**weight.problem, "top_k": top_k}
        paths = [block_and_path(module)[1] for module in modules]
        is_head = not block_and_path(modules[0])[0]  # no other layer outside the blocks is packed
        self.layers.append({"paths": ["head"] if is_head else paths, "problem": problem, "is_head": is_head})

    def leave(self, module: str) -> None:
        self.left[for_every_block(module)] += 1

    def describe_left(self) -> str:
        return ", ".join(f"{name} ({count})" for name, count in self.left.items())

    def as_json(self, model_type: str, rounding: Rounding) -> dict[str, Any]:
        activations = {"act_quant": rounding.asked, "declared": rounding.declared, "act_quant_from": rounding.start}
        return {"model_type": model_type, "layers": self.layers, "left": self.describe_left(), **activations}
