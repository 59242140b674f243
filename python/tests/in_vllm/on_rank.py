"""What each rank's process does: vLLM builds a model, loads it through the plugin, and runs it."""

import contextlib
import gc
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import tuna_torch as tuna
from tuna_bundle import GPU

SEQUENCE = torch.randint(256, (24,), generator=torch.Generator().manual_seed(0))


@dataclass(frozen=True)
class Request:
    """With a `card`, the plugin takes itself to be on that, and stops at the first launch. Without, PyTorch multiplies."""

    folder: Path
    options: Mapping[str, Any] = field(default_factory=dict)  # vLLM's
    environment: Mapping[str, str] = field(default_factory=dict)
    card: GPU | None = None
    is_compiled: bool = False
    multiplies_in_pytorch: bool = False  # in spite of a card
    adapter: Path | None = None
    fuses_gates: bool = True
    save_shards_in: Path | None = None
    only_loads: bool = False
    has_replicas: bool = False  # the ranks are data-parallel, and the later ones get other tokens


@dataclass(frozen=True)
class Served:
    logits: Tensor  # of SEQUENCE
    weights: dict[str, Tensor]  # of the linear layers that tuna serves and ranks share
    packed: list[Mapping[str, Any]]  # each packed weight's problem
    parameters: list[str]
    log: list[str]
    caches: list[tuple[str, list[float], list[float]]]  # each attention layer's type, and its scales for keys and values
    events: list[str]  # of a request that multiplies in PyTorch in spite of a card
    draft_logits: Tensor | None


def platform() -> str:
    return "host_platform.HostPlatform"


def start(entry_points: Path, rendezvous: Path, rank: int, ranks: int) -> None:
    sys.path.append(str(entry_points))
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.distributed import init_distributed_environment
    from vllm.v1.worker.workspace import init_workspace_manager

    torch.set_num_threads(1)
    init_workspace_manager(torch.device("cpu"))
    with set_current_vllm_config(VllmConfig()):
        init_distributed_environment(ranks, rank, f"file://{rendezvous}", rank, "gloo")


def serve(request: Request) -> Served:
    from pydantic import ValidationError
    from vllm import EngineArgs
    from vllm.config import set_current_vllm_config
    from vllm.distributed import destroy_model_parallel, initialize_model_parallel
    from vllm.model_executor.model_loader import ShardedStateLoader, get_model

    gc.freeze()  # vLLM collects garbage round each load, and walking its million objects would be most of a test
    ranks = torch.distributed.get_world_size()
    split = {"data_parallel_size" if request.has_replicas else "tensor_parallel_size": ranks}
    options = {"quantization": "tuna", "enforce_eager": True, "max_model_len": 64, **request.options}
    with _without_a_card(request) as events, _log() as log, torch.no_grad():
        arguments = EngineArgs(str(request.folder), skip_tokenizer_init=True, **split, **options)
        try:
            config = arguments.create_engine_config()
        except ValidationError as error:  # which cannot leave this process
            raise ValueError(str(error)) from None
        with set_current_vllm_config(config):
            config.parallel_config.data_parallel_rank = torch.distributed.get_rank() if request.has_replicas else 0
            initialize_model_parallel(config.parallel_config.tensor_parallel_size)
            try:
                model = get_model(vllm_config=config)
                names = [name for name, _ in model.named_parameters()]
                weights = _weights(model)
                if request.save_shards_in:
                    ShardedStateLoader.save_model(model, str(request.save_shards_in))
                if request.adapter:
                    _adapt(model, config, request.adapter)
                draft_logits = _draft_logits(config) if config.speculative_config else None
                logits = torch.empty(0) if request.only_loads else _logits(model, config, request.is_compiled)
                return Served(logits, weights, _packed(model), names, log, _caches(model), events, draft_logits)
            finally:
                destroy_model_parallel()


@contextlib.contextmanager
def _without_a_card(request: Request) -> Iterator[list[str]]:
    from host_attention import HostLatentAttention

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict(os.environ, request.environment))
        replacements: dict[str, Any] = {
            "vllm.model_executor.layers.mla.MLAAttention": HostLatentAttention,
            "vllm._custom_ops.topk_softmax": _route,
        }
        if request.card is not None:
            plugin = "tuna_autotuner.engines.vllm"
            replacements |= {f"{plugin}.{module}.runs_in_pytorch": lambda: False for module in ("rank", "options")}
            replacements[f"{plugin}.rank.locate"] = lambda _: torch.device("cpu")
            replacements[f"{plugin}.rank.card_of"] = lambda _: request.card
        if not request.fuses_gates:
            replacements["tuna_autotuner.engines.vllm.loaders.offer_gates"] = lambda _: None
        events: list[str] = []
        if request.multiplies_in_pytorch:
            replacements |= _watching_a_first_start(events)
        for name, replacement in replacements.items():
            patches.enter_context(mock.patch(name, replacement))
        yield events


def _watching_a_first_start(events: list[str]) -> dict[str, Any]:
    from tuna_autotuner.command import lines
    from tuna_torch.runtime.packer import Packer

    def watched_lines(arguments: list[str], stdin: str) -> Iterator[str]:
        yield from lines(arguments, stdin)
        if arguments[0] == "first-start":
            events.append("the tuner has ended")

    class WatchedPacker(Packer):
        def _pack(self, *arguments: Any) -> Any:
            self.in_pytorch = True
            if self.device.type != "meta":
                events.append("a weight is packed")
            return super()._pack(*arguments)

        def restore(self, *arguments: Any) -> Any:
            self.in_pytorch = True
            return super().restore(*arguments)

    return {"tuna_autotuner.command.lines": watched_lines, "tuna_autotuner.engines.vllm.rank.Packer": WatchedPacker}


