"""Prints the configs that an engine's MoE layer would launch, for each case in the JSON on stdin.

It shares no code with tuna's kernels. It stands in for the card's name, and stops the engine before its first compiled op.
"""

import json
import sys
from unittest import mock

import torch


class Chosen(Exception):
    pass


def layer_arguments(case):
    """Tensors with no data, shaped as the engines' loaders shape them."""
    flags = case["flags"] or {}
    per_byte = 2 if flags.get("use_int4_w4a16") else 1
    with torch.device("meta"):
        return {
            "hidden_states": torch.empty(case["m"], case["k"], dtype=torch.bfloat16),
            "w1": torch.empty(case["experts"], 2 * case["n"], case["k"] // per_byte),
            "w2": torch.empty(case["experts"], case["k"], case["n"] // per_byte),
            "topk_weights": torch.empty(case["m"], case["top_k"]),
            "topk_ids": torch.empty(case["m"], case["top_k"], dtype=torch.int32),
            **flags,
        }


def vllm_configs(case):
    from vllm.model_executor.layers.fused_moe import fused_moe

    with (
        mock.patch.object(type(fused_moe.current_platform), "get_device_name", return_value=case["gpu"]),
        mock.patch.object(fused_moe, "moe_kernel_quantize_input", return_value=(None, None)),
        mock.patch.object(fused_moe, "_prepare_expert_assignment", side_effect=Chosen) as stop,
    ):
        fused_moe.get_moe_configs.cache_clear()
        try:
            fused_moe.fused_experts_impl(**layer_arguments(case))
        except Chosen:
            return [stop.call_args.args[1]]


def sglang_configs(case):
    from sglang.srt.layers.moe.moe_runner.triton_utils import fused_moe, fused_moe_triton_config
    from sglang.srt.runtime_context import get_context

    with (
        get_context().override_server_args(),
        mock.patch.object(fused_moe_triton_config, "get_device_name", return_value=case["gpu"]),
        mock.patch.object(fused_moe, "moe_align_block_size", return_value=(None, None, None)),
        mock.patch.object(fused_moe, "_fused_moe_kernel_sequence") as stop,
    ):
        fused_moe_triton_config.get_moe_configs.cache_clear()
        fused_moe.fused_experts_impl(**layer_arguments(case))
        up, down, down_tma = stop.call_args.args[8:11]
        of_later_releases = {"USE_TMA": stop.call_args.args[11]} if hasattr(fused_moe, "_moe_support_tma") else {}
        return [up | {"down_USE_TMA": down_tma} | of_later_releases, down]


look_up = {"vllm": vllm_configs, "sglang": sglang_configs}[sys.argv[1]]
print(json.dumps([look_up(case) for case in json.load(sys.stdin)]))
