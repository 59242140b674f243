"""Runs the installed SGLang's Triton MoE kernel through SGLang's own launcher, and makes its config files."""

from __future__ import annotations

import inspect
import logging
import sys
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import Any
from unittest import mock

import moe_launch
import moe_layer
import moe_reference
import torch
import triton
from installed_engine import Engine
from moe_launch import Tiles
from moe_layer import Config, Inputs, Layer, Operand, Problem

logging.getLogger("sglang").setLevel(logging.ERROR)

PACKAGES = ("sglang.srt.layers.moe.moe_runner.triton_utils", "sglang.srt.layers.moe.fused_moe_triton")
LAUNCH_ARGUMENTS = moe_launch.ARGUMENT_NAMES | {"config", "bias"}
FORMAT_ARGUMENTS = {"dtype", "use_fp8_w8a8", "use_int8_w8a8", "use_int8_w8a16", "use_int4_w4a16"}
LOOKUP_ARGUMENTS = {"w1_shape", "w2_shape", "top_k", "dtype", "M", "block_shape", "per_channel_quant", "return_down_config"}

# The launcher rounds activations with these before its kernel. No config changes them, so they are not timed.
QUANTIZERS = (
    "scaled_fp8_quant",
    "per_token_group_quant_fp8",
    "sglang_per_token_group_quant_fp8",
    "per_token_quant_int8",
    "per_token_group_quant_int8",
    "sglang_per_token_group_quant_int8",
)

# SGLang has a second file for the down projection. Here one config holds both: keys with this prefix say where it differs.
DOWN = "down_"


def without_tritons_driver() -> AbstractContextManager[Any]:
    """A dry run gives Triton a driver. SGLang, as it is imported, takes that for a GPU that PyTorch can open."""
    if torch.cuda.is_available():
        return nullcontext()
    no_driver = mock.PropertyMock(side_effect=RuntimeError("there is no GPU"))
    return mock.patch.object(type(triton.runtime.driver), "active", no_driver)


engine = Engine(title="SGLang", package="sglang", tried="0.5.17 and 1.0.1", folder_variable="SGLANG_MOE_CONFIG_DIR")
with without_tritons_driver():
    fused_moe = engine.module(*(f"{package}.fused_moe" for package in PACKAGES))
lookup = engine.module(*(f"{package}.fused_moe_triton_config" for package in PACKAGES))
kernels: Any = sys.modules[engine.member(fused_moe, "invoke_fused_moe_kernel").__module__]
launch = engine.function(kernels, "invoke_fused_moe_kernel", LAUNCH_ARGUMENTS, needed=["config", "a_use_tma", "b_use_tma"])
format_name = engine.function(lookup, "get_config_dtype_str", FORMAT_ARGUMENTS)
optimal_config = engine.function(lookup, "try_get_optimal_moe_config", LOOKUP_ARGUMENTS, needed=LOOKUP_ARGUMENTS)
engine.kernel_arguments(kernels)
# Earlier releases would pass USE_TMA of the up projection's file on to Triton, which refuses it.
HAS_UP_TMA = "up_moe_use_tma" in inspect.getsource(fused_moe)

# The lookup asks the running server, under one name or the other, whether it must be deterministic. There is none here.
SETTINGS = SimpleNamespace(enable_deterministic_inference=False)
lookup.get_exec = lambda: SimpleNamespace(deterministic=SETTINGS)
lookup.get_global_server_args = lookup.get_server_args = lambda: SETTINGS

reference = moe_reference.reference
version = engine.version


def assume_card(name: str, arch: int) -> None:
    """Gives SGLang the answers that it would get from that card, where there is none to ask."""
    lookup.get_device_name = lambda *_: name
    kernels._is_cuda = True
    kernels.is_sm90_supported = lambda: arch // 10 == 9
    kernels.is_arch_support_pdl = lambda: arch >= 90


def in_tile_order(x: Operand, tiles: Tiles) -> Operand:
    """With TMA, the down projection reads its rows as the tiles list them. Padding repeats the last row."""
    assert tiles.pairs is not None
    rows = tiles.pairs.clamp(max=len(x.values) - 1)
    return Operand(x.values[rows], None if x.scales is None else x.scales[rows])