def _route(gates: Tensor, ids: Tensor, unused: Tensor, scores: Tensor, renormalize: bool, *rest: Any, **options: Any) -> None:
    """Stands in for vLLM's compiled router."""
    top, chosen = scores.float().softmax(-1).topk(ids.shape[1])
    gates.copy_(top / top.sum(-1, keepdim=True) if renormalize else top)
    ids.copy_(chosen)


@contextlib.contextmanager
def _log() -> Iterator[list[str]]:
    lines: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        lines.append(record.getMessage())
        return True

    logger = logging.getLogger("vllm.tuna")
    logger.addFilter(keep)
    try:
        yield lines
    finally:
        logger.removeFilter(keep)


def _logits(model: Any, config: Any, is_compiled: bool) -> Tensor:
    from vllm.forward_context import set_forward_context

    from tuna_autotuner.engines.vllm.linear import Pieces
    from tuna_torch.runtime.experts import Routed

    if is_compiled:
        for module in model.modules():
            if isinstance(module, Pieces | Routed):
                module.compile(backend="aot_eager", fullgraph=True, dynamic=True)
    parallel = config.parallel_config
    tokens = SEQUENCE.roll(parallel.data_parallel_rank)
    counts = torch.full([parallel.data_parallel_size], len(tokens), dtype=torch.int32)
    with set_forward_context(None, config, num_tokens=len(tokens), num_tokens_across_dp=counts):
        return model.compute_logits(model(tokens, torch.arange(len(tokens))))


def _adapt(model: Any, config: Any, adapter: Path) -> None:
    from vllm.lora.request import LoRARequest
    from vllm.v1.worker.lora_model_runner_mixin import LoRAModelRunnerMixin

    runner = LoRAModelRunnerMixin()
    runner.load_lora_model(model, config, torch.device("cpu"))
    of_each_token = (1,) * len(SEQUENCE)
    runner._set_active_loras(of_each_token, of_each_token, {LoRARequest("adapter", 1, str(adapter))})


def _draft_logits(config: Any) -> Tensor:
    """Loads the draft as vLLM's runner does. Any hidden states will do for the target's."""
    from vllm.config.utils import replace
    from vllm.forward_context import set_forward_context
    from vllm.model_executor.model_loader import get_model

    if config.speculative_config.method == "draft_model":
        own = replace(config, model_config=config.speculative_config.draft_model_config, quant_config=None)
        return _logits(get_model(vllm_config=own, prefix="draft_model"), own, is_compiled=False)
    draft = get_model(vllm_config=config, model_config=config.speculative_config.draft_model_config)
    size = len(SEQUENCE), config.model_config.get_hidden_size()
    of_target = torch.randn(size, generator=torch.Generator().manual_seed(0)).to(config.model_config.dtype)
    with set_forward_context(None, config, num_tokens=len(SEQUENCE)):
        hidden = draft(SEQUENCE, torch.arange(len(SEQUENCE)), of_target)
    hidden = hidden[0] if isinstance(hidden, tuple) else hidden
    return hidden if config.speculative_config.method == "eagle" else draft.compute_logits(hidden)  # EAGLE has no head


def _weights(model: Any) -> dict[str, Tensor]:
    """Reads them as vLLM's latent attention does."""
    from vllm.model_executor.layers.quantization.utils.quant_utils import get_and_maybe_dequant_weights

    from tuna_autotuner.engines.vllm.linear import TunaLinearMethod

    return {
        name: get_and_maybe_dequant_weights(layer, layer.weight.dtype)
        for name, layer in model.named_modules()
        if hasattr(layer, "input_size_per_partition") and type(layer.quant_method) is TunaLinearMethod
    }


def _packed(model: Any) -> list[Mapping[str, Any]]:
    return [module.problem for module in model.modules() if isinstance(module, tuna.Weight)]


def _caches(model: Any) -> list[tuple[str, list[float], list[float]]]:
    layers = [module for module in model.modules() if hasattr(module, "_k_scale")]
    return [(layer.kv_cache_dtype, layer._k_scale.flatten().tolist(), layer._v_scale.flatten().tolist()) for layer in layers]


def method_of_latent_attention(folder: Path) -> str:
    """vLLM's own layer cannot be built without a GPU, so this asks about one that is only of its class."""
    from vllm.model_executor.layers.attention import MLAAttention

    from tuna_autotuner.engines.vllm.dispatch import method_for
    from tuna_autotuner.engines.vllm.headers import Checkpoint

    rank = mock.Mock(checkpoint=Checkpoint(str(folder), None))
    return type(method_for(rank, None, MLAAttention.__new__(MLAAttention), "attn")).__name__


def sleep_and_reload(request: Request, **reloading: Any) -> list[int]:
    """Returns the levels that reach the worker's allocator, which needs a GPU."""
    from vllm import EngineArgs
    from vllm.v1.worker.gpu_worker import Worker

    from tuna_autotuner.engines.vllm.sleep import keep_weights_in_sleep

    config = EngineArgs(str(request.folder), skip_tokenizer_init=True, quantization="tuna").create_engine_config()
    worker = mock.Mock(vllm_config=config, model_config=config.model_config)
    levels: list[int] = []
    with mock.patch.multiple(Worker, sleep=lambda _, level: levels.append(level), reload_weights=Worker.reload_weights):
        keep_weights_in_sleep()
        Worker.sleep(worker, level=2)
        if reloading.pop("after_a_change", False):
            (request.folder / "model.safetensors").touch()
        Worker.reload_weights(worker, **reloading)
    return levels
