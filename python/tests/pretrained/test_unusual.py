"""Whatever is quantised keeps its values, on tuna's kernels or else in 16 bits."""

import warnings

import pytest

pytest.importorskip("transformers")

import torch
import transformers
from listed import load, shapes
from small_models import SIZES, WORDS, assert_logits_agree, assert_same_logits
from unusual import UNUSUAL, nf4, write

import tuna_torch as tuna


def packed_weights(model):
    return {name: module for name, module in model.named_modules() if isinstance(module, tuna.Weight)}


@pytest.mark.parametrize("kind", UNUSUAL)
def test_the_values_are_kept(kind, tmp_path) -> None:
    case = UNUSUAL[kind]
    quantised, plain = case.write(tmp_path)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model = load(quantised)
    assert_same_logits(model, transformers.AutoModelForCausalLM.from_pretrained(plain))
    weights = packed_weights(model)
    assert {(weight.problem["format"], weight.problem.get("group", 0)) for weight in weights.values()} == case.packs
    assert ("lm_head.weight" in weights) == ("lm_head" in case.layers)
    for name in case.widens:
        assert any(name in str(warning.message) for warning in said)


@pytest.mark.parametrize("kind", ["wide groups", "wide groups in act-order", "one group wide"])
def test_the_config_alone_gives_the_same_problems(kind, tmp_path) -> None:
    quantised, _ = UNUSUAL[kind].write(tmp_path)
    config = (quantised / "config.json").rename(tmp_path / "alone.json")
    predicted = shapes(config, "--for", "transformers")
    config.rename(quantised / "config.json")

    def formats(rows):
        return {(row["problem"]["group"], row["problem"].get("act_order")) for row in rows}

    assert formats(predicted) == formats(tuna.problems(quantised))


def test_the_head_is_tuned_only_for_the_batches_that_it_sees(tmp_path) -> None:
    rows = tuna.problems(UNUSUAL["fp8 head"].write(tmp_path)[0])
    assert max(row["problem"]["m"] for row in rows if row["name"] == "head") == 1024
    assert max(row["problem"]["m"] for row in rows) == 8192


def test_a_quantised_vision_tower(tmp_path) -> None:
    text = {**SIZES, "num_hidden_layers": 1, "vocab_size": WORDS}
    vision = {"hidden_size": 64, "intermediate_size": 80, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4, image_token_index=255)
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.float16)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight, std=0.1)  # it starts as zeros
    quantised, plain = write(model, tmp_path, r"\.\d\..*(_proj|fc\d)", nf4, {"quant_method": "bitsandbytes"})

    with pytest.warns(tuna.SixteenBitWarning, match=r"vision_tower.*mlp\.fc2"):
        loaded = load(quantised)
    assert not [name for name in packed_weights(loaded) if "vision" in name]
    inputs = {"input_ids": torch.tensor([[7, 255, 255, 255, 255, 8]]), "pixel_values": torch.randn(1, 3, 32, 32).half()}
    assert_logits_agree(loaded(**inputs).logits, type(model).from_pretrained(plain)(**inputs).logits, 5e-3)
