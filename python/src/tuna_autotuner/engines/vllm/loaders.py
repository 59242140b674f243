"""Puts the plugin between vLLM's loaders and a model, for which vLLM has no hook.

A model with another --quantization, such as a draft, loads as it would without the plugin.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor
from vllm.logger import init_logger
from vllm.model_executor.model_loader import weight_utils
from vllm.model_executor.model_loader.default_loader import DefaultModelLoader
from vllm.model_executor.model_loader.dummy_loader import DummyModelLoader
from vllm.model_executor.model_loader.runai_streamer_loader import RunaiModelStreamerLoader
from vllm.model_executor.model_loader.sharded_state_loader import ShardedStateLoader

from .config import NAME, TunaConfig
from .experts import TunaExpertsMethod
from .gate_fusion import offer_gates
from .head import round_head
from .linear import TunaLinearMethod
from .options import STREAMING_FORMATS
from .shares import handing_over
from .sleep import keep_weights_in_sleep

logger = init_logger("vllm.tuna")


@functools.cache
def take_part_in_loading() -> None:
    DefaultModelLoader.get_all_weights = _widening(DefaultModelLoader.get_all_weights)
    for loader_class in DefaultModelLoader, RunaiModelStreamerLoader, DummyModelLoader, ShardedStateLoader:
        loader_class.load_weights = _loading(loader_class.load_weights)
    weight_utils.get_quant_config = _from_no_file(weight_utils.get_quant_config)
    keep_weights_in_sleep()


def _from_no_file(read: Callable[..., Any]) -> Callable[..., Any]:
    """vLLM 0.26 fails on a draft that is to be quantised and whose checkpoint is not."""
    return lambda model, loading: TunaConfig() if model.quantization == NAME else read(model, loading)


def _rank_of(model: Any) -> Any:
    configs = (getattr(module, "quant_config", None) for module in model.modules())
    return next((config.rank for config in configs if isinstance(config, TunaConfig) and config.rank), None)


def _widening(read: Callable[..., Any]) -> Callable[..., Any]:
    def read_and_widen(loader: Any, model_config: Any, model: Any) -> Iterator[tuple[str, Tensor]]:
        weights = read(loader, model_config, model)
        rank = _rank_of(model)
        yield from weights if rank is None else rank.widened(weights)

    return read_and_widen


def _loading(load: Callable[..., Any]) -> Callable[..., Any]:
    def load_for_tuna(loader: Any, model: Any, model_config: Any) -> Any:
        rank = _rank_of(model)
        if rank is None:
            return load(loader, model, model_config)
        if loader.load_config.load_format in STREAMING_FORMATS:
            return _mapping(loader.load_config).load_weights(model, model_config)
        if isinstance(loader, ShardedStateLoader):
            _divert_shares(loader, model)
        loaded = load(loader, model, model_config)
        rank.has_loaded = True
        if not rank.has_adapters:  # one adds to a product before its gate
            offer_gates(model)
        if rank.head_target:
            round_head(rank, model, rank.head_target)
        return loaded

    return load_for_tuna


def _divert_shares(loader: Any, model: Any) -> None:
    methods = {name: getattr(layer, "quant_method", None) for name, layer in model.named_modules()}
    shares = {name: method.share for name, method in methods.items() if isinstance(method, TunaLinearMethod | TunaExpertsMethod)}
    read = loader.iterate_over_files
    loader.iterate_over_files = lambda paths: handing_over(read(paths), shares)


def _mapping(asked: Any) -> Any:
    logger.info("tuna maps the checkpoint's files, in place of --load-format %s", asked.load_format)
    return DefaultModelLoader(dataclasses.replace(asked, load_format="safetensors", model_loader_extra_config={}))
