"""What each rank's process does: vLLM builds a model, loads it through the plugin, and runs it."""

import contextlib
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from on_cpu import CpuKernel, CpuProduct, ListedBundle
from torch import Tensor

import tuna_torch as tuna
from tuna_bundle import Card

SEQUENCE = torch.randint(256, (24,), generator=torch.Generator().manual_seed(0))


@dataclass(frozen=True)
class Request:
    """With `shapes`, the bundle has what `tuna shapes --for vllm` lists given those flags. With None it is a real file."""

    folder: Path
    shapes: Sequence[str] | None = ()
    options: Mapping[str, Any] = field(default_factory=dict)  # vLLM's
    environment: Mapping[str, str] = field(default_factory=lambda: {"TUNA_BUNDLE": "model.bundle"})
    card: Card = field(default_factory=lambda: Card("NVIDIA H100 80GB HBM3", 90, 132))
    is_compiled: bool = False


@dataclass(frozen=True)
class Served:
    logits: Tensor  # of SEQUENCE
    weights: dict[str, Tensor]  # of the linear layers that tuna serves and ranks share
    packed: list[Mapping[str, Any]]  # each packed weight's problem
    parameters: list[str]
    log: list[str]


def platform() -> str:
    return "host_platform.HostPlatform"


def start(rendezvous: Path, rank: int, ranks: int) -> None:
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.distributed import init_distributed_environment

    torch.set_num_threads(1)
    with set_current_vllm_config(VllmConfig()):
        init_distributed_environment(ranks, rank, f"file://{rendezvous}", rank, "gloo")


def serve(request: Request, bundle: ListedBundle | None) -> Served:
    from vllm import EngineArgs
    from vllm.config import set_current_vllm_config
    from vllm.distributed import destroy_model_parallel, initialize_model_parallel
    from vllm.model_executor.model_loader import get_model

    ranks = torch.distributed.get_world_size()
    options = {"quantization": "tuna", "enforce_eager": True, "max_model_len": 64, **request.options}
    with _without_a_card(request, bundle), _log() as log, torch.no_grad():
        arguments = EngineArgs(str(request.folder), skip_tokenizer_init=True, tensor_parallel_size=ranks, **options)
        config = arguments.create_engine_config()
        with set_current_vllm_config(config):
            initialize_model_parallel(ranks)
            try:
                model = get_model(vllm_config=config)
                names = [name for name, _ in model.named_parameters()]
                return Served(_logits(model, config, request.is_compiled), _weights(model), _packed(model), names, log)
            finally:
                destroy_model_parallel()


@contextlib.contextmanager
def _without_a_card(request: Request, bundle: ListedBundle | None) -> Iterator[None]:
    from host_attention import HostLatentAttention

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict(os.environ, request.environment))
        replacements: dict[str, Any] = {
            "tuna_torch.ops.Kernel": CpuKernel,
            "tuna_torch.ops.Product": CpuProduct,
            "vllm.model_executor.layers.mla.MLAAttention": HostLatentAttention,
            "vllm._custom_ops.topk_softmax": _route,
            "tuna_vllm.rank.locate": lambda _: torch.device("cpu"),
            "tuna_vllm.rank.card_of": lambda _: request.card,
        }
        if bundle is not None:
            replacements |= {f"tuna_vllm.{module}.Bundle": lambda _: bundle for module in ("rank", "options")}
        for name, replacement in replacements.items():
            patches.enter_context(mock.patch(name, replacement))
        yield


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

    from tuna_torch.routed import Routed
    from tuna_vllm.linear import Product

    if is_compiled:
        for module in model.modules():
            if isinstance(module, Product | Routed):
                module.compile(backend="aot_eager", fullgraph=True, dynamic=True)
    with set_forward_context(None, config, num_tokens=len(SEQUENCE)):
        return model.compute_logits(model(SEQUENCE, torch.arange(len(SEQUENCE))))


def _weights(model: Any) -> dict[str, Tensor]:
    """Reads them as vLLM's latent attention does."""
    from vllm.model_executor.layers.quantization.utils.quant_utils import get_and_maybe_dequant_weights

    from tuna_vllm.linear import TunaLinearMethod

    return {
        name: get_and_maybe_dequant_weights(layer, layer.weight.dtype)
        for name, layer in model.named_modules()
        if hasattr(layer, "input_size_per_partition") and isinstance(layer.quant_method, TunaLinearMethod)
    }


def _packed(model: Any) -> list[Mapping[str, Any]]:
    from tuna_torch import ops

    return [ops._packings[module.key].family.attributes for module in model.modules() if isinstance(module, tuna.Weight)]
