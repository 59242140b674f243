"""Checkpoints that the quantisation tools wrote, against the tools' own dequantised weights."""

from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("transformers")

import torch
from expert_checkpoints import write_gpt_oss, write_int4_mixtral, write_nvfp4_mixtral
from kinds import KEPT, WITHOUT_KERNEL, weights_of, written
from listed import load, values
from samples import error
from small_models import assert_same_logits
from transformers import AutoModelForCausalLM, Mxfp4Config

import tuna_torch as tuna

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("name", KEPT)
def test_a_checkpoint_keeps_its_values(name: str) -> None:
    model = load(written(name), unfused=True)
    reference = AutoModelForCausalLM.from_pretrained(written("dense"), dtype=model.dtype)
    for layer, weight in weights_of(name).items():
        assert error(values(model.get_submodule(layer).weight), weight) < 4e-3, layer  # some tools round to bfloat16
        reference.get_submodule(layer).weight.data.copy_(weight)
    assert_same_logits(model, reference, 3e-2)
    assert_same_logits(load(written(name)), reference, 3e-2)


@pytest.mark.parametrize("name", WITHOUT_KERNEL)
def test_a_format_with_no_kernel_is_quantised_again_only_if_asked(name: str) -> None:
    folder = written(name)
    with pytest.raises(ValueError, match=r"layers.0.self_attn.q_proj: tuna has no kernel for its .*float8.* each 32: .*a format"):
        tuna.from_pretrained(folder, device="cpu")
    model = load(folder, unfused=True, format="int8")
    for layer, weight in weights_of(name).items():
        assert error(values(model.get_submodule(layer).weight), weight) < 1e-2, layer  # int8's own error is 0.7%


def test_gpt_oss_whole(tmp_path: Path) -> None:
    write_gpt_oss(tmp_path)
    reference = AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=Mxfp4Config(dequantize=True))
    model = load(tmp_path)
    x = torch.randn(1, 20, 128).bfloat16()
    assert error(model.model.layers[1].mlp(x)[0], reference.model.layers[1].mlp(x)[0]) < 1e-2


@pytest.mark.parametrize("write", [write_int4_mixtral, write_nvfp4_mixtral])
def test_experts_stored_one_by_one(write: Any, tmp_path: Path) -> None:
    write(tmp_path / "quantised", tmp_path / "plain")
    assert_same_logits(load(tmp_path / "quantised"), AutoModelForCausalLM.from_pretrained(tmp_path / "plain"))