def setup(problem: Problem, device: str) -> Inputs:
    if device == "meta":
        assume_card("any card", triton.runtime.driver.active.get_current_target().arch)
    layer = Layer.of(problem)
    ids = moe_layer.draw_routing(layer, problem["m"])
    inputs = moe_layer.draw_inputs(layer, ids, device)
    own = list(baselines(problem).values())
    tiles = {rows: moe_launch.sort_into_tiles(ids, rows, layer.experts + 1, device) for rows in moe_launch.tile_rows(own)}
    tma_rows = [config["BLOCK_SIZE_M"] for config in own if config.get("down_USE_TMA")]
    if layer.format == "fp8_block":
        tma_rows = list(tiles)
    inputs["tiles"] = tiles
    inputs["tma_input"] = {rows: in_tile_order(inputs["down_input"], tiles[rows]) for rows in tma_rows}
    return inputs


def split(config: Config) -> tuple[Config, Config]:
    """The entries of the two files."""
    up = {key: value for key, value in config.items() if not key.startswith(DOWN)}
    uses_tma = {"USE_TMA": True} if up.pop("USE_TMA", False) and HAS_UP_TMA else {}
    changes = {key.removeprefix(DOWN): value for key, value in config.items() if key.startswith(DOWN)}
    return up | uses_tma, up | {"USE_TMA": False} | changes


def join(up: Config, down: Config | None) -> Config:
    up = moe_launch.TRITON_DEFAULTS | {"USE_TMA": False} | up
    down = moe_launch.TRITON_DEFAULTS | (down or up | {"USE_TMA": False})
    changes = {DOWN + key: value for key, value in down.items() if value != up.get(key)}
    return up | changes | {"down_USE_TMA": down.get("USE_TMA", False)}


def multiply(inputs: Inputs, product: str, config: Config) -> torch.Tensor:
    tma = config.pop("USE_TMA", False)
    arguments = moe_launch.arguments(inputs, product, config)
    if tma and product == "down":
        x = inputs["tma_input"][config["BLOCK_SIZE_M"]]
        arguments.update(A=x.values, A_scale=x.scales, a_use_tma=True)
    for name in QUANTIZERS:
        setattr(kernels, name, lambda *_, rounded=(arguments["A"], arguments["A_scale"]), **__: rounded)
    launch(**arguments, config=config, bias=None, b_use_tma=tma, filter_expert=inputs["layer"].ep > 1)
    output: torch.Tensor = arguments["C"]
    return output


def call(inputs: Inputs, config: Config) -> tuple[torch.Tensor, torch.Tensor]:
    up, down = split(config)
    return multiply(inputs, "up", up), multiply(inputs, "down", down)


def look_up(layer: Layer, m: int) -> Config:
    flags = layer.engine_flags()
    up, (down, _) = optimal_config(
        w1_shape=layer.up_shape,
        w2_shape=layer.down_shape,
        top_k=layer.top_k,
        dtype=format_name(dtype=layer.dtype, **flags),
        M=m,
        return_down_config=True,
        **flags,
    )
    return join(up, down)


def baselines(problem: Problem) -> dict[str, Config]:
    return engine.own_configs(lookup, lambda: look_up(Layer.of(problem), problem["m"]))


def layer_files(request: dict[str, Any]) -> dict[str, Any]:
    assume_card(request["gpu"], request["arch"])
    layer = Layer.of(request["problem"])
    folder = "configs/triton_" + triton.__version__.replace(".", "_")
    names = [f"{folder}/{name}" for name in engine.file_names(lookup, lambda: look_up(layer, 1))[:2]]
    today = engine.configs_today(lookup, request["folder"], names, lambda m: look_up(layer, m))
    configs = {int(m): split(config) for m, config in (today | request["configs"]).items()}
    files = {name: {m: pair[i] for m, pair in configs.items()} for i, name in enumerate(names)}
    with engine.reading(lookup, files):
        if any(look_up(layer, m) != join(*pair) for m, pair in configs.items()):
            engine.refuse(f"it does not read {names[0]} from {engine.folder_variable}")
    serve = f"{engine.folder_variable}={{folder}} python3 -m sglang.launch_server --model-path MODEL --moe-runner-backend triton"
    return {"files": files, "notes": [], "serve": serve}


def config_files(requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For tuna export: the files for each layer's winners on one card."""
    return [layer_files(request) for request in requests]
