"""Modules that run several of a transformers model's operations as one."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..runtime.layers import Linear


class GatedMLP(nn.Module):
    """An MLP whose first product has the gate in its kernel."""

    def __init__(self, gate_up_proj: Linear, down_proj: nn.Module) -> None:
        super().__init__()
        self.gate_up_proj = gate_up_proj
        self.down_proj = down_proj

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(self.gate_up_proj(x))


class Rows(NamedTuple):
    """What models ask of a layer's weight."""

    shape: torch.Size
    dtype: torch.dtype
    device: torch.device


class Joined(nn.Module):
    """Layers that read the same input, as q, k and v do. The first makes one product for all, and the others take theirs."""

    def __init__(self, layer: Linear, sizes: Sequence[int]) -> None:
        super().__init__()
        self.layer = layer
        self.sizes = list(sizes)
        # For each later part: the input, its version, and that part's result. Each is used once.
        self._waiting: dict[int, tuple[Tensor, int, Tensor]] = {}

    def part(self, x: Tensor, index: int) -> Tensor:
        # Any other order of calls, or another thread, costs a product and changes no result.
        waiting = self._waiting.pop(index, None)
        version = 0 if torch.compiler.is_compiling() or x.is_inference() else x._version
        if waiting is not None and waiting[0] is x and waiting[1] == version:
            return waiting[2]
        results = self.layer(x).split_with_sizes(self.sizes, -1)
        if index == 0:
            for later in range(1, len(results)):
                self._waiting[later] = x, version, results[later]
        return results[index]


class Part(nn.Module):
    """Replaces one of the joined layers."""

    def __init__(self, joined: Joined, index: int) -> None:
        super().__init__()
        # Only the first has it as a submodule, so that a state dict holds it once.
        if index == 0:
            self.joined = joined
        self._shared = (joined,)
        self._index = index
        self.in_features = joined.layer.in_features
        self.out_features = joined.sizes[index]

    @property
    def weight(self) -> Rows:
        whole = self._shared[0].layer.weight
        return Rows(torch.Size([self.out_features, self.in_features]), whole.dtype, whole.device)

    def forward(self, x: Tensor) -> Tensor:
        return self._shared[0].part(x, self._index)


def shorten_router(router: Any) -> None:
    """Has a router that renormalises its top softmax scores take the softmax of its top logits: the same, in fewer launches."""
    weight = getattr(router, "weight", None)
    if not isinstance(getattr(router, "top_k", None), int) or not isinstance(weight, Tensor) or weight.dim() != 2:
        return
    # Any other tensor, such as a bias, may change the choice only for some tokens.
    if len(router.state_dict()) == 1 and _routes_alike(router):
        router.forward = functools.partial(_route, router)


def _route(router: Any, hidden_states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    logits = functional.linear(hidden_states.flatten(0, -2), router.weight)
    top, ids = logits.topk(router.top_k, sorted=False)
    return logits, top.softmax(-1, dtype=torch.float32), ids


def _routes_alike(router: Any) -> bool:
    """Tries both on logits of its own making, which have no ties."""
    experts, hidden = router.weight.shape
    draws = torch.Generator().manual_seed(0)
    x, weight = (torch.randn(rows, hidden, generator=draws, device="cpu") for rows in (64, experts))
    weight /= hidden**0.5
    try:
        logits, scores, ids = torch.func.functional_call(router, {"weight": weight}, x)
        top, wanted = (x @ weight.T).topk(router.top_k)
        same_logits = torch.allclose(logits, x @ weight.T, atol=1e-4)
        by_score = scores.argsort(descending=True)
        same_scores = torch.allclose(scores.gather(1, by_score), top.softmax(-1), atol=1e-4)
        return same_logits and same_scores and torch.equal(ids.gather(1, by_score), wanted)
    except Exception:  # a router of another kind may raise anything
        return False
