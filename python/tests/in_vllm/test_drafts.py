"""Drafts, which vLLM builds once their target has loaded: a checkpoint's last block, or a separate model."""

from pathlib import Path

import pytest

pytest.importorskip("vllm")

from additions import deepseek, eagle, mimo
from on_rank import SEQUENCE, Request
from ranks import serve
from small_models import ARCHITECTURES, assert_logits_agree, small
from test_no_bundle import saying, starting
from unusual import FP8, fp8, write

import tuna_torch as tuna

PREDICTING = {"speculative_config": {"method": "mtp", "num_speculative_tokens": 1}}


@pytest.mark.parametrize(("written", "ranks"), [(deepseek, 1), (deepseek, 2), (mimo, 1)])
def test_target_and_draft_give_the_logits_of_vllm_without_the_plugin(written, ranks, tmp_path) -> None:
    quantised, plain = written(tmp_path)
    got = serve(Request(quantised, PREDICTING), ranks)[0]
    want = serve(Request(plain, {**PREDICTING, "quantization": None}), ranks)[0]
    assert_logits_agree(got.logits, want.logits, 1e-2)
    assert_logits_agree(got.draft_logits, want.draft_logits, 1e-2)


def test_a_draft_with_experts_runs_on_the_targets_kernels(fake_machine, tmp_path) -> None:
    quantised, plain = deepseek(tmp_path, dense_blocks=1)
    sizes = {"max_num_batched_tokens": 2}
    served = serve(starting(quantised, fake_machine, **PREDICTING, **sizes))
    assert len(saying(served, "verifying")) == 1
    assert len(saying(served, "tuna's layers in the draft: 7 tuned for this card, 0 near")) == 1
    rounded = serve(Request(plain, PREDICTING, {"TUNA_FORMAT": "int8"}))[0]
    assert_logits_agree(served[0].draft_logits, rounded.draft_logits, 5e-2)


def drafting(folder: Path, method: str = "draft_model") -> dict:
    return {"speculative_config": {"method": method, "model": str(folder), "quantization": "tuna", "num_speculative_tokens": 1}}


@pytest.mark.parametrize(("types", "ranks"), [(("llama", "qwen2"), 1), (("llama", "qwen2"), 2), (("mixtral", "qwen3_moe"), 1)])
def test_a_separate_draft_gives_the_logits_of_from_pretrained(types, ranks, tmp_path) -> None:
    large, little = (small(model_type, **ARCHITECTURES[model_type]) for model_type in types)
    target, _ = write(large, tmp_path / "target", "_proj|w[123]", fp8, FP8)
    draft, _ = write(little, tmp_path / "draft", "_proj|lm_head", fp8, FP8)
    got = serve(Request(target, drafting(draft)), ranks)[0]
    assert len(saying([got], "tuna's layers in the draft")) == 1
    for logits, folder in (got.logits, target), (got.draft_logits, draft):
        assert_logits_agree(logits, tuna.from_pretrained(folder, device="cpu")(SEQUENCE[None]).logits[0], 1e-2)


def test_a_separate_draft_has_its_own_first_start(fake_machine, tmp_path) -> None:
    target, _ = write(small("llama"), tmp_path / "target", "_proj", fp8, FP8)
    draft, _ = write(small("qwen2", intermediate_size=384), tmp_path / "draft", "_proj", fp8, FP8)
    served = serve(starting(target, fake_machine, **drafting(draft), max_num_batched_tokens=2))
    assert len(saying(served, "verifying")) == 2
    assert len(saying(served, "tuna's layers in the draft: 8 tuned for this card, 0 near")) == 1


@pytest.mark.parametrize(("is_quantised", "ranks"), [(True, 1), (True, 2), (False, 1)])
def test_an_eagle_head_gives_the_logits_of_vllm_without_the_plugin(is_quantised, ranks, tmp_path) -> None:
    target, _ = write(small("llama"), tmp_path / "target", "_proj", fp8, FP8)
    quantised, plain = eagle(tmp_path / "head")
    got = serve(Request(target, drafting(quantised if is_quantised else plain, "eagle")), ranks)[0]
    assert len(saying([got], "tuna's layers in the draft: 4 tuned")) == 1
    in_16_bits = {"speculative_config": {**drafting(plain, "eagle")["speculative_config"], "quantization": None}}
    want = serve(Request(target, in_16_bits), ranks)[0]
    assert saying([want], "in the draft") == []
    assert_logits_agree(got.draft_logits, want.draft_logits, 1e-2 if is_quantised else 5e-2)
