"""vLLM's own model classes through the plugin, against from_pretrained."""

from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("vllm")

import torch
from agreement import assert_packs_what_shapes_lists, assert_same_logits
from expert_checkpoints import write_gpt_oss, write_int4_mixtral, write_nvfp4_mixtral
from kinds import written
from listed import load
from on_rank import Request
from ranks import serve
from samples import error
from small_models import ARCHITECTURES, INT4, small
from transformers import AutoModelForCausalLM

pytestmark = pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")

EXPERT_PARALLEL = {"enable_expert_parallel": True}
SPLITS = [(1, False), (2, False), (2, True)]


def check(folder: Path, ranks: int, is_expert_parallel: bool, reference: Any = None, **rounding: Any) -> None:
    environment = {f"TUNA_{name.upper()}": str(value) for name, value in rounding.items()}
    request = Request(folder, EXPERT_PARALLEL if is_expert_parallel else {}, environment)
    served = serve(request, ranks)
    assert_packs_what_shapes_lists(served, request)
    assert_same_logits(served, reference or load(folder, **rounding))


@pytest.mark.parametrize(("model_type", "ranks"), [("llama", 1), ("llama", 2), ("gemma3_text", 2), ("gpt2", 1)])
def test_a_16_bit_model_is_quantised_as_it_loads(model_type: str, ranks: int, tmp_path: Path) -> None:
    small(model_type, torch.bfloat16, **ARCHITECTURES[model_type]).save_pretrained(tmp_path, max_shard_size="300KB")
    check(tmp_path, ranks, False, **INT4)


@pytest.mark.parametrize(("ranks", "is_expert_parallel"), SPLITS)
@pytest.mark.parametrize("model_type", ["mixtral", "qwen3_moe", "gpt_oss", "deepseek_v3"])
def test_16_bit_experts(model_type: str, ranks: int, is_expert_parallel: bool, tmp_path: Path) -> None:
    small(model_type, **ARCHITECTURES[model_type]).save_pretrained(tmp_path)
    check(tmp_path, ranks, is_expert_parallel, **INT4)


@pytest.mark.parametrize(("ranks", "is_expert_parallel"), SPLITS)
def test_mxfp4_gpt_oss(ranks: int, is_expert_parallel: bool, tmp_path: Path) -> None:
    write_gpt_oss(tmp_path)
    check(tmp_path, ranks, is_expert_parallel)


@pytest.mark.parametrize(("ranks", "is_expert_parallel"), SPLITS)
@pytest.mark.parametrize("write", [write_int4_mixtral, write_nvfp4_mixtral])
def test_quantised_experts(write: Any, ranks: int, is_expert_parallel: bool, tmp_path: Path) -> None:
    write(tmp_path / "quantised", tmp_path / "plain")
    check(tmp_path / "quantised", ranks, is_expert_parallel, reference=AutoModelForCausalLM.from_pretrained(tmp_path / "plain"))


def test_ranks_share_one_key_value_head(tmp_path: Path) -> None:
    small("qwen2", num_key_value_heads=1).save_pretrained(tmp_path)
    check(tmp_path, 2, False, **INT4)


def test_ranks_hold_unequal_numbers_of_experts(tmp_path: Path) -> None:
    small("mixtral", num_experts_per_tok=2, num_local_experts=5).save_pretrained(tmp_path)
    check(tmp_path, 2, True, **INT4)


def test_layers_compile_as_whole_graphs(tmp_path: Path) -> None:
    write_nvfp4_mixtral(tmp_path / "quantised", tmp_path / "plain")
    for folder in tmp_path / "quantised", written("compressed nvfp4"):
        (eager,) = serve(Request(folder))
        (compiled,) = serve(Request(folder, is_compiled=True))
        assert error(compiled.logits, eager.logits) < 1e-3
