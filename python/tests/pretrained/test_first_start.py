"""from_pretrained with no bundle, on the fake driver; and the keywords that it shares with transformers."""

import logging
import os
from pathlib import Path

import pytest

pytest.importorskip("transformers")

import torch
from kinds import KEPT, written
from listed import bundle_of, shapes
from small_models import small
from transformers import AutoConfig

import tuna_torch as tuna
from tuna_autotuner import command
from tuna_torch.checkpoint.activations import declared_activations
from tuna_torch.checkpoint.settings import quantization_settings
from tuna_torch.models import assembly

pytestmark = pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")

DECLARED = {"compressed w8a8": "int8"} | dict.fromkeys(
    ["compressed fp8 by row", "compressed fp8 by block", "fp8", "modelopt fp8"], "fp8"
)


@pytest.fixture
def machine(fake_machine, host_tensors, monkeypatch):
    for name, value in fake_machine.items():
        monkeypatch.setenv(name, value)


def weights(model):
    return [module for module in model.modules() if isinstance(module, tuna.Weight)]


def test_the_first_call_tunes_and_a_later_one_does_not_even_list(machine, caplog, monkeypatch) -> None:
    folder = written("compressed w8a8")
    first = tuna.from_pretrained(folder, tune_time=0, strict=True)
    assert "verifying the predicted configs of 96 problems" in caplog.text
    weight = weights(first)[0]
    assert weight.problem["act_quant"] == "int8"
    assert {weight.choose(m=m).match for m in (1, 128, 160, 8192)} == {"exact"}

    caplog.clear()
    monkeypatch.setenv("TUNA_TUNE_TIME", "0s")
    monkeypatch.setattr(assembly, "list_layers", None)
    with caplog.at_level(logging.INFO):
        later = tuna.from_pretrained(folder)
    assert [w.key for w in weights(later)] == [w.key for w in weights(first)]
    assert not [record for record in caplog.records if record.name == "tuna"]


def test_bad_input_is_refused_before_any_tuning(machine, tmp_path) -> None:
    small("llama").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="must be like 30s, 4m or 0"):
        tuna.from_pretrained(tmp_path, tune_time="a while")
    with pytest.raises(TypeError, match="no_such_keyword"):
        tuna.from_pretrained(tmp_path, no_such_keyword=1)
    with pytest.raises(ValueError, match="has no place"):
        tuna.from_pretrained(tmp_path, num_hidden_layers=1)
    assert not list(Path(os.environ["TUNA_CACHE"]).glob("serving/*"))


@pytest.mark.parametrize(
    ("script", "cause"),
    [("kill -KILL $$", "ended by SIGKILL"), ("printf 'panic: oops\\n\\ngoroutine 1' >&2; exit 2", "panic: oops")],
)
def test_a_tuner_that_crashes_is_one_error(script, cause, tmp_path, monkeypatch) -> None:
    (tmp_path / "tuna").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "tuna").chmod(0o755)
    monkeypatch.setenv("TUNA_PARENT", str(tmp_path / "tuna"))
    with pytest.raises(RuntimeError, match=cause):
        command.run(["first-start"])


def test_keywords_go_to_transformers(tmp_path) -> None:
    small("llama", torch.bfloat16).save_pretrained(tmp_path / "inner")

    def load(**keywords):
        return tuna.from_pretrained(tmp_path, subfolder="inner", device_map={"": "cpu"}, trust_remote_code=True, **keywords)

    model = load(dtype="auto", attn_implementation="eager", use_cache=False)
    assert (model.dtype, model.config._attn_implementation, model.config.use_cache) == (torch.bfloat16, "eager", False)
    assert load().config._attn_implementation == "sdpa"
    assert load(torch_dtype="float16").dtype == torch.float16
    assert load(config=AutoConfig.from_pretrained(tmp_path / "inner", rms_norm_eps=0.5)).model.norm.variance_epsilon == 0.5
    with pytest.raises(TypeError, match="give format="):
        load(quantization_config={"bits": 4})
    with pytest.raises(ValueError, match="names 2 devices"):
        tuna.from_pretrained(tmp_path, device_map={"model": 0, "lm_head": 1})


def test_a_keyword_comes_before_its_variable(tmp_path, monkeypatch) -> None:
    small("llama").save_pretrained(tmp_path)
    monkeypatch.setenv("TUNA_FORMAT", " INT4 ")
    monkeypatch.setenv("TUNA_GROUP", "32")
    for keywords, group in ({}, 32), ({"group": 64}, 64):
        problem = weights(tuna.from_pretrained(tmp_path, device="cpu", **keywords))[0].problem
        assert (problem["format"], problem["group"]) == ("int4", group)


@pytest.mark.parametrize("kind", KEPT)
def test_what_each_tool_declares(kind) -> None:
    declared = declared_activations(quantization_settings(written(kind)))
    assert declared == ({DECLARED[kind]: DECLARED[kind]} if kind in DECLARED else {})


def test_a_format_whose_groups_disagree_keeps_16_bits() -> None:
    fp8, int4 = {"type": "float", "num_bits": 8}, {"type": "int", "num_bits": 4}
    groups = [{"weights": fp8, "input_activations": fp8}, {"weights": int4, "input_activations": fp8}, {"weights": int4}]
    settings = {"quant_method": "compressed-tensors", "config_groups": dict(enumerate(groups))}
    assert declared_activations(settings) == {"fp8": "fp8"}


def test_declared_activations_are_for_large_batches_and_a_bundle_that_has_them(tmp_path) -> None:
    folder = written("compressed fp8 by row")
    rows = tuna.problems(folder)
    assert min(row["problem"]["m"] for row in rows if row["problem"].get("act_quant") == "fp8") == 160
    assert sorted(map(str, rows)) == sorted(map(str, shapes(folder / "config.json", "--for", "transformers")))
    plain_rows = tuna.problems(folder, act_quant="none")
    assert [row for row in plain_rows if row["problem"]["m"] <= 128] == [row for row in rows if "act_quant" not in row["problem"]]

    def logits(rows, **keywords):
        model = tuna.from_pretrained(folder, bundle_of(rows, tmp_path), device="cpu", **keywords)
        return [model(torch.arange(tokens)[None]).logits for tokens in (128, 129)]

    declared, without, turned_off = logits(rows), logits(plain_rows), logits(rows, act_quant="none")
    assert [torch.equal(*pair) for pair in zip(declared, without, strict=True)] == [True, False]
    assert all(map(torch.equal, turned_off, without))


def test_a_card_that_gains_nothing_by_them_is_not_tuned_for_them(machine) -> None:
    assert not [row for row in tuna.problems(written("fp8")) if "act_quant" in row["problem"]]
