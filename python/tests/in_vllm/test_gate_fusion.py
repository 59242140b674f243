"""What the plugin adds to vLLM's own layers: gates in their products, FP8's blocks kept whole, and a rounded head."""

import pytest

pytest.importorskip("vllm")

from agreement import assert_packs_what_shapes_lists, assert_same_logits
from listed import bundle_of, shapes
from on_rank import Request
from ranks import serve
from small_models import ARCHITECTURES, small
from transformers import AutoModelForCausalLM
from unusual import FP8_IN_BLOCKS, fp8_in_blocks, write

import tuna_torch as tuna

pytestmark = pytest.mark.filterwarnings("ignore")
SIXTEEN_BITS = {"TUNA_ACT_QUANT": "none"}


def gates(served):
    return [problem["gate"] for problem in served.packed if "gate" in problem and "experts" not in problem]


@pytest.mark.parametrize(
    ("model_type", "settings", "want"),
    [
        ("llama", {}, ["silu"] * 2),
        ("qwen3", {}, ["silu"] * 2),
        ("gemma", {"hidden_act": "gelu_pytorch_tanh"}, ["gelu_tanh"] * 2),
        ("qwen2_moe", {"shared_expert_intermediate_size": 128, "num_experts": 4}, ["silu"] * 2),
    ],
)
def test_the_gate_goes_into_its_product(model_type, settings, want, tmp_path) -> None:
    small(model_type, **ARCHITECTURES.get(model_type, {}) | settings).save_pretrained(tmp_path)
    served = serve(Request(tmp_path))
    assert gates(served[0]) == want
    assert_same_logits(served, tuna.from_pretrained(tmp_path, device="cpu"))


def test_a_gate_stays_vllms_after_a_bias_and_with_a_bundle_that_has_none(tmp_path) -> None:
    small("llama", mlp_bias=True).save_pretrained(tmp_path / "biased")
    small("llama").save_pretrained(tmp_path / "plain")
    bundle = bundle_of(shapes(tmp_path / "biased", "--for", "vllm"), tmp_path)
    for request in Request(tmp_path / "biased"), Request(tmp_path / "plain", environment={"TUNA_BUNDLE": bundle.path}):
        served = serve(request)
        assert gates(served[0]) == []
        assert_same_logits(served, tuna.from_pretrained(request.folder, device="cpu"))


# With two ranks, each has half a block of the keys, and half of the values.
@pytest.mark.parametrize(("ranks", "by_row"), [(1, 0), (2, 1)])
def test_fp8_keeps_its_blocks_unless_a_rank_cuts_them(ranks, by_row, tmp_path) -> None:
    model = small("llama", hidden_size=256, intermediate_size=512, head_dim=64, num_hidden_layers=1)
    quantised, plain = write(model, tmp_path, "_proj", fp8_in_blocks, FP8_IN_BLOCKS)
    request = Request(quantised, environment=SIXTEEN_BITS)
    served = serve(request, ranks)
    assert sorted(problem.get("block_rows", 1) for problem in served[0].packed) == [1] * by_row + [128] * (4 - by_row)
    assert_same_logits(served, AutoModelForCausalLM.from_pretrained(plain))
    assert_packs_what_shapes_lists(served, request)

    config = tmp_path / "alone.json"
    config.write_bytes((quantised / "config.json").read_bytes())
    predicted = shapes(config, "--for", "vllm", "--tp", str(ranks), "--act-quant", "none", "--batch", "1")

    def layers(problems):
        return {(problem["n"], problem["k"], problem.get("block_rows"), problem.get("gate")) for problem in problems}

    assert layers(row["problem"] for row in predicted) == layers(served[0].packed)


@pytest.mark.parametrize(("tied", "ranks"), [(False, 2), (True, 1)])
def test_tuna_head_rounds_the_head(tied, ranks, tmp_path) -> None:
    small("llama", tie_word_embeddings=tied).save_pretrained(tmp_path)
    request = Request(tmp_path, environment={"TUNA_HEAD": "fp8"})
    served = serve(request, ranks)
    assert [problem["n"] for problem in served[0].packed if problem["format"] == "fp8"] == [256 // ranks]
    assert_packs_what_shapes_lists(served, request)
    assert_same_logits(served, tuna.from_pretrained(tmp_path, device="cpu", head="fp8"))
