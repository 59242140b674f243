"""16-bit checkpoints, quantised as they load, against transformers' own model with the same rounded weights."""

import re
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("transformers")

import torch
from listed import load
from small_models import ARCHITECTURES, INT4, TOKENS, TWO_OF_FOUR, assert_same_logits, small, tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer
from tuning import documented

import tuna_torch as tuna


def rounded(reference: Any, model: Any, format: str, **options: Any) -> Any:
    """Rounds those of the reference's weights that the model no longer has."""
    kept = {name for name, _ in model.named_parameters()}
    for name, weight in reference.named_parameters():
        owner = reference.get_submodule(name.rpartition(".")[0])
        if name not in kept and not name.endswith("bias"):
            transposed = getattr(owner, "is_transposed", type(owner).__name__ in ("Conv1D", "Llama4TextExperts"))
            matrix = weight.data.mT if transposed else weight.data
            matrix.copy_(tuna.quantize(matrix, format, **options).dequantize())
    return reference


@pytest.mark.filterwarnings("error::tuna_torch.SixteenBitWarning")
@pytest.mark.parametrize(("model_type", "original_names"), [*((name, True) for name in ARCHITECTURES), ("mixtral", False)])
def test_same_logits_as_transformers(model_type: str, original_names: bool, tmp_path: Path) -> None:
    reference = small(model_type, **ARCHITECTURES[model_type])
    reference.save_pretrained(tmp_path, save_original_format=original_names, max_shard_size="300KB")
    model = load(tmp_path, **INT4)
    assert_same_logits(model, rounded(reference, model, "int4", group=32), 1e-2)
    assert_same_logits(load(tmp_path, unfused=True, **INT4), reference, 1e-2)


def test_no_dense_weight_is_ever_made(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    from tuna_torch.models.replacing import Replacements

    small("mixtral", **TWO_OF_FOUR).save_pretrained(tmp_path)
    put_in = Replacements.put_in
    sizes: list[int] = []

    def measure(self: Replacements, model: Any) -> None:
        sizes.extend(model.get_parameter(name).untyped_storage().nbytes() for name in self.parameters)
        put_in(self, model)

    monkeypatch.setattr(Replacements, "put_in", measure)
    load(tmp_path, **INT4)
    assert sizes == [2] * 12


def test_says_what_stays_in_16_bits(tmp_path: Path) -> None:
    small("llama", intermediate_size=200).save_pretrained(tmp_path)  # no kernel takes k = 200
    with pytest.warns(tuna.SixteenBitWarning, match=r"16 bits: model.layers.\*.mlp.down_proj \(2\)$"):
        load(tmp_path, **INT4)


def test_generates_with_the_checkpoints_settings(tmp_path: Path) -> None:
    saved = small("llama", torch.bfloat16)
    saved.generation_config.max_new_tokens = 3
    saved.save_pretrained(tmp_path)
    model = load(tmp_path, **INT4)
    assert (model.dtype, model.training) == (torch.bfloat16, False)
    assert model.generate(TOKENS).shape == (16, 6)


def test_a_pretrained_model_still_answers() -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = load(name, dtype=torch.float16)
    words = AutoTokenizer.from_pretrained(name)
    prompt = words("The capital of France is", return_tensors="pt")
    assert "Paris" in words.decode(model.generate(**prompt, max_new_tokens=3, do_sample=False)[0])
    reference = rounded(AutoModelForCausalLM.from_pretrained(name, dtype=torch.float16), model, "int8")
    assert_same_logits(model, reference, 2e-2)


def test_the_readme_leads_to_text(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> None:
    small("llama").save_pretrained(tmp_path / "MODEL")
    tokenizer().save_pretrained(tmp_path / "MODEL")
    monkeypatch.chdir(tmp_path)
    model = load(Path("MODEL"))
    monkeypatch.setattr(tuna, "from_pretrained", lambda name: model)
    exec(documented("python", "from_pretrained", "README.md"), {})
    assert re.search(r"A tuna is ?w\d+", capsys.readouterr().out)
