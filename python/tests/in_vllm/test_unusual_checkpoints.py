"""Whatever is quantised keeps its values in vLLM too, on tuna's kernels or else in 16 bits."""

import pytest

pytest.importorskip("vllm")

from agreement import assert_packs_what_shapes_lists, assert_same_logits
from expert_checkpoints import write_gpt_oss
from listed import load, shapes
from on_rank import Request
from ranks import listed, serve
from small_models import HYBRIDS, small
from transformers import AutoModelForCausalLM
from unusual import FP8, UNUSUAL, fp8, write

pytestmark = pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")


@pytest.mark.parametrize("kind", UNUSUAL)
def test_the_values_are_kept(kind, tmp_path) -> None:
    case = UNUSUAL[kind]
    quantised, plain = case.write(tmp_path)
    request = Request(quantised)
    served = serve(request, case.ranks)
    assert_same_logits(served, AutoModelForCausalLM.from_pretrained(plain))
    assert_packs_what_shapes_lists(served, request)
    assert {(problem["format"], problem.get("group", 0)) for problem in served[0].packed} == case.packs
    assert ("lm_head.weight" not in served[0].parameters) == ("lm_head" in case.layers)
    for name in case.widens:
        assert name in served[0].log[-1]


def test_gpt_oss_whose_blocks_the_ranks_do_not_divide(tmp_path) -> None:
    write_gpt_oss(tmp_path, intermediate_size=160)
    request = Request(tmp_path)
    served = serve(request, 2)
    assert_same_logits(served, load(tmp_path))
    assert_packs_what_shapes_lists(served, request)
    sizes = {(192, 128), (128, 96)}
    assert {(problem["n"], problem["k"]) for rank in served for problem in rank.packed} == sizes
    predicted = shapes((tmp_path / "config.json").rename(tmp_path / "alone.json"), "--for", "vllm", "--tp", "2")
    assert {(row["problem"]["n"], row["problem"]["k"]) for row in predicted} == sizes


def test_a_share_of_an_odd_width_runs_in_16_bits(tmp_path) -> None:
    quantised, plain = write(small("llama", intermediate_size=160), tmp_path, "_proj", fp8, FP8)
    request = Request(quantised)
    served = serve(request, 2)
    assert_same_logits(served, AutoModelForCausalLM.from_pretrained(plain))
    assert_packs_what_shapes_lists(served, request)
    assert served[0].log[-1].endswith("mlp.down_proj (2)")
    predicted = shapes((quantised / "config.json").rename(tmp_path / "alone.json"), "--for", "vllm", "--tp", "2")
    assert {row["name"] for row in predicted} == {"qkv", "attn_out", "mlp_in"}


@pytest.mark.parametrize("model_type", HYBRIDS)
def test_hybrids_load_on_two_ranks(model_type, tmp_path) -> None:
    """Mamba's kernels need a GPU, so this goes no further than the load."""
    quantised, plain = write(small(model_type, **HYBRIDS[model_type]), tmp_path, "_proj|_linear", fp8, FP8)
    for folder, format in (quantised, "fp8"), (plain, "int8"):
        assert {layer["problem"]["format"] for layer in listed(Request(folder), 2)} == {format}
