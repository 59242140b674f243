"""What both engines' launchers take: tokens sorted into tiles, and the arguments of each product."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import torch
import triton.language as tl
from moe_layer import Config, Inputs, Layer

TILE_ROWS = (16, 32, 64, 128, 256)  # base.yaml's BLOCK_SIZE_M
TRITON_DEFAULTS = {"num_warps": 4, "num_stages": 3}  # what a launch gets where a config is silent

# The keys of arguments().
ARGUMENT_NAMES = {
    *("A", "A_scale", "B", "B_scale", "B_zp", "C", "compute_type"),
    *("topk_ids", "topk_weights", "top_k", "mul_routed_weight", "sorted_token_ids", "expert_ids", "num_tokens_post_padded"),
    *("use_fp8_w8a8", "use_int8_w8a8", "use_int8_w8a16", "use_int4_w4a16", "per_channel_quant", "block_shape"),
}


@dataclasses.dataclass
class Tiles:
    """What the engines' moe_align_block_size returns. A pair is token * top_k + slot."""

    pairs: torch.Tensor | None  # by expert, each expert's padded to whole tiles with a pair that does not exist
    experts: torch.Tensor  # of each tile
    rows_used: torch.Tensor


def tile_rows(baselines: Iterable[Config]) -> list[int]:
    """Every BLOCK_SIZE_M that a call may be given."""
    return sorted({*TILE_ROWS, *(config["BLOCK_SIZE_M"] for config in baselines)})


def sort_into_tiles(ids: torch.Tensor, rows: int, buckets: int, device: str, drops_remote: bool = False) -> Tiles:
    """The engines leave room for the padding of `buckets` experts, and launch a block for all of that room.

    Pairs of another rank's experts have the id -1. Unless they are dropped, they get tiles that only write zeros.
    """
    count = ids.numel()
    order = ids.flatten().argsort(stable=True)
    if drops_remote:
        order = order[ids.flatten()[order] >= 0]
    experts, sizes = ids.flatten()[order].unique_consecutive(return_counts=True)
    tiles = (sizes + rows - 1) // rows
    padding = tiles * rows - sizes
    places = torch.arange(len(order)) + (padding.cumsum(0) - padding).repeat_interleave(sizes)

    # Whole tiles give the same grid, and a length that Triton specialises alike at every batch size.
    room = min(count, math.ceil((count + buckets * (rows - 1)) / rows))
    pairs = torch.full((room * rows,), count, dtype=torch.int32)
    pairs[places] = order.int()
    tile_experts = torch.full((room,), -1, dtype=torch.int32)
    tile_experts[: int(tiles.sum())] = experts.repeat_interleave(tiles)
    rows_used = (tiles.sum() * rows).int().reshape(1)
    return Tiles(pairs.to(device), tile_experts.to(device), rows_used.to(device))


def new_output(inputs: Inputs, product: str) -> torch.Tensor:
    weights = inputs[f"{product}_weights"].values
    return torch.empty(*inputs["ids"].shape, weights.shape[1], dtype=inputs["layer"].dtype, device=weights.device)


def arguments(inputs: Inputs, product: str, config: Config) -> dict[str, Any]:
    """The arguments of the "up" or the "down" product, with a new output in C, unless the inputs have one."""
    layer: Layer = inputs["layer"]
    x = inputs[f"{product}_input"]
    weights = inputs[f"{product}_weights"]
    tiles = inputs["tiles"][config["BLOCK_SIZE_M"]]
    output = inputs.get(f"{product}_output")
    return {
        "A": x.values,
        "A_scale": x.scales,
        "B": weights.values,
        "B_scale": weights.scales,
        "B_zp": weights.zeros,
        "C": new_output(inputs, product) if output is None else output,
        "topk_ids": inputs["ids"],
        "topk_weights": inputs["gates"],
        "sorted_token_ids": tiles.pairs,
        "expert_ids": tiles.experts,
        "num_tokens_post_padded": tiles.rows_used,
        "mul_routed_weight": product == "down",
        "top_k": layer.top_k if product == "up" else 1,
        "compute_type": tl.bfloat16 if layer.act == "bf16" else tl.float16,
        **layer.engine_flags(),
    }
