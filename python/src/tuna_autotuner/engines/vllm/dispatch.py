"""Decides who runs each layer: tuna, or vLLM in 16 bits."""

from typing import Any

from torch import nn
from vllm.model_executor.layers.attention import Attention, MLAAttention
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.linear import ColumnParallelLinear, LinearBase, UnquantizedLinearMethod
from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead

from tuna_torch.checkpoint.reader import naming
from tuna_torch.models.targets import may_round
from tuna_torch.weights.formats import K_MULTIPLE

from .cache_scales import cache_method
from .experts import TunaExpertsMethod, stored_experts, why_unsupported
from .head import TunaHeadMethod
from .headers import is_plain
from .linear import TunaLinearMethod
from .rank import Rank

# For models that do not say what they fuse.
_USUAL_PARTS = {"qkv_proj": ["q_proj", "k_proj", "v_proj"], "gate_up_proj": ["gate_proj", "up_proj"]}


def method_for(rank: Rank, config: Any, layer: nn.Module, prefix: str) -> Any:
    """Returns None for vLLM's default. `config` is the QuantizationConfig."""
    with naming(prefix):
        if isinstance(layer, LinearBase):
            return _linear_method(rank, layer, prefix, {**_USUAL_PARTS, **config.packed_modules_mapping})
        if isinstance(layer, RoutedExperts):
            return _experts_method(rank, layer, prefix)
        if isinstance(layer, ParallelLMHead):
            return _head_method(rank, layer, prefix)
    if is_attention(layer):
        return cache_method(rank.checkpoint, config)
    return None


def is_attention(layer: nn.Module) -> bool:
    return isinstance(layer, Attention | MLAAttention)


def _linear_method(rank: Rank, layer: Any, prefix: str, fused: dict[str, list[str]]) -> Any:
    if prefix in rank.saved:
        return TunaLinearMethod(rank, prefix, [])
    parent, dot, name = prefix.rpartition(".")
    stored = rank.checkpoint.under({prefix, *(parent + dot + part for part in fused.get(name, []))})
    # Where ranks share its groups, Mamba cuts this layer with a loader of its own, which needs a plain weight.
    is_cut_by_mamba = name == "in_proj" and type(layer) is ColumnParallelLinear and layer.tp_size > 1
    k = getattr(layer, "input_size_per_partition", layer.input_size)  # a replicated layer has no share
    has_kernel = may_round(prefix, layer.output_size, k) and not is_cut_by_mamba
    if not has_kernel or (is_plain(stored) and rank.target is None):
        if is_plain(stored):  # a quantised one is named as it is widened
            rank.listing.leave(prefix)
        return UnquantizedLinearMethod()
    return TunaLinearMethod(rank, prefix, rank.claim(stored))


def _head_method(rank: Rank, layer: Any, prefix: str) -> Any:
    if prefix in rank.saved:
        return TunaHeadMethod(rank, prefix, [])
    stored = rank.checkpoint.under([prefix])
    return None if is_plain(stored) or layer.embedding_dim % K_MULTIPLE else TunaHeadMethod(rank, prefix, rank.claim(stored))


def _experts_method(rank: Rank, layer: Any, prefix: str) -> Any:
    stored = stored_experts(rank.checkpoint, prefix)
    sizes = layer.moe_config.hidden_dim, layer.moe_config.intermediate_size_per_partition
    obstacle = why_unsupported(layer)
    if is_plain(stored) and prefix not in rank.saved and (obstacle or not _may_round(rank, prefix, *sizes)):
        rank.listing.leave(prefix)
        return None
    if obstacle:
        raise ValueError(obstacle)
    return TunaExpertsMethod(rank, prefix, rank.claim(stored), layer.moe_config)


def _may_round(rank: Rank, prefix: str, n: int, k: int) -> bool:
    return rank.target is not None and may_round(prefix, n, k)
