"""Llama 4's experts, which do not follow transformers' common interface: each is given every token, most as zeros."""

from typing import Any

import torch
from torch import Tensor, nn

from ..runtime.gates import gated


def takes_one_choice(experts: Any) -> bool:
    """Reports whether a module is Llama 4's experts, to which each of a token's choices goes as a token of its own."""
    return type(experts).__name__ == "Llama4TextExperts"


def give_common_interface(module: Any) -> None:
    """Describes Llama 4's experts as transformers describes other models'. Any other module is left as it is."""
    if not takes_one_choice(module):
        return
    module.has_gate = module.is_transposed = True
    module.has_bias = False
    module._apply_gate = gated(module.act_fn)


def route_sparsely(model: nn.Module, name: str) -> None:
    """Replaces a block whose experts have been replaced, if it is Llama 4's."""
    block = model.get_submodule(name)
    if type(block).__name__ == "Llama4TextMoe":
        model.set_submodule(name, _Block(block))


class _Block(nn.Module):
    def __init__(self, built: Any) -> None:
        super().__init__()
        self.top_k = built.top_k
        self.router = built.router
        self.experts = built.experts
        self.shared_expert = built.shared_expert

    def forward(self, hidden_states: Tensor) -> tuple[Tensor, Tensor]:
        x = hidden_states.flatten(0, -2)
        scores, logits = self.router(x)
        ids = logits.topk(self.top_k).indices
        # A score scales what goes into an expert, so each choice is a token of its own.
        chosen = (x.unsqueeze(1) * scores.gather(1, ids).unsqueeze(-1)).flatten(0, 1)
        ids = ids.view(-1, 1)
        routed = self.experts(chosen, ids, torch.ones_like(ids, dtype=torch.float32))
        return self.shared_expert(x) + routed.unflatten(0, (-1, self.top_k)).sum(1), logits
