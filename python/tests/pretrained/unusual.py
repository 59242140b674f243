"""Checkpoints that are quantised in places or ways that few are, each beside the same values in 16 bits."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from small_models import ARCHITECTURES, set_quantization, small
from torch import Tensor
from torch.nn import functional

from tuna_torch.weights.bits import join_nibbles
from tuna_torch.weights.codecs.tables import NF4

Stored = tuple[dict[str, Tensor], Tensor]  # a matrix's tensors, and its values


def _four_bits(weight: Tensor, group: int) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the signed codes, the scales and the values."""
    k = weight.shape[1]
    scales = (functional.pad(weight, (0, -k % group)).unflatten(1, (-1, group)).abs().amax(-1) / 7).half()
    spread = scales.repeat_interleave(group, 1)[:, :k].float()
    codes = (weight / spread).round().clamp(-8, 7)
    return codes.to(torch.int8), scales, codes * spread


def gptq(weight: Tensor, group: int = 64, act_order: bool = False) -> Stored:
    n, k = weight.shape
    order = torch.randperm(k, generator=torch.Generator().manual_seed(k)) if act_order else torch.arange(k)
    codes, scales, values = _four_bits(weight[:, order], group)
    back = order.argsort()
    zeros = join_nibbles(torch.full((scales.shape[1], n), 7), torch.int32)
    tensors = {"qweight": join_nibbles(codes[:, back] + 8, torch.int32).T, "qzeros": zeros, "scales": scales.T}
    return {**tensors, "g_idx": (back // group).int()}, values[:, back]


def packed(weight: Tensor, group: int) -> Stored:
    codes, scales, values = _four_bits(weight, group)
    tensors = {"weight_packed": join_nibbles(codes + 8, torch.int32), "weight_shape": torch.tensor(weight.shape)}
    return {**tensors, "weight_scale": scales}, values


def one_to_a_byte(weight: Tensor) -> Stored:
    codes, scales, values = _four_bits(weight, 128)
    return {"weight": codes, "weight_scale": scales}, values


def fp8(weight: Tensor, scale_name: str = "weight_scale", others: tuple[str, ...] = ()) -> Stored:
    scale = weight.abs().max() / 448
    codes = (weight / scale).to(torch.float8_e4m3fn)
    return {"weight": codes, scale_name: scale, **{name: torch.tensor(0.5) for name in others}}, codes.float() * scale


def fp8_in_blocks(weight: Tensor) -> Stored:
    """Each block's scale has a factor of its own, so that a neighbour's would show."""
    n, k = weight.shape
    scales = weight.abs().max() / 448 * (1 + 3 * torch.rand(-(-n // 128), k // 128, generator=torch.Generator().manual_seed(n)))
    spread = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[:n]
    codes = (weight / spread).to(torch.float8_e4m3fn)
    return {"weight": codes, "weight_scale_inv": scales}, codes.float() * spread


def nf4(weight: Tensor) -> Stored:
    levels = torch.tensor(NF4)
    blocks = weight.reshape(-1, 64)
    absmax = blocks.abs().amax(1)
    codes = torch.bucketize(blocks / absmax[:, None], (levels[1:] + levels[:-1]) / 2)
    state = json.dumps({"blocksize": 64, "shape": list(weight.shape)}).encode()
    tensors = {"weight": (codes[:, 0::2] * 16 + codes[:, 1::2]).byte().view(-1, 1), "weight.absmax": absmax}
    tensors |= {"weight.quant_map": levels, "weight.quant_state.bitsandbytes__nf4": torch.tensor(list(state)).byte()}
    return tensors, (levels[codes] * absmax[:, None]).view(weight.shape)


def compressed(activations: bool = False, group_size: int = 128) -> dict[str, Any]:
    group = {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int", "strategy": "group", "group_size": group_size}}
    if activations:
        group["input_activations"] = {"num_bits": 8, "type": "float", "strategy": "token", "dynamic": True}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}, "ignore": ["lm_head"]}


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 64, "sym": True, "desc_act": False}
FP8 = {"quant_method": "fp8", "activation_scheme": "static"}
FP8_IN_BLOCKS = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
WIDE = {"hidden_size": 512, "intermediate_size": 1024, "head_dim": 128, "num_hidden_layers": 1}


@dataclass(frozen=True)
class Unusual:
    """`packs` are the formats and groups that the kernels get, and `widens` the end of each name that runs in 16 bits."""

    layers: str
    store: Callable[[Tensor], Stored]
    settings: dict[str, Any]
    packs: set[tuple[str, int]]
    widens: tuple[str, ...] = ()
    model_type: str = "llama"
    sizes: dict[str, Any] = field(default_factory=dict)
    ranks: int = 2
    """The most that can share it."""

    def write(self, root: Path) -> tuple[Path, Path]:
        return write(small(self.model_type, **self.sizes), root, self.layers, self.store, self.settings)


def write(model: Any, root: Path, layers: str, store: Callable[[Tensor], Stored], settings: dict[str, Any]) -> tuple[Path, Path]:
    """Returns the quantised folder and the plain one."""
    quantised, plain = root / "quantised", root / "plain"
    model.save_pretrained(plain)
    model.config.save_pretrained(quantised)
    values = {name: tensor.clone() for name, tensor in load_file(plain / "model.safetensors").items()}
    stored = dict(values)
    for name in [name for name in values if re.search(rf"({layers})\.weight$", name)]:
        tensors, rounded = store(stored.pop(name).float())
        stored |= {name.removesuffix("weight") + part: tensor.contiguous() for part, tensor in tensors.items()}
        values[name] = rounded.half().contiguous()
    save_file(values, plain / "model.safetensors")
    save_file(stored, quantised / "model.safetensors")
    set_quantization(quantised, **settings)
    return quantised, plain


QWEN_MOE = {**ARCHITECTURES["qwen3_moe"], "num_experts": 32, "moe_intermediate_size": 128}
UNUSUAL = {
    "router": Unusual(r"_proj|mlp\.gate", gptq, GPTQ, {("int4", 64)}, ("mlp.gate",), "qwen3_moe", QWEN_MOE),
    "head": Unusual("_proj|lm_head", gptq, {**GPTQ, "lm_head": True}, {("int4", 64)}, sizes={"vocab_size": 328}),
    "fp8 head": Unusual("_proj|lm_head", partial(fp8, others=("input_scale",)), FP8, {("fp8", 0)}),
    "embedding": Unusual(
        "_proj|embed_tokens", partial(packed, group=32), compressed(False, 32), {("int4", 32)}, ("embed_tokens",)
    ),
    "odd width": Unusual(
        "_proj", nf4, {"quant_method": "bitsandbytes"}, {("nf4", 64)}, ("down_proj",), sizes={"intermediate_size": 144}
    ),
    "wide groups": Unusual("_proj", partial(gptq, group=256), {**GPTQ, "group_size": 256}, {("int4", 128)}, sizes=WIDE),
    "wide groups in act-order": Unusual(
        "_proj",
        partial(gptq, group=256, act_order=True),
        {**GPTQ, "group_size": 256, "desc_act": True},
        {("int4", 128)},
        sizes=WIDE,
        ranks=1,
    ),
    "groups of 96": Unusual(
        "down_proj", partial(packed, group=96), compressed(False, 96), {("int4", 32)}, sizes={"intermediate_size": 384}
    ),
    "one group wide": Unusual("_proj", partial(packed, group=128), compressed(), {("int4", 128)}, ranks=1),
    "4 bits in bytes": Unusual("_proj", one_to_a_byte, compressed(activations=True), {("int4", 128)}, sizes=WIDE),
    "activation_scale": Unusual(
        "_proj", partial(fp8, scale_name="weight_scale_inv", others=("activation_scale",)), FP8, {("fp8", 0)}
    ),
    "scale": Unusual("_proj", partial(fp8, scale_name="scale"), FP8, {("fp8", 0)}),
    "k_bias": Unusual(
        "k_proj", partial(fp8, others=("k_bias",)), {"quant_method": "modelopt", "quant_algo": "FP8"}, {("fp8", 0)}
    ),
}
