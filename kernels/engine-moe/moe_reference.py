"""The right answer, in float32 PyTorch. It uses no engine's code, and does not see the tiles."""

from __future__ import annotations

import torch
from moe_layer import Inputs, Layer, Operand


def nibbles(packed: torch.Tensor, dim: int) -> torch.Tensor:
    """Two codes from each byte, the low half first."""
    return torch.stack([packed % 16, packed // 16], dim=dim + 1).flatten(dim, dim + 1)


def spread(scales: torch.Tensor, rows: int, columns: int, like: torch.Tensor) -> torch.Tensor:
    """Repeats each scale over its block. The last blocks may be cut short."""
    return scales.repeat_interleave(rows, 0).repeat_interleave(columns, 1)[: like.shape[0], : like.shape[1]]


def expert_weights(layer: Layer, weights: Operand, expert: int) -> torch.Tensor:
    codes = weights.values[expert]
    if weights.scales is None:
        return codes.float()
    scales = weights.scales[expert].float()
    if layer.scaling == "block":
        return codes.float() * spread(scales, layer.scale_k, layer.scale_k, codes)
    if not layer.grouped:
        return codes.float() * scales.reshape(-1, 1)

    four_bit = layer.format == "int4"
    if four_bit:
        codes = nibbles(codes, dim=1)
    zeros = torch.full_like(scales, 8 if four_bit else 128)
    if weights.zeros is not None:
        zeros = nibbles(weights.zeros[expert], dim=0) if four_bit else weights.zeros[expert]
    decoded = (codes.float() - spread(zeros, 1, layer.scale_k, codes)) * spread(scales, 1, layer.scale_k, codes)
    return decoded.to(layer.dtype).float()  # such weights are multiplied in the activations' type


def activations(layer: Layer, x: Operand) -> torch.Tensor:
    if x.scales is None:
        return x.values.float()
    if layer.scaling == "block":
        return x.values.float() * spread(x.scales, 1, layer.scale_k, x.values)
    return x.values.float() * x.scales


def product(layer: Layer, ids: torch.Tensor, x: Operand, weights: Operand, pairs_per_row: int) -> torch.Tensor:
    """A row for each token and slot. Those of another rank's experts are zero."""
    rows = activations(layer, x)
    output = rows.new_zeros(ids.numel(), weights.values.shape[1])
    for expert in ids[ids >= 0].unique().tolist():
        pairs = (ids.flatten() == expert).nonzero().flatten()
        output[pairs] = rows[pairs // pairs_per_row] @ expert_weights(layer, weights, expert).T
    return output.unflatten(0, ids.shape)


def reference(inputs: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
    layer: Layer = inputs["layer"]
    up = product(layer, inputs["ids"], inputs["up_input"], inputs["up_weights"], layer.top_k)
    down = product(layer, inputs["ids"], inputs["down_input"], inputs["down_weights"], 1)
    return up, down * inputs["gates"].unsqueeze(-1)
