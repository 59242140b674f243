"""A quantised output head on `gemm`."""

from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from tuna_torch import Quantized
from tuna_torch.weights.slicing import take_rows

from .linear import TunaLinearMethod


class TunaHeadMethod(TunaLinearMethod):
    def _shares(self, layer: Any, parts: dict[Hashable, Quantized | Tensor]) -> list[Quantized | Tensor]:
        """vLLM pads the vocabulary so that the ranks divide it, and drops those logits. Any row will do for them."""
        (whole,) = parts.values()
        assert isinstance(whole, Quantized)
        if whole.n != layer.org_vocab_size:
            raise ValueError(f"it has {whole.n} rows, and the vocabulary {layer.org_vocab_size} words")
        rows = layer.shard_indices.org_vocab_start_index + torch.arange(self._n)
        return [take_rows(whole, rows.clamp(max=whole.n - 1))]
