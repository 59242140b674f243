"""Calls the Python file of ENGINE's kernel directly, with Triton's interpreter in place of a GPU. run_test.go runs this."""

import importlib
import os
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

ENGINE = os.environ["ENGINE"]
KERNELS = Path(__file__).parents[3] / "kernels"
sys.path += [str(KERNELS / "engine-moe"), str(KERNELS / f"{ENGINE}-moe")]

moe_layer = importlib.import_module("moe_layer")
kernel = importlib.import_module(f"{ENGINE}_moe")
kernel.assume_card("NVIDIA H100 80GB HBM3", 90)
if ENGINE == "sglang":
    kernel.kernels.is_arch_support_pdl = lambda: False  # the interpreter runs no PTX

only_sglang = pytest.mark.skipif(ENGINE != "sglang", reason="about SGLang")

CONFIG = {"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 128, "BLOCK_SIZE_K": 64, "GROUP_SIZE_M": 8, "num_warps": 4, "num_stages": 2}

# The interpreter has no bf16.
SMALL = {"m": 19, "n": 128, "k": 256, "experts": 2, "top_k": 2, "act": "fp16"}
MIXTRAL = {"m": 1024, "n": 7168, "k": 4096, "experts": 8, "top_k": 2}

CASES = [
    {"format": "dense", "experts": 3},
    {"format": "fp8_tensor"},
    {"format": "fp8_channel"},
    {"format": "fp8_block"},
    {"format": "fp8_block", "group": 64},
    {"format": "fp8_block", "n": 192},
    {"format": "int8_channel"},
    {"format": "int8_block"},
    {"format": "int8"},
    {"format": "int8", "group": 64, "zeros": True},
    {"format": "int4"},
    {"format": "int4", "group": 32, "zeros": True},
    {"ep": 2},
    {"ep": 64, "m": 1},
    {"shared": 1, "experts": 3},
    {"gated": False, "n": 72},
    {"experts": 16, "m": 2},  # vLLM does not sort so few tokens
]


def describe(problem):
    return " ".join(f"{name}={value}" for name, value in problem.items())


def check(problem, config):
    inputs = kernel.setup(problem, "cpu")
    for output, right in zip(kernel.call(inputs, config), kernel.reference(inputs), strict=True):
        assert right.norm() > 0
        assert (output.float() - right).norm() / right.norm() < 1e-3


@pytest.mark.parametrize("changes", CASES, ids=describe)
def test_both_products_are_right(changes):
    check(SMALL | changes, CONFIG)


@only_sglang
def test_down_projection_with_tma():
    check(SMALL | {"format": "fp8_block", "n": 256}, CONFIG | {"down_USE_TMA": True})


@only_sglang
@pytest.mark.parametrize("changes", [{"format": "fp8_block", "n": 256}, {"format": "dense"}], ids=describe)
def test_up_projection_with_tma(changes):
    with mock.patch.object(kernel, "launch", wraps=kernel.launch) as launch:
        check(SMALL | changes, CONFIG | {"USE_TMA": True})
    assert [call.kwargs["b_use_tma"] for call in launch.call_args_list] == [not kernel.version().startswith("sglang 0."), False]


def test_only_later_vllm_drops_the_tiles_of_other_ranks():
    tiles = kernel.setup(SMALL | {"ep": 4}, "cpu")["tiles"][16]
    has_remote_tiles = bool((tiles.experts[: int(tiles.rows_used) // 16] < 0).any())
    assert has_remote_tiles == (ENGINE == "sglang" or kernel.version().startswith("vllm 0.26"))


@only_sglang
def test_a_step_longer_than_a_block_of_scales_fails_its_check():
    with pytest.raises(AssertionError):
        check(SMALL | {"format": "fp8_block"}, CONFIG | {"BLOCK_SIZE_K": 256})


@pytest.mark.parametrize("changes", [{"m": 4}, {"format": "fp8_block", "m": 4}, {"format": "int4", "m": 7}], ids=describe)
def test_the_engines_default_runs(changes):
    baselines = kernel.baselines(SMALL | changes)
    assert list(baselines) == ["default"]
    check(SMALL | changes, baselines["default"])


def test_baselines_are_the_engines_own_whatever_the_user_has_exported(monkeypatch, tmp_path):
    monkeypatch.setenv(kernel.engine.folder_variable, str(tmp_path))
    baselines = kernel.baselines(MIXTRAL)
    assert list(baselines) == ["default", "shipped"]
    assert baselines["shipped"] != baselines["default"]


def shares_of_experts(**attributes):
    layer = moe_layer.Layer(n=8, k=8, experts=16, top_k=4, **attributes)
    ids = moe_layer.draw_routing(layer, 4096)
    assert all(len(set(row[row >= 0].tolist())) == (row >= 0).sum() for row in ids)
    return torch.bincount(ids[ids >= 0], minlength=16) / 4096


def test_tokens_spread_over_different_experts():
    assert torch.allclose(shares_of_experts(), torch.tensor(4 / 16), rtol=0.15)
    assert torch.allclose(shares_of_experts(ep=4), torch.tensor(4 / 64), rtol=0.25)
    assert shares_of_experts(shared=1)[-1] == 1
    skewed = shares_of_experts(routing="skewed")
    assert skewed[0] > 5 * skewed[-1] > 0
