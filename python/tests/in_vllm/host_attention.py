"""Attention in PyTorch, for one sequence with no cache."""

from typing import Any

import torch
from torch import Tensor, nn

from tuna_autotuner.engines.vllm import no_attention


class HostBackend(no_attention.Backend):
    @staticmethod
    def get_impl_cls() -> type:
        return HostAttention


class HostAttention:
    supports_quant_query_input = False

    def __init__(self, heads: int, head_size: int, scale: float, *rest: Any, sinks: Tensor | None = None, **options: Any) -> None:
        self.scale = scale
        self.sinks = sinks

    def process_weights_after_loading(self, dtype: torch.dtype) -> None:
        """It has no weights to process."""

    def forward(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, *cache: Any, output: Tensor, **options: Any) -> None:
        tokens, heads, _ = query.shape
        key, value = (tensor.repeat_interleave(heads // key.shape[1], 1).float() for tensor in (key, value))
        scores = torch.einsum("qhd,khd->hqk", query.float(), key) * self.scale
        scores += torch.full((tokens, tokens), -torch.inf).triu(1)
        if self.sinks is not None:
            scores = torch.cat([scores, self.sinks.float().view(-1, 1, 1).expand(-1, tokens, 1)], -1)
        output.copy_(torch.einsum("hqk,khd->qhd", scores.softmax(-1)[..., :tokens], value))


class HostLatentAttention(nn.Module):
    """Stands in for vLLM's MLAAttention, whose backends are all compiled. The projections around it are vLLM's own."""

    def __init__(self, num_heads: int, scale: float, qk_nope_head_dim: int, kv_b_proj: nn.Module, **options: Any) -> None:
        super().__init__()
        self.heads = num_heads
        self.key_size = qk_nope_head_dim
        self.expand = kv_b_proj.__call__  # not the module, which the model holds under its own name
        self.impl = HostAttention(num_heads, qk_nope_head_dim, scale)

    def forward(self, query: Tensor, latent: Tensor, rotary_key: Tensor, **options: Any) -> Tensor:
        expanded = self.expand(latent)[0].unflatten(-1, (self.heads, -1))
        key = torch.cat([expanded[..., : self.key_size], rotary_key.expand(-1, self.heads, -1)], -1)
        value = expanded[..., self.key_size :]
        output = torch.empty_like(value)
        self.impl.forward(self, query, key, value, output=output)
        return output.flatten(1)
