"""`tuna shapes` and `problems` give the loader's own list."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("transformers")

import torch
from kinds import written
from listed import load, shapes
from safetensors.torch import load_file, save_file
from small_models import ARCHITECTURES, INT4, TOKENS, small
from tuning import TUNA

import tuna_torch as tuna
from tuna_torch.weights.formats import FORMATS

pytestmark = pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")


@pytest.fixture(autouse=True)
def this_python(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TUNA_PYTHON", sys.executable)


def test_the_command_and_the_function_give_the_same_rows() -> None:
    folder = written("gptq")  # whose config leaves a layer out
    assert shapes(folder, "--for", "transformers", "--act-quant", "fp8") == tuna.problems(folder, act_quant="fp8")


@pytest.mark.parametrize("model_type", ["llama", "qwen2", "mixtral", "gpt_oss", "qwen3_moe"])
@pytest.mark.parametrize("format", [None, "int4"])
def test_a_config_alone_gives_the_loaders_list(model_type: str, format: str | None, tmp_path: Path) -> None:
    model = small(model_type, **ARCHITECTURES[model_type])
    model.save_pretrained(tmp_path / "whole")
    model.config.save_pretrained(tmp_path / "config")
    predicted = shapes(tmp_path / "config", "--for", "transformers", *(["--format", format] if format else []))
    listed = tuna.problems(tmp_path / "whole", format=format)
    assert sorted(map(str, predicted)) == sorted(map(str, listed))


def test_the_command_refuses_what_will_not_load(tmp_path: Path) -> None:
    small("llama").save_pretrained(tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    tensors["model.layers.1.mlp.up_proj.weight"][3, 5] = torch.nan
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, tmp_path / "model.safetensors")
    done = subprocess.run([TUNA, "shapes", tmp_path, "--for", "transformers"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "will not load in transformers: model.layers.1.mlp.up_proj: the weight has infinities or NaNs" in done.stderr


def test_without_python_the_config_decides_and_the_command_says_so(tmp_path: Path) -> None:
    small("llama").save_pretrained(tmp_path)
    environment = {**os.environ, "TUNA_PYTHON": "", "PATH": ""}
    done = subprocess.run([TUNA, "shapes", tmp_path, "--for", "transformers"], capture_output=True, text=True, env=environment)
    assert "name: qkv" in done.stdout and "config.json alone" in done.stderr


def test_a_checkpoint_in_other_groups_is_rounded_again_only_if_the_group_is_asked_for() -> None:
    folder = written("compressed int4")  # in groups of 64, but for one layer in 16 bits
    for options, groups in ({}, {64}), ({"format": "int4"}, {64, 128}), ({"format": "int4", "group": 128}, {128}):
        weights = [module for module in load(folder, **options).modules() if isinstance(module, tuna.Weight)]
        assert {weight.problem["group"] for weight in weights} == groups


def test_the_cpu_needs_no_bundle(tmp_path: Path) -> None:
    small("qwen3_moe", **ARCHITECTURES["qwen3_moe"]).save_pretrained(tmp_path)
    assert torch.equal(tuna.from_pretrained(tmp_path, device="cpu", **INT4)(TOKENS).logits, load(tmp_path, **INT4)(TOKENS).logits)


@pytest.mark.parametrize("act_quant", ["fp8", "int8"])
def test_the_table_of_formats_has_the_kernels_8_bit_activations(act_quant: str, tmp_path: Path) -> None:
    small("llama").config.save_pretrained(tmp_path)
    for name, described in FORMATS.items():
        flags = ["--format", name, "--batch", "256", "--act-quant", act_quant]
        is_taken = subprocess.run([TUNA, "shapes", tmp_path, *flags], capture_output=True).returncode == 0
        assert is_taken == (act_quant in described.act_quants), name
