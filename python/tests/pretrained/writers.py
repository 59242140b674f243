"""Has the quantisation tools write checkpoints. Each function returns the tool's own dequantised weights, by module."""

import os
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from small_models import TOKENS, tokenizer
from torch import Tensor
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

Weights = dict[str, Tensor]


def block_linears(model: Any) -> dict[str, Any]:
    return {name: module for name, module in model.named_modules() if name.endswith("_proj")}


def compressed_tensors(dense: Path, folder: Path, preset: str, **changes: Any) -> Weights:
    from compressed_tensors import ModelCompressor, quantization
    from compressed_tensors.quantization import utils

    model = AutoModelForCausalLM.from_pretrained(dense)
    scheme = quantization.preset_name_to_scheme(preset, ["Linear"])
    scheme.weights = arguments = type(scheme.weights)(**{**scheme.weights.model_dump(exclude={"zp_dtype"}), **changes})
    config = quantization.QuantizationConfig(config_groups={"group_0": scheme}, ignore=["lm_head", "re:.*1.mlp.down_proj"])
    quantization.apply_quantization_config(model, config)
    weights = {}
    for name, layer in block_linears(model).items():
        if not hasattr(layer, "weight_scale"):
            continue
        weight = layer.weight.data
        overall = None
        if hasattr(layer, "weight_global_scale"):
            overall = utils.generate_gparam(weight.min(), weight.max())
            layer.weight_global_scale.data.copy_(overall)
        rows, columns = (*layer.weight_scale.shape, 1)[:2]
        spans = weight.view(rows, len(weight) // rows, columns, -1)
        scale, zero = utils.calculate_qparams(spans.amin((1, 3)), spans.amax((1, 3)), arguments, overall)
        layer.weight_scale.data.copy_(scale.view_as(layer.weight_scale))
        layer.weight_zero_point.data.copy_(zero.view_as(layer.weight_scale))
        weights[name] = quantization.fake_quantize(
            weight, layer.weight_scale, layer.weight_zero_point, arguments, global_scale=overall
        ).detach()
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
    return weights


def bitsandbytes(dense: Path, folder: Path, **options: Any) -> Weights:
    from transformers.integrations.bitsandbytes import dequantize_bnb_weight

    model = AutoModelForCausalLM.from_pretrained(dense, quantization_config=BitsAndBytesConfig(**options), device_map="cpu")
    model.save_pretrained(folder)
    layers = block_linears(model)
    return {name: dequantize_bnb_weight(layer.weight, getattr(layer, "state", None)) for name, layer in layers.items()}


# Its thread pool needs two workers to start, and its faster packer would take minutes to compile.
@mock.patch.dict(os.environ, GPTQMODEL_CPU_WORKERS="2", GPTQMODEL_DISABLE_PACK_EXT="1")
@torch.compiler.set_stance("force_eager")
def gptqmodel(dense: Path, folder: Path, **options: Any) -> Weights:
    from gptqmodel import BACKEND, GPTQModel, QuantizeConfig

    model = GPTQModel.load(str(dense), QuantizeConfig(**options, device="cpu", offload_to_disk=False))
    samples = torch.randint(4, 256, (8, 64), generator=torch.Generator().manual_seed(0))
    model.quantize([{"input_ids": row, "attention_mask": torch.ones_like(row)} for row in samples], backend=BACKEND.TORCH)
    model.save(str(folder))
    loaded = GPTQModel.load(str(folder), backend=BACKEND.TORCH, device="cpu", dtype=torch.float16).model
    return {name: layer.dequantize_weight().T for name, layer in block_linears(loaded).items() if hasattr(layer, "qweight")}


def auto_round(dense: Path, folder: Path, format: str, **options: Any) -> Weights:
    from auto_round import AutoRound

    def rounder() -> Any:
        model = AutoModelForCausalLM.from_pretrained(dense)
        return AutoRound(model, tokenizer(), iters=0, disable_opt_rtn=True, device_map="cpu", **options)

    _, written = rounder().quantize_and_save(str(folder.parent / "written"), format=format)
    Path(written).rename(folder)
    rounded, _ = rounder().quantize()  # again, since saving packs the weights
    return {name: getattr(layer, "orig_layer", layer).weight.data for name, layer in block_linears(rounded).items()}


def modelopt(dense: Path, folder: Path, preset: str) -> Weights:
    from modelopt.torch import export, quantization
    from modelopt.torch.export.quant_utils import from_quantized_weight
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    model = AutoModelForCausalLM.from_pretrained(dense)
    quantization.quantize(model, getattr(quantization, preset), lambda model: model(TOKENS))
    export.export_hf_checkpoint(model, export_dir=folder)
    weights = {}
    for name, layer in block_linears(model).items():
        if hasattr(layer, "weight_scale_2"):
            packed = NVFP4QTensor(torch.Size([layer.out_features, layer.in_features]), torch.float32, layer.weight.data)
            weights[name] = packed.dequantize(scale=layer.weight_scale, double_scale=layer.weight_scale_2, block_sizes={-1: 16})
        else:
            weights[name] = from_quantized_weight(layer.weight.data, layer.weight_scale, "fp8", torch.float32)
    return weights
