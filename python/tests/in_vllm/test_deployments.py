"""Data-parallel experts, sleep mode, and the load formats that do not read the checkpoint's own tensors."""

import shutil
from pathlib import Path

import pytest

pytest.importorskip("vllm")

import functools

import on_rank
import torch
from expert_checkpoints import write_gpt_oss, write_int4_mixtral, write_nvfp4_mixtral
from kinds import written
from on_rank import SEQUENCE, Request
from ranks import on_a_rank, serve
from small_models import ARCHITECTURES, assert_logits_agree, set_quantization, small
from test_no_bundle import saying, starting
from transformers import AutoModelForCausalLM
from unusual import UNUSUAL

SHARDED = {"load_format": "sharded_state"}


@pytest.mark.parametrize("expert_parallel", [False, True])
def test_data_parallel_ranks_share_the_experts(expert_parallel, tmp_path) -> None:
    write_int4_mixtral(tmp_path / "quantised", tmp_path / "plain")
    served = serve(Request(tmp_path / "quantised", {"enable_expert_parallel": expert_parallel}, has_replicas=True), 2)
    reference = AutoModelForCausalLM.from_pretrained(tmp_path / "plain")
    for rank, result in enumerate(served):
        assert_logits_agree(result.logits, reference(SEQUENCE.roll(rank)[None]).logits[0].detach(), 1e-2)
        assert result.packed[0]["experts"] == (2 if expert_parallel else 4)


def test_sleep_keeps_the_weights_and_only_they_can_be_reloaded(tmp_path) -> None:
    request = Request(shutil.copytree(written("awq"), tmp_path / "model"))
    assert on_a_rank(on_rank.sleep_and_reload, request) == [1]
    for reloading in {"weights_path": "another"}, {"weights_iterator": []}, {"after_a_change": True}:
        with pytest.raises(ValueError, match="updating weights: start the server again"):
            on_a_rank(functools.partial(on_rank.sleep_and_reload, **reloading), request)


def with_experts(write):
    def write_to(root: Path) -> Path:
        write(root / "model", *([] if write is write_gpt_oss else [root / "plain"]))
        return root / "model"

    return write_to


def in_16_bits(model_type: str):
    def write_to(root: Path) -> Path:
        small(model_type, **ARCHITECTURES[model_type]).save_pretrained(root / "model")
        return root / "model"

    return write_to


def save_shards(folder: Path, root: Path, ranks: int, **options):
    """Does as vLLM's save_sharded_state script does. vLLM's own experts cannot run without a GPU."""
    shards = shutil.copytree(folder, root / "shards", ignore=shutil.ignore_patterns("*.safetensors"))
    return shards, serve(Request(folder, options, save_shards_in=shards, only_loads=bool(options)), ranks)


@pytest.mark.parametrize(
    ("write", "ranks"),
    [
        (lambda _: written("awq"), 2),
        (lambda root: UNUSUAL["head"].write(root)[0], 1),
        (with_experts(write_nvfp4_mixtral), 2),
        (with_experts(write_gpt_oss), 1),
    ],
)
def test_shards_that_the_plugin_saved_give_the_same_logits(write, ranks, tmp_path) -> None:
    shards, saved = save_shards(write(tmp_path), tmp_path, ranks)
    loaded = serve(Request(shards, SHARDED), ranks)
    assert loaded[0].packed == saved[0].packed != []
    assert torch.equal(loaded[0].logits, saved[0].logits)


def test_saved_shards_need_no_second_tune(fake_machine, tmp_path) -> None:
    serve(starting(written("awq"), fake_machine))
    shards, _ = save_shards(written("awq"), tmp_path, 1)
    served = serve(starting(shards, fake_machine, **SHARDED))
    assert saying(served, "verifying") == []
    assert len(saying(served, "8 tuned for this card")) == 1


@pytest.mark.parametrize(("model_type", "ranks"), [("qwen2", 2), ("mixtral", 1)])
def test_vllms_own_16_bit_shards_are_rounded(model_type, ranks, tmp_path) -> None:
    folder = in_16_bits(model_type)(tmp_path)
    shards, _ = save_shards(folder, tmp_path, ranks, quantization=None)
    rounded, whole = serve(Request(shards, SHARDED), ranks)[0], serve(Request(folder), ranks)[0]
    assert rounded.packed == whole.packed
    assert_logits_agree(rounded.logits, whole.logits, 3e-2)


def test_shards_of_another_quantisation_method_are_refused(tmp_path) -> None:
    shutil.copytree(written("awq"), tmp_path, dirs_exist_ok=True)
    with pytest.raises(ValueError, match="save them with --quantization tuna"):
        serve(Request(tmp_path, SHARDED))


@pytest.mark.parametrize(
    ("model_type", "settings", "attributes"),
    [
        ("llama", {}, {"format": "int8"}),
        ("qwen2", {"quant_method": "awq", "bits": 4, "group_size": 32}, {"format": "int4", "group": 32, "zeros": True}),
        ("mixtral", {"quant_method": "fp8", "weight_block_size": [128, 128]}, {"format": "fp8", "block_rows": 128}),
        ("gpt_oss", {"quant_method": "mxfp4"}, {"format": "mxfp4"}),
    ],
)
def test_dummy_weights_need_only_the_config(model_type, settings, attributes, tmp_path) -> None:
    folder = in_16_bits(model_type)(tmp_path)
    (folder / "model.safetensors").unlink()
    if settings:
        set_quantization(folder, **settings)
    (served,) = serve(Request(folder, {"load_format": "dummy"}))
    assert len(served.packed) >= 8
    assert all(attributes.items() <= problem.items() for problem in served.packed)
    assert served.logits.isfinite().all()
