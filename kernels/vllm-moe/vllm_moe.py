"""Runs the installed vLLM's Triton MoE kernel through vLLM's own launchers, and makes its config files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from unittest import mock

import moe_launch
import moe_layer
import moe_reference
import torch
import triton
import vllm_choice
from installed_engine import Engine
from moe_launch import Tiles
from moe_layer import Config, Inputs, Layer, Problem

os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
if not torch.cuda.is_available():
    # With no GPU, vLLM swaps Triton for a dummy unless the cards look hidden on purpose.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

PACKAGE = "vllm.model_executor.layers.fused_moe"
LAUNCH_ARGUMENTS = moe_launch.ARGUMENT_NAMES | {"config"}
FORMAT_ARGUMENTS = {"dtype", "use_fp8_w8a8", "use_int8_w8a8", "use_int8_w8a16", "use_int4_w4a16"}
LOOKUP_ARGUMENTS = {"w1_shape", "w2_shape", "top_k", "dtype", "M", "block_shape"}
ASSIGN_ARGUMENTS = {"topk_ids", "config", "num_tokens", "top_k_num", "global_num_experts", "expert_map"}

engine = Engine(title="vLLM", package="vllm", tried="0.26.0 and 0.36.0", folder_variable="VLLM_TUNED_CONFIG_FOLDER")
fused_moe = engine.module(f"{PACKAGE}.fused_moe")
launch = engine.function(fused_moe, "invoke_fused_moe_triton_kernel", LAUNCH_ARGUMENTS, needed=["config", "block_shape"])
launch_grouped = engine.function(fused_moe, "invoke_fused_moe_wna16_triton_kernel", LAUNCH_ARGUMENTS, needed=["config"])
format_name = engine.function(fused_moe, "_get_config_dtype_str", FORMAT_ARGUMENTS)
optimal_config = engine.function(fused_moe, "try_get_optimal_moe_config", LOOKUP_ARGUMENTS, needed=LOOKUP_ARGUMENTS)
assign_experts = engine.function(fused_moe, "_prepare_expert_assignment", ASSIGN_ARGUMENTS)

# The kernel for groups takes SPLIT_K from the config, and neither kernel does anything with it.
FIXED = {"SPLIT_K": 1} if "SPLIT_K" in engine.kernel_arguments(fused_moe) else {}

reference = moe_reference.reference
version = engine.version


def assume_card(name: str, arch: int) -> None:
    """Gives vLLM the answers that it would get from that card, where there is none to ask."""
    platform = type(engine.member(fused_moe, "current_platform"))
    capability = engine.module("vllm.platforms.interface").DeviceCapability(arch // 10, arch % 10)
    platform.is_cuda = platform.is_cuda_alike = lambda _: True
    platform.supports_fp8 = classmethod(lambda _: arch >= 89)
    platform.get_device_name = classmethod(lambda *_, **__: name)
    platform.get_device_capability = classmethod(lambda *_, **__: capability)
    platform.is_integrated_gpu = classmethod(lambda *_, **__: False)


def drops_remote_pairs(layer: Layer) -> bool:
    """Later releases sort only the pairs of this rank's experts, unless one scale covers all rounded activations."""
    experts = Path(fused_moe.__file__).parent / "experts" / "triton_moe.py"
    is_able = experts.exists() and b"ignore_invalid_experts=" in experts.read_bytes()
    return is_able and layer.ep > 1 and not layer.grouped and layer.format != "fp8_tensor"


def assign(layer: Layer, ids: torch.Tensor, rows: int, device: str) -> Tiles:
    """vLLM decides whether to sort at all: a few tokens among many experts get a tile each."""
    tiles = moe_launch.sort_into_tiles(ids, rows, layer.experts * layer.ep, device, drops_remote_pairs(layer))
    with mock.patch.object(fused_moe, "moe_align_block_size", return_value=(tiles.pairs, tiles.experts, tiles.rows_used)):
        assignment = assign_experts(
            topk_ids=ids.to(device, copy=True),
            config={"BLOCK_SIZE_M": rows},
            num_tokens=len(ids),
            top_k_num=layer.top_k,
            global_num_experts=layer.experts * layer.ep,
            expert_map=torch.empty(0) if layer.ep > 1 else None,
            **layer.engine_flags(),
        )
    return Tiles(*assignment)


