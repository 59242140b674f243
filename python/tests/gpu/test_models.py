import copy
import re
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

import torch
from samples import error
from small_models import ARCHITECTURES, WORDS, assert_logits_agree, small, tokenizer
from transformers import AutoModelForCausalLM, LlamaConfig, MixtralConfig
from tuning import documented, shell

import tuna_torch as tuna

SMALL: dict[str, Any] = {
    "hidden_size": 512,
    "intermediate_size": 1408,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 1000,
}


def test_the_readme_leads_to_text(quick_first_start, tmp_path, monkeypatch, capsys) -> None:
    small("llama").save_pretrained(tmp_path / "MODEL")
    tokenizer().save_pretrained(tmp_path / "MODEL")
    monkeypatch.chdir(tmp_path)
    names: dict[str, Any] = {}
    exec(documented("python", "from_pretrained", "README.md"), names)
    assert re.search(r"A tuna is ?w\d+", capsys.readouterr().out)

    later = tuna.from_pretrained("MODEL", strict=True)
    for m in 1, 100, 700:
        tokens = torch.randint(WORDS, (1, m), device="cuda")
        assert torch.equal(later(tokens).logits, names["model"](tokens).logits)


@pytest.mark.parametrize("call", ["tuna.from_pretrained", "tuna.swap_linears"])
def test_llama_as_documented(call: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    AutoModelForCausalLM.from_config(LlamaConfig(**SMALL), dtype=torch.float16).save_pretrained(tmp_path / "llama")
    is_loaded = call == "tuna.from_pretrained"
    flags = "--batch 1,16,128,2048 --for" if is_loaded else "--batch 1,16,128,2048 --unfused --for"
    shell(documented("sh", "tuna shapes").replace("--for", flags, 1), tmp_path)
    monkeypatch.chdir(tmp_path)
    names: dict[str, Any] = {}
    exec(documented("python", call), names)

    model, dense = names["model"], AutoModelForCausalLM.from_pretrained("llama", dtype=torch.float16).to("cuda")
    swapped = {name: layer for name, layer in model.named_modules() if isinstance(layer, tuna.Linear)}
    assert len(swapped) == (8 if is_loaded else 14)
    with torch.no_grad():
        for weight in (weight for name, weight in dense.named_parameters() if "_proj" in name):
            weight.copy_(tuna.quantize(weight, "int4", group=128).dequantize())
        for m in 1, 16, 3, 24, 100, 700:
            assert {layer.weight.choose(m=m).match == "exact" for layer in swapped.values()} == {m in (1, 16)}
            tokens = torch.randint(1000, (1, m), device="cuda")
            assert error(model(tokens).logits, dense(tokens).logits) < 5e-3, m


@pytest.mark.parametrize(("model_type", "format"), [("qwen2", "fp8"), ("gpt_oss", "mxfp4")])
def test_fused_layers_compile_and_round_large_batches(model_type: str, format: str, tmp_path: Path) -> None:
    dense = small(model_type, **{**ARCHITECTURES[model_type], "initializer_range": 0.05})
    dense.save_pretrained(tmp_path)
    shell(
        f"tuna shapes . --for transformers --format {format} --batch 16,256 --act-quant fp8 > m.yaml\n"
        "tuna tune --shapes m.yaml\ntuna export --format bundle -o m.bundle",
        tmp_path,
    )
    model, rounding = (tuna.from_pretrained(tmp_path, tmp_path / "m.bundle", act_quant=kind) for kind in (None, "fp8"))
    tokens = torch.randint(3, WORDS, (1, 256), device="cuda")
    with torch.no_grad():
        for name, weight in dense.to("cuda").named_parameters():
            if "_proj" in name and not name.endswith("bias"):
                matrix = weight.mT if weight.dim() == 3 else weight
                matrix.copy_(tuna.quantize(matrix, format).dequantize())
        assert_logits_agree(model(tokens).logits, dense(tokens).logits, 1e-2)
        assert torch.equal(rounding(tokens[:, :255]).logits, model(tokens[:, :255]).logits)
        assert 5e-3 < error(rounding(tokens).logits, model(tokens).logits) < 0.2
    options = {"max_new_tokens": 6, "min_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True}
    tuna.compile_decoding(model)
    graphed = model.generate(tokens[:, :9], **options)
    with torch.no_grad():
        assert_logits_agree(torch.cat(graphed.logits), model(graphed.sequences[:, :-1]).logits[0, -6:], 1e-2)
    assert torch.equal(model.generate(tokens[:, :9], max_new_tokens=6, min_new_tokens=6), graphed.sequences)
    first = int(model.generate(tokens[:, :9], max_new_tokens=1)[0, -1])
    assert model.generate(tokens[:, :9], max_new_tokens=6, eos_token_id=first)[0, 9:].tolist() == [first]


def test_mixtral_block_as_documented(tmp_path: Path) -> None:
    model = AutoModelForCausalLM.from_config(MixtralConfig(**SMALL), experts_implementation="eager")
    model.save_pretrained(tmp_path)
    shell(
        "tuna shapes config.json --batch 16 > m.yaml\ntuna tune --shapes m.yaml\ntuna export --format bundle -o m.bundle",
        tmp_path,
    )
    block = model.model.layers[0].mlp.half().to("cuda").eval()
    dense = copy.deepcopy(block)
    exec(documented("python", "tuna.Experts"), {"tuna": tuna, "block": block, "bundle": tuna.Bundle(tmp_path / "m.bundle")})
    assert block.experts.gate_up.tuned and block.experts.down.tuned
    with torch.no_grad():
        for weight in dense.experts.parameters():
            weight.copy_(tuna.quantize(weight, "int8").dequantize())
        for m in 16, 1, 3, 100:
            x = torch.randn(1, m, 512, device="cuda").half()
            assert error(block(x), dense(x)) < 3e-3, m
