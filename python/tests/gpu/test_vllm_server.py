"""`vllm serve --quantization tuna` on the card, as the docs have it, against from_pretrained."""

import importlib.util

import pytest

pytest.importorskip("transformers")
if importlib.util.find_spec("vllm") is None:
    pytest.skip("needs vLLM, with this package installed beside it", allow_module_level=True)

import torch
from expert_checkpoints import write_gpt_oss
from samples import error
from servers import NEW_TOKENS, complete, server
from small_models import ARCHITECTURES, WORDS, assert_logits_agree, small, tokenizer

import tuna_torch as tuna


@pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")
@pytest.mark.parametrize(("model_type", "layers"), [("qwen2", 8), ("qwen3_moe", 6), ("gpt_oss", 2)])
def test_a_server_gives_the_logits_of_from_pretrained(model_type, layers, quick_first_start, tmp_path, monkeypatch) -> None:
    if model_type == "gpt_oss":  # in MXFP4
        write_gpt_oss(tmp_path / "model")
    else:
        small(model_type, **ARCHITECTURES[model_type]).save_pretrained(tmp_path / "model")
        monkeypatch.setenv("TUNA_FORMAT", "int4")
        monkeypatch.setenv("TUNA_GROUP", "32")
    tokenizer().save_pretrained(tmp_path / "model")
    prompts = [torch.randint(4, WORDS, (length,)).tolist() for length in (5, 40, 17)]
    with server(tmp_path / "model", "--quantization tuna") as address:
        choices = complete(address, prompts)
    assert f"tuna's layers: {layers} tuned for this card, 0 near" in (tmp_path / "model.log").read_text()

    model = tuna.from_pretrained(tmp_path / "model")
    want = []
    for prompt, (generated, _) in zip(prompts, choices, strict=True):
        with torch.no_grad():
            want.append(model(torch.tensor([prompt + generated[:-1]], device="cuda")).logits[0, -NEW_TOKENS:].float().cpu())
    centred = [logits - logits.mean(-1, keepdim=True) for logits in (torch.cat([got for _, got in choices]), torch.cat(want))]
    print(f"{model_type}: the logits differ by {error(centred[0], centred[1]):.1e}")
    assert_logits_agree(centred[0], centred[1], 3e-2 if model.dtype == torch.bfloat16 else 1e-2)
