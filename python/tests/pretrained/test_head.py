"""`head` rounds an output head that is stored in 16 bits."""

import pytest

pytest.importorskip("transformers")

import torch
from listed import load, shapes
from small_models import TOKENS, assert_logits_agree, small

import tuna_torch as tuna


@pytest.mark.parametrize(("head", "tied"), [("int8", False), ("fp8", True)])
def test_the_head_is_rounded_and_the_embedding_is_not(head, tied, tmp_path) -> None:
    plain = small("llama", tie_word_embeddings=tied)
    plain.save_pretrained(tmp_path)
    rounded = load(tmp_path, format="int4", head=head)
    assert rounded.lm_head.weight.problem["format"] == head
    assert torch.equal(rounded.model.embed_tokens.weight, plain.model.embed_tokens.weight)
    hidden = load(tmp_path, format="int4").model(TOKENS).last_hidden_state
    want = hidden.float() @ tuna.quantize(plain.lm_head.weight, head).dequantize().T
    assert_logits_agree(rounded(TOKENS).logits, want, 2e-3)


def test_the_command_lists_it_as_the_loader_does(tmp_path) -> None:
    small("llama").save_pretrained(tmp_path)
    assert shapes(tmp_path, "--for", "transformers", "--head", "FP8") == tuna.problems(tmp_path, head="fp8")


def test_another_format_is_refused(tmp_path, monkeypatch) -> None:
    monkeypatch.setenv("TUNA_HEAD", "int4")
    with pytest.raises(ValueError, match="head is 'int4', and must be 'int8' or 'fp8'"):
        tuna.from_pretrained(tmp_path, device="cpu")
