"""Keeps a model whole through vLLM's sleep mode.

Level 2 drops the weights, and counts on reload_weights to fill vLLM's parameters again. A packed layer has no such parameters.
So the weights go to the host as at level 1, and reloading the same checkpoint has nothing left to do.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from vllm.logger import init_logger

from .config import NAME

logger = init_logger("vllm.tuna")


def keep_weights_in_sleep() -> None:
    module = sys.modules.get("vllm.v1.worker.gpu_worker")
    if module:  # a listing has no worker
        module.Worker.sleep = _at_level_1(module.Worker.sleep)
        module.Worker.reload_weights = _only_the_same(module.Worker.reload_weights)


def _at_level_1(sleep: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(sleep)
    def sleep_with_weights_on_the_host(worker: Any, level: int = 1) -> None:
        if level > 1 and worker.model_config.quantization == NAME:
            logger.info("tuna keeps the weights in host memory at sleep level %d too", level)
            level = 1
        sleep(worker, level)

    return sleep_with_weights_on_the_host


def _only_the_same(reload: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(reload)
    def reload_unless_packed(worker: Any, weights_iterator: Any = None, weights_path: str | None = None, **options: Any) -> None:
        config = worker.vllm_config
        if config.model_config.quantization != NAME:
            return reload(worker, weights_iterator, weights_path, **options)
        is_the_same = weights_iterator is None and weights_path in (None, config.model_config.model)
        if not is_the_same or config.quant_config.checkpoint.has_changed():
            raise ValueError("--quantization tuna does not support updating weights: start the server again")
        return None

    return reload_unless_packed
