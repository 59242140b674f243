"""Asks the installed vLLM which of its MoE kernels it would pick for a layer. Only Triton's reads a config file."""

from __future__ import annotations

from typing import Any

from installed_engine import Engine
from moe_layer import Layer

PACKAGE = "vllm.model_executor.layers.fused_moe"

# Of each format: the module of vLLM's chooser, and its names for the weights and the activations.
CHOOSERS = {
    "dense": ("unquantized", None, None),
    "fp8_tensor": ("fp8", "kFp8StaticTensorSym", "kFp8DynamicTensorSym"),
    "fp8_channel": ("fp8", "kFp8StaticChannelSym", "kFp8DynamicTokenSym"),
    "fp8_block": ("fp8", "kFp8Static128BlockSym", "kFp8Dynamic128Sym"),
    "int8_channel": ("int8", "kInt8StaticChannelSym", "kInt8DynamicTokenSym"),
    "int8": ("int_wna16", "kInt8Static", None),
    "int4": ("int_wna16", "kInt4Static", None),
}
CHOOSER_ARGUMENTS = {"moe_config", "config", "weight_key", "activation_key", "quant_config", "may_have_zp", "may_have_bias"}


def described(engine: Engine, layer: Layer) -> Any:
    """The layer as vLLM's choosers take it."""
    configs = engine.module(f"{PACKAGE}.config")
    activations = engine.module(f"{PACKAGE}.activation").MoEActivation
    parallel = configs.FusedMoEParallelConfig.make_no_parallel()
    parallel.ep_size, parallel.use_ep = layer.ep, layer.ep > 1
    return configs.FusedMoEConfig(
        num_experts=layer.experts * layer.ep,
        num_logical_experts=layer.experts * layer.ep,
        num_local_experts=layer.experts,
        experts_per_token=layer.top_k,
        hidden_dim=layer.k,
        intermediate_size=layer.n,
        activation=activations.SILU if layer.gated else activations.RELU2_NO_MUL,
        device="cuda",
        routing_method=configs.RoutingMethodType.Renormalize,
        moe_parallel_config=parallel,
        in_dtype=layer.dtype,
    )


def integer_weights(engine: Engine, layer: Layer) -> Any:
    arguments = engine.module("compressed_tensors.quantization").QuantizationArgs
    return arguments(num_bits=4 if layer.format == "int4" else 8, group_size=layer.scale_k, symmetric=not layer.zeros)


def chosen_kernel(engine: Engine, layer: Layer) -> str:
    module_name, weights, activations = CHOOSERS[layer.format]
    module = engine.module(f"{PACKAGE}.oracle.{module_name}")
    keys = engine.module("vllm.model_executor.layers.quantization.utils.quant_utils")
    choose = engine.function(module, f"select_{module_name.removeprefix('int_')}_moe_backend", CHOOSER_ARGUMENTS)
    config = described(engine, layer)
    backend, _ = choose(
        moe_config=config,
        config=config,
        weight_key=weights and engine.member(keys, weights),
        activation_key=activations and engine.member(keys, activations),
        quant_config=integer_weights(engine, layer) if layer.grouped else None,
        may_have_zp=layer.zeros,
        may_have_bias=False,
    )
    return str(backend.name)


def load(engine: Engine) -> None:
    """Call this before a card is assumed. The choosers import attention, which then wants its compiled kernels."""
    engine.module("vllm.model_executor.layers.attention")


def advice(engine: Engine, layer: Layer, triton_flags: str) -> list[str]:
    """What the user should know before asking for Triton."""
    settings = engine.module("vllm.config")
    try:
        with settings.set_current_vllm_config(settings.VllmConfig(device_config=settings.DeviceConfig("cpu"))):
            kernel = chosen_kernel(engine, layer)
    except Exception as error:  # its choosers import every kernel's library, and some of those need a GPU
        return [f"{engine.version()} cannot say here which kernel it picks by itself: {error}"]
    if kernel == "TRITON":
        return []
    return [
        f"by itself {engine.version()} picks its {kernel} kernel, which reads no file and which tuna has not timed; "
        f"serve with and without {triton_flags}, and keep the faster"
    ]
