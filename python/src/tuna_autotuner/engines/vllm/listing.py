"""Lists a vLLM rank's layers with no GPU: vLLM builds the model on the meta device, and loads it through the plugin.

Import this only once `CardlessPlatform` is active.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from vllm import EngineArgs, distributed
from vllm.config import LoadConfig, VllmConfig, set_current_vllm_config
from vllm.model_executor.layers.fused_moe import expert_map_manager
from vllm.model_executor.model_loader import get_model_loader
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.utils.torch_utils import set_default_torch_dtype

from tuna_torch.checkpoint.reader import LayerError
from tuna_torch.models.conversion import choose_target

from ...worker.faults import Fault
from . import register
from .config import NAME
from .headers import Checkpoint


def list_ranks(
    folder: Path, asked: Mapping[str, Any], head: str, dtype: str | None, ranks: int, expert_parallel: bool
) -> dict[str, Any]:
    """Returns the first rank's layers, and those of the last that differ. It takes the process over, as a worker does."""
    # These refuse here, since vLLM would wrap their errors in its own.
    choose_target(None, Checkpoint(str(folder), None).is_quantized, asked, "--format")
    os.environ.update({f"TUNA_{name.upper()}": "" if value is None else str(value) for name, value in asked.items()})
    os.environ.update(TUNA_BUNDLE="", TUNA_ACT_QUANT="", TUNA_HEAD=head, VLLM_HOST_IP="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
    register()
    arguments = EngineArgs(
        str(folder),
        quantization=NAME,
        dtype=dtype or "auto",
        tensor_parallel_size=ranks,
        enable_expert_parallel=expert_parallel,
        skip_tokenizer_init=True,
        enforce_eager=True,
    )
    with _world_of_one():
        config = _configure(arguments)
        listing = _list_rank(config, 0)
        if expert_parallel and config.model_config.get_num_experts() % ranks:  # the first ranks then hold one more
            last = _list_rank(_configure(arguments), ranks - 1)
            listing["layers"] += [layer for layer in last["layers"] if layer not in listing["layers"]]
    return listing


@contextlib.contextmanager
def _world_of_one() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch:
        with set_current_vllm_config(VllmConfig()):
            distributed.init_distributed_environment(1, 0, f"file://{scratch}/rendezvous", 0, "gloo")
        try:
            yield
        finally:
            distributed.destroy_distributed_environment()


def _configure(arguments: Any) -> Any:
    with _unable_on(Exception):
        config = arguments.create_engine_config()
    config.load_config = LoadConfig(device="meta", use_tqdm_on_load=False)
    return config


def _list_rank(config: Any, rank: int) -> dict[str, Any]:
    with set_current_vllm_config(config), set_default_torch_dtype(config.model_config.dtype), _as_rank(config, rank):
        with _unable_on(Exception), torch.device("meta"), _expert_maps_on_the_host():
            model = initialize_model(vllm_config=config)
        with _unable_on(RuntimeError):  # which is what comes of asking for a value on the meta device
            get_model_loader(config.load_config).load_weights(model, config.model_config)
        return config.quant_config.rank.list_layers("give a format")


def _expert_maps_on_the_host() -> contextlib.AbstractContextManager[Any]:
    """vLLM reads a rank's map of experts as it builds a layer. Early releases make it on the default device."""
    determine = expert_map_manager.determine_expert_map

    def on_the_host(*arguments: Any, **options: Any) -> Any:
        with torch.device("cpu"):
            return determine(*arguments, **options)

    return mock.patch.object(expert_map_manager, "determine_expert_map", on_the_host)


@contextlib.contextmanager
def _as_rank(config: Any, rank: int) -> Iterator[None]:
    """Layers only ask their groups for sizes and ranks as they load, so the other ranks need not exist."""
    distributed.initialize_model_parallel(1)
    groups = [distributed.get_tp_group(), *([distributed.get_ep_group()] if config.model_config.is_moe else [])]
    for group in groups:
        group.world_size = config.parallel_config.tensor_parallel_size
        group.rank_in_group = rank
    try:
        yield
    finally:
        distributed.destroy_model_parallel()


@contextlib.contextmanager
def _unable_on(kind: type[Exception]) -> Iterator[None]:
    """Some of vLLM's models need a GPU even to be built. That says nothing against the checkpoint."""
    try:
        yield
    except LayerError:
        raise
    except kind as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise Fault("unable", f"its vLLM cannot build the model without a GPU ({cause:.300})") from None
