"""An output head on `gemm`: one that is stored quantised, or one that TUNA_HEAD rounds."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor, nn
from vllm.model_executor.layers.quantization.base_config import QuantizeMethodBase
from vllm.model_executor.layers.vocab_parallel_embedding import VocabParallelEmbedding

from tuna_torch import Quantized, Weight, matmul
from tuna_torch.checkpoint.reader import naming
from tuna_torch.models.conversion import Target, convert
from tuna_torch.weights.formats import K_MULTIPLE
from tuna_torch.weights.quantized import Values
from tuna_torch.weights.slicing import take_rows

from .builder import Builder
from .linear import TunaLinearMethod
from .rank import Rank

_HEAD_NAMES = ("lm_head", "embed_out", "output", "output_layer", "head")


class TunaHeadMethod(TunaLinearMethod):
    def _shares(self, layer: Any, parts: dict[Hashable, Quantized | Tensor]) -> list[Quantized | Tensor]:
        """vLLM pads the vocabulary so that the ranks divide it, and drops those logits. Any row will do for them."""
        (whole,) = parts.values()
        assert isinstance(whole, Quantized)
        if whole.n != layer.org_vocab_size:
            raise ValueError(f"it has {whole.n} rows, and the vocabulary {layer.org_vocab_size} words")
        rows = layer.shard_indices.org_vocab_start_index + torch.arange(self._n)
        return [take_rows(whole, rows.clamp(max=whole.n - 1))]


class RoundedHeadMethod(QuantizeMethodBase):
    """Rounds a head that vLLM has loaded in 16 bits. It may be the embedding too, which stays as it is."""

    def __init__(self, rank: Rank, name: str, layer: Any, target: Target, keeps_weight: bool) -> None:
        self._rank = rank
        self._name = name
        self._target = target
        self._keeps_weight = keeps_weight
        self._former = layer.quant_method
        n, k = layer.weight.shape
        rank.expect({"n": n, "k": k}, lambda builder, listing: listing.add([name], self._build(layer, builder)))

    def create_weights(self, layer: nn.Module, *arguments: Any, **options: Any) -> None:
        raise NotImplementedError("vLLM has made the weight already")

    def process_weights_after_loading(self, layer: Any) -> None:
        layer.rounded = self._build(layer, self._rank.builder)
        if not self._keeps_weight:
            layer.weight = nn.Parameter(layer.weight.new_empty(0), requires_grad=False)
        self._rank.served([layer.rounded])

    def apply(self, layer: Any, x: Tensor, bias: Tensor | None = None) -> Tensor:
        y = matmul(x.contiguous(), layer.rounded)
        return y if bias is None else y.add_(bias)

    def embedding(self, layer: Any, tokens: Tensor) -> Tensor:
        return self._former.embedding(layer, tokens)

    def _build(self, layer: Any, builder: Builder) -> Weight:
        with naming(self._name):
            return builder.pack(convert(Values(layer.weight.data), self._target, builder.device, ""))


def round_head(rank: Rank, model: nn.Module, target: Target) -> None:
    """Call it once the weights are loaded, and before any is packed."""
    modules = list(model.named_modules(remove_duplicate=False))
    for name, layer in modules:
        is_head = name.rpartition(".")[2] in _HEAD_NAMES and isinstance(layer, VocabParallelEmbedding)
        is_served = is_head and isinstance(layer.quant_method, TunaHeadMethod | RoundedHeadMethod)
        if is_head and not is_served and layer.embedding_dim % K_MULTIPLE == 0:
            holders = sum(other._parameters.get("weight") is layer.weight for _, other in modules)
            # A draft may read its target's head.
            layer.quant_method = RoundedHeadMethod(rank, name, layer, target, holders > 1 or rank.has_a_draft)
