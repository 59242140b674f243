"""`--quantization tuna` with no bundle. The real command tunes, on the fake driver, and PyTorch multiplies."""

import shutil
from pathlib import Path

import pytest

pytest.importorskip("vllm")

import torch
from agreement import assert_same_logits
from expert_checkpoints import write_int4_mixtral
from kinds import written
from on_rank import Request
from ranks import serve
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from tuna_bundle import GPU

A6000 = GPU("NVIDIA RTX A6000", 86, 84)
ONE_SIZE = {"max_num_batched_tokens": 1, "max_num_seqs": 1, "enable_chunked_prefill": True}


def starting(folder: Path, environment: dict[str, str], **options) -> Request:
    return Request(folder, {**ONE_SIZE, **options}, {**environment, "TUNA_TUNE_TIME": "0"}, A6000, multiplies_in_pytorch=True)


def saying(served, words: str) -> list[str]:
    return [line for rank in served for line in rank.log if words in line]


@pytest.mark.parametrize("expert_parallel", [False, True])
def test_two_ranks_tune_once_and_a_later_start_only_loads(expert_parallel, fake_machine, tmp_path) -> None:
    write_int4_mixtral(tmp_path / "quantised", tmp_path / "plain")
    request = starting(tmp_path / "quantised", fake_machine, enable_expert_parallel=expert_parallel)
    first = serve(request, 2)
    assert saying(first, "verifying") == ["tuna is verifying the predicted configs of 2 problems"]
    assert len(saying(first, "2 tuned for this card, 0 near")) == 2
    assert_same_logits(first, AutoModelForCausalLM.from_pretrained(tmp_path / "plain"))

    later = serve(request, 2)
    assert [len(rank.log) for rank in later] == [1, 1]
    assert torch.equal(later[0].logits, first[0].logits)


def test_no_weight_is_packed_while_the_tuner_has_the_card(fake_machine) -> None:
    (served,) = serve(starting(written("awq"), fake_machine))
    assert served.events == ["the tuner has ended"] * 2 + ["a weight is packed"] * 8


def test_a_checkpoint_that_cannot_load_is_refused_before_any_tuning(fake_machine, tmp_path) -> None:
    folder = shutil.copytree(written("awq"), tmp_path / "model")
    tensors = load_file(folder / "model.safetensors")
    tensors["model.layers.1.mlp.down_proj.scales"][0, 0] = torch.nan
    save_file({name: tensor.clone() for name, tensor in tensors.items()}, folder / "model.safetensors")
    with pytest.raises(ValueError, match=r"layers\.1\.mlp\.down_proj: scales must be"):
        serve(starting(folder, fake_machine))
    assert not list(Path(fake_machine["TUNA_CACHE"]).glob("serving/*"))


def test_activations_that_the_card_cannot_round_are_refused_by_name(fake_machine) -> None:
    with pytest.raises(ValueError, match="on the NVIDIA RTX A6000, act_quant fp8 needs FP8 tensor cores"):
        serve(starting(written("awq"), {**fake_machine, "TUNA_ACT_QUANT": "fp8"}))


def test_a_missing_compiler_is_one_error(fake_machine) -> None:
    with pytest.raises(RuntimeError, match="TUNA_NVRTC"):
        serve(starting(written("awq"), {**fake_machine, "TUNA_NVRTC": "/absent"}))
