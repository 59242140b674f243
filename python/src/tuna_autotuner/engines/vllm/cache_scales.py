"""Gives attention layers the method with which vLLM itself would load the scales of an FP8 key-value cache."""

from collections.abc import Mapping
from typing import Any

from vllm.config import get_current_vllm_config
from vllm.model_executor.layers.quantization.kv_cache import BaseKVCacheMethod

from .headers import Checkpoint


def cache_scheme(checkpoint: Checkpoint) -> Mapping[str, Any] | None:
    """vLLM reads this from a quantisation config, to make the cache FP8 and to ask for a scale for each head."""
    reader = checkpoint.reader
    return reader.settings.get("kv_cache_scheme") if reader.method == "compressed_tensors" else None


def cache_method(checkpoint: Checkpoint, config: Any) -> Any:
    """`config` is the QuantizationConfig. It returns None for a checkpoint with no such scales."""
    if not checkpoint.has_cache_scales and not cache_scheme(checkpoint):
        return None
    if checkpoint.reader.method != "compressed_tensors":
        return BaseKVCacheMethod(config)
    from vllm.model_executor.layers.quantization.compressed_tensors.compressed_tensors import CompressedTensorsKVCacheMethod

    model = get_current_vllm_config().model_config.model_arch_config
    config.total_num_heads = model.total_num_attention_heads
    config.total_num_kv_heads = model.total_num_kv_heads or model.total_num_attention_heads
    return CompressedTensorsKVCacheMethod(config)
