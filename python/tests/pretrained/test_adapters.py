"""Adapters that PEFT saved, against PEFT on transformers' own model with the same values."""

import shutil

import pytest

pytest.importorskip("transformers")
pytest.importorskip("peft")

import peft
import torch
from listed import load
from safetensors.torch import load_file, save_file
from small_models import TOKENS, assert_same_logits
from transformers import AutoModelForCausalLM
from unusual import UNUSUAL

import tuna_torch as tuna

pytestmark = pytest.mark.filterwarnings("ignore")


def adapt(root, config_class=peft.LoraConfig, kind="one group wide", **settings):
    """Saves an adapter for a quantised model, and returns that model's folder and the adapted reference."""
    quantised, plain = UNUSUAL[kind].write(root)
    if config_class is peft.LoraConfig:
        settings = {"r": 4, "target_modules": "all-linear", "init_lora_weights": False, **settings}
    reference = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(plain), config_class(**settings)).eval()
    reference.peft_config["default"].base_model_name_or_path = str(quantised)
    reference.save_pretrained(root / "adapter")
    return quantised, reference


@pytest.mark.parametrize(
    "settings", [{}, {"target_modules": ["q_proj", "up_proj", "lm_head"], "use_rslora": True, "lora_dropout": 0.5}]
)
def test_an_adapter_names_its_model_or_lies_beside_it(settings, tmp_path) -> None:
    quantised, reference = adapt(tmp_path, **settings)
    without = load(quantised)(TOKENS).logits
    model = load(tmp_path / "adapter")
    assert_same_logits(model, reference)
    assert (model(TOKENS).logits - without).norm() > 0.1 * without.norm()
    shutil.copytree(tmp_path / "adapter", quantised, dirs_exist_ok=True)
    assert torch.equal(load(quantised)(TOKENS).logits, model(TOKENS).logits)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"use_dora": True}, "its use_dora: merge it"), ({"config_class": peft.IA3Config}, "is IA3: merge it")],
)
def test_other_adapters_are_refused_before_tuning(settings, cause, tmp_path) -> None:
    adapt(tmp_path, **settings)
    with pytest.raises(ValueError, match=cause):
        tuna.problems(tmp_path / "adapter")


def test_an_adapter_that_does_not_fit(tmp_path) -> None:
    adapt(tmp_path)
    path = tmp_path / "adapter/adapter_model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    name = min(tensors)
    save_file({**tensors, name.replace("layers.0", "layers.9"): tensors[name].clone()}, path)
    with pytest.raises(ValueError, match=r"has .*layers\.9.* no place"):
        tuna.problems(path.parent)
    del tensors[name]
    save_file(tensors, path)
    with pytest.raises(ValueError, match=r"lacks .*layers\.0"):
        tuna.problems(path.parent)