def setup(problem: Problem, device: str) -> Inputs:
    if device == "meta":
        assume_card("any card", triton.runtime.driver.active.get_current_target().arch)
    layer = Layer.of(problem)
    ids = moe_layer.draw_routing(layer, problem["m"])
    inputs = moe_layer.draw_inputs(layer, ids, device)
    inputs["tiles"] = {rows: assign(layer, ids, rows, device) for rows in moe_launch.tile_rows(baselines(problem).values())}
    if drops_remote_pairs(layer):  # no tile writes their rows, which the reference has as zeros
        inputs |= {f"{product}_output": moe_launch.new_output(inputs, product).zero_() for product in ("up", "down")}
    return inputs


def call(inputs: Inputs, config: Config) -> tuple[torch.Tensor, torch.Tensor]:
    launcher = launch_grouped if inputs["layer"].grouped else launch
    up = moe_launch.arguments(inputs, "up", config)
    down = moe_launch.arguments(inputs, "down", config)
    launcher(**up, config=config | FIXED)
    launcher(**down, config=config | FIXED)
    return up["C"], down["C"]


def look_up(layer: Layer, m: int) -> Config:
    flags = layer.engine_flags()
    config = optimal_config(
        w1_shape=layer.up_shape,
        w2_shape=layer.down_shape,
        top_k=layer.top_k,
        dtype=format_name(dtype=layer.dtype, **flags),
        M=m,
        block_shape=flags["block_shape"],
    )
    return {key: value for key, value in config.items() if key not in FIXED}


def serves_int4_with_triton_alone() -> bool:
    """Releases whose chooser of int4 back ends offers this class do. Importing it would bring in every back end."""
    chooser = Path(fused_moe.__file__).parent / "oracle" / "int_wna16.py"
    return chooser.exists() and b"TritonWNA16Experts" in chooser.read_bytes()


def last_cuda_batch(layer: Layer) -> int:
    """The largest batch that this release gives to its CUDA kernel for int4 instead of Triton, or 0."""
    if layer.format != "int4" or serves_int4_with_triton_alone():
        return 0
    uses_cuda = engine.member(fused_moe, "should_moe_wna16_use_cuda")
    m = 0
    while uses_cuda(num_valid_tokens=(m + 1) * layer.top_k, group_size=layer.scale_k, num_experts=layer.experts, bit=4):
        m += 1
    return m


def baselines(problem: Problem) -> dict[str, Config]:
    layer = Layer.of(problem)
    if problem["m"] <= last_cuda_batch(layer):
        return {}
    configs = engine.own_configs(fused_moe, lambda: look_up(layer, problem["m"]))
    return {name: moe_launch.TRITON_DEFAULTS | config for name, config in configs.items()}


def leave_to_cuda(layer: Layer, configs: dict[int, Config], last: int) -> dict[int, Config]:
    """vLLM takes the nearest entry whichever kernel runs, and the CUDA kernel refuses most of Triton's tiles.

    So batches up to `last` get vLLM's defaults, and entries on both sides of that size keep the kinds apart.
    """
    sizes = {last, *(m for m in (1, 2, 4, 8, 16) if m < last)}
    with mock.patch.object(fused_moe, "get_moe_configs", return_value=None):
        defaults = {m: look_up(layer, m) for m in sizes}
    nearest = min(configs, key=lambda m: (m <= last, abs(m - last - 1)))
    return defaults | {last + 1: configs[nearest]} | {m: config for m, config in configs.items() if m > last}


def triton_flags(layer: Layer) -> str:
    """What makes vLLM run this layer on Triton."""
    if layer.grouped and not serves_int4_with_triton_alone():
        return "--quantization moe_wna16"
    return "--moe-backend triton"


def layer_files(request: dict[str, Any]) -> dict[str, Any]:
    assume_card(request["gpu"], request["arch"])
    layer = Layer.of(request["problem"])
    name = engine.file_names(fused_moe, lambda: look_up(layer, 1))[0]
    configs = engine.configs_today(fused_moe, request["folder"], [name], lambda m: look_up(layer, m))
    configs |= {int(m): config for m, config in request["configs"].items()}
    notes = vllm_choice.advice(engine, layer, triton_flags(layer))
    if last := last_cuda_batch(layer):
        configs = leave_to_cuda(layer, configs, last)
        notes.append(f"{version()} runs up to {last} tokens on a CUDA kernel, so those sizes keep its defaults")
    files = {name: {m: config | FIXED for m, config in configs.items()}}
    with engine.reading(fused_moe, files):
        if any(look_up(layer, m) != config for m, config in configs.items()):
            engine.refuse(f"it does not read {name} from {engine.folder_variable}")
    serve = f"{engine.folder_variable}={{folder}} vllm serve MODEL {triton_flags(layer)}"
    return {"files": files, "notes": notes, "serve": serve}


def config_files(requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For tuna export: the files for each layer's winners on one card."""
    vllm_choice.load(engine)
    return [layer_files(request) for request in requests]
