"""Checkpoints that the quantisation tools wrote, against the tools' own dequantised weights."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pytest

pytest.importorskip("transformers")

import torch
import writers
from on_cpu import ListedBundle, values
from safetensors.torch import load_file, save_file
from samples import error
from small_models import assert_same_logits, load, set_quantization, small, tokenizer
from transformers import AutoModelForCausalLM, Mxfp4Config

import tuna_torch as tuna

pytestmark = [pytest.mark.usefixtures("cpu_kernels"), pytest.mark.filterwarnings("ignore")]

Writer = Callable[[Path, Path], writers.Weights]

KEPT: dict[str, Writer] = {
    "gptq": partial(writers.gptqmodel, bits=4, group_size=32, desc_act=False, dynamic={r"-:.*1\.mlp\.down_proj": {}}),
    "gptq act-order zeros": partial(writers.gptqmodel, bits=4, group_size=32, desc_act=True, sym=False),
    "gptq v2": partial(writers.gptqmodel, bits=4, group_size=64, desc_act=False, sym=False, format="gptq_v2"),
    "gptq 8 by row": partial(writers.gptqmodel, bits=8, group_size=-1, desc_act=False, act_group_aware=False),
    "awq": partial(writers.auto_round, format="auto_awq", bits=4, group_size=32, sym=False),
    "auto-round": partial(writers.auto_round, format="auto_round", bits=4, group_size=32, sym=True),
    "auto-round zeros": partial(writers.auto_round, format="auto_round", bits=4, group_size=32, sym=False),
    "auto-round v2": partial(writers.auto_round, format="auto_round:gptqmodel", bits=4, group_size=32, sym=False),
    "auto-round as awq": partial(writers.auto_round, format="auto_round:auto_awq", bits=4, group_size=32, sym=True),
    "auto-round mxfp4": partial(writers.auto_round, format="auto_round", scheme="MXFP4"),
    "compressed int4": partial(writers.compressed_tensors, preset="W4A16", group_size=64),
    "compressed int4 zeros": partial(writers.compressed_tensors, preset="W4A16_ASYM", group_size=32),
    "compressed int8": partial(writers.compressed_tensors, preset="W8A16", strategy="channel", group_size=None),
    "compressed w8a8": partial(writers.compressed_tensors, preset="W8A8"),
    "compressed nvfp4": partial(writers.compressed_tensors, preset="NVFP4A16"),
    "compressed mxfp4": partial(writers.compressed_tensors, preset="MXFP4A16"),
    "modelopt nvfp4": partial(writers.modelopt, preset="NVFP4_DEFAULT_CFG"),
    "bitsandbytes nf4": partial(writers.bitsandbytes, load_in_4bit=True, bnb_4bit_quant_type="nf4"),
    "bitsandbytes fp4 nested": partial(writers.bitsandbytes, load_in_4bit=True, bnb_4bit_use_double_quant=True),
    "bitsandbytes int8": partial(writers.bitsandbytes, load_in_8bit=True),
}
WITHOUT_KERNEL: dict[str, Writer] = {
    "gptq 8": partial(writers.gptqmodel, bits=8, group_size=32, desc_act=True, sym=False),
    "compressed int8": partial(writers.compressed_tensors, preset="W8A16", strategy="group", group_size=32, symmetric=False),
    "compressed fp8 by row": partial(writers.compressed_tensors, preset="FP8_DYNAMIC"),
    "compressed fp8 by block": partial(writers.compressed_tensors, preset="FP8_BLOCK", block_structure=[32, 32]),
    "fp8": partial(writers.auto_round, format="fp8", scheme="FP8_BLOCK"),
    "modelopt fp8": partial(writers.modelopt, preset="FP8_DEFAULT_CFG"),
}


@pytest.fixture
def dense(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.chdir(tmp_path)  # some tools leave logs there
    small("qwen2").save_pretrained(tmp_path / "dense")
    tokenizer().save_pretrained(tmp_path / "dense")
    return tmp_path / "dense"


@pytest.mark.parametrize("name", KEPT)
def test_a_checkpoint_keeps_its_values(name: str, dense: Path, tmp_path: Path) -> None:
    weights = KEPT[name](dense, tmp_path / "quantised")
    model = load(tmp_path / "quantised")
    reference = AutoModelForCausalLM.from_pretrained(dense, dtype=model.dtype)
    for layer, weight in weights.items():
        assert error(values(model.get_submodule(layer).weight), weight) < 4e-3, layer  # some tools round to bfloat16
        reference.get_submodule(layer).weight.data.copy_(weight)
    assert_same_logits(model, reference, 3e-2)


@pytest.mark.parametrize("name", WITHOUT_KERNEL)
def test_a_format_with_no_kernel_is_quantised_again_only_if_asked(name: str, dense: Path, tmp_path: Path) -> None:
    folder = tmp_path / "quantised"
    weights = WITHOUT_KERNEL[name](dense, folder)
    with pytest.raises(ValueError, match=r"layers.0.self_attn.q_proj: tuna has no kernel for its (FP8|int8).*format="):
        tuna.from_pretrained(folder, ListedBundle(folder, "--format", "int8"))
    model = load(folder, "--format", "int8", format="int8")
    for layer, weight in weights.items():
        assert error(values(model.get_submodule(layer).weight), weight) < 1e-2, layer  # int8's own error is 0.7%


def test_gpt_oss_whole(tmp_path: Path) -> None:
    small("gpt_oss", torch.bfloat16, num_experts_per_tok=2, num_local_experts=4).save_pretrained(tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj") and "experts" in name]:
        experts, k, n = tensors.pop(name).shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, n, k // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(122, 125, (experts, n, k // 32), dtype=torch.uint8)
    save_file(tensors, tmp_path / "model.safetensors")
    set_quantization(
        tmp_path, quant_method="mxfp4", modules_to_not_convert=["model.layers.*.self_attn", "model.layers.*.mlp.router"]
    )
    reference = AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=Mxfp4Config(dequantize=True))
    model = load(tmp_path)
    x = torch.randn(1, 20, 128).bfloat16()
    assert error(model.model.layers[1].mlp(x)[0], reference.model.layers[1].mlp(x)[0]) < 1e-2


def test_experts_stored_one_by_one(tmp_path: Path) -> None:
    """Mixtral as compressed-tensors packs it: w1 and w3 become one stack."""
    pack = pytest.importorskip("compressed_tensors.compressors").pack_to_int32
    small("mixtral", num_experts_per_tok=2, num_local_experts=4).save_pretrained(tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    plain = dict(tensors)
    for name in [name for name in tensors if "experts" in name]:
        n, k = tensors.pop(name).shape
        codes, zeros = (torch.randint(-8, 8, shape, dtype=torch.int8) for shape in ((n, k), (n, k // 32)))
        scales = (torch.rand(n, k // 32) / 50).half()
        tensors |= {f"{name}_packed": pack(codes, 4), f"{name}_scale": scales, f"{name}_zero_point": pack(zeros, 4, 0)}
        plain[name] = (codes - zeros.repeat_interleave(32, 1)) * scales.repeat_interleave(32, 1)
    save_file(plain, tmp_path / "model.safetensors")
    reference = AutoModelForCausalLM.from_pretrained(tmp_path)
    (tmp_path / "model.safetensors").unlink()  # the reference still maps it
    save_file(tensors, tmp_path / "model.safetensors")
    group = {"targets": ["re:.*experts.*"], "weights": {"num_bits": 4, "type": "int", "symmetric": False, "group_size": 32}}
    set_quantization(tmp_path, quant_method="compressed-tensors", format="pack-quantized", config_groups={"group_0": group})
    assert_same_logits(load(tmp_path), reference)
