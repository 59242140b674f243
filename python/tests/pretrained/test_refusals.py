"""What from_pretrained cannot run is an error that names it, and never a model that gives wrong answers."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("transformers")

import torch
from safetensors.torch import load_file, save_file
from small_models import TOKENS, set_quantization, small
from torch import Tensor

import tuna_torch as tuna

pytestmark = [pytest.mark.usefixtures("host_tensors"), pytest.mark.filterwarnings("ignore::UserWarning")]

UP = "model.layers.0.mlp.up_proj"


@pytest.fixture
def gptq(tmp_path: Path) -> Path:
    """A checkpoint with one quantised layer, in the format of the stored bundle."""
    small("llama").save_pretrained(tmp_path)
    set_quantization(tmp_path, quant_method="gptq", bits=4, group_size=128, sym=True)

    def quantise(tensors: dict[str, Tensor]) -> None:
        stored = tuna.quantize(tensors.pop(f"{UP}.weight"), "int4", group=128).tensors
        tensors[f"{UP}.qweight"] = stored["weight"].contiguous()
        tensors[f"{UP}.scales"] = stored["scales"].contiguous()
        tensors[f"{UP}.qzeros"] = torch.full((1, 32), 0x77777777, dtype=torch.int32)
        tensors[f"{UP}.bias"] = torch.zeros(256).half()  # as AutoGPTQ adds

    change(tmp_path, quantise)
    return tmp_path


def change(folder: Path, edit: Callable[[dict[str, Tensor]], Any]) -> None:
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    edit(tensors)
    save_file(tensors, folder / "model.safetensors")


def assert_refused(folder: Path, bundle: tuna.Bundle, message: str) -> None:
    """The listing refuses as the load does, and so before any tuning."""
    with pytest.raises(ValueError, match=message):
        tuna.from_pretrained(folder, bundle)
    with pytest.raises(ValueError, match=message):
        tuna.problems(folder)


def test_a_real_bundle_packs_and_launches(gptq: Path, bundle: tuna.Bundle, launch_log: Path) -> None:
    model = tuna.from_pretrained(gptq, bundle.path)
    launch_log.write_text("")
    assert model(TOKENS).logits.shape == (16, 3, 256)
    assert len(launch_log.read_text().splitlines()) == 1
    with pytest.raises(tuna.NotInBundleError, match=r"not tuned .* n=256 k=128"):
        tuna.from_pretrained(gptq, bundle, strict=True)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda t: t.pop(f"{UP}.qzeros"), "up_proj: its tensor 'qzeros' is missing"),
        (lambda t: t.pop("model.norm.weight"), "lacks model.norm.weight"),
        (lambda t: t.pop("model.layers.1.mlp.up_proj.weight"), "lacks model.layers.1.mlp.up_proj.weight"),
        (lambda t: t.update({f"{UP}.pre_quant_scale": torch.ones(128)}), "up_proj: .* how to apply its pre_quant_scale"),
        (lambda t: t.update({f"{UP}.bias": torch.ones(256)}), "up_proj: .* how to apply its bias"),
        (lambda t: t.update({"model.layers.0.mlp.act_fn.scales": torch.ones(256)}), "act_fn.scales, for which .* no place"),
        (lambda t: t.update({f"{UP}.qweight": t[f"{UP}.qweight"][:12]}), "up_proj: it has 3 bits for each weight"),
        (
            lambda t: t.update({"model.embed_tokens.weight": torch.ones(256, 128).char()}),
            "embed_tokens: .*weight_scale' is missing",
        ),
    ],
)
def test_tensors_that_cannot_be_used(gptq: Path, bundle: tuna.Bundle, edit: Callable[..., Any], message: str) -> None:
    change(gptq, edit)
    assert_refused(gptq, bundle, message)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quant_method": "hqq"}, "method 'hqq'"),
        ({"quant_method": "gptq", "checkpoint_format": "marlin"}, "format 'marlin'"),
        ({"quant_method": "gptq", "checkpoint_format": "gptq_v2", "sym": True}, "not every zero point is 8"),
        ({"quant_method": "awq", "version": "GEMV"}, "version is 'gemv'"),
        ({"quant_method": "compressed-tensors", "transform_config": {"config_groups": {}}}, "rotated"),
    ],
)
def test_settings_that_cannot_be_followed(gptq: Path, bundle: tuna.Bundle, settings: dict[str, Any], message: str) -> None:
    set_quantization(gptq, **settings)
    assert_refused(gptq, bundle, message)


def set_config(folder: Path, **settings: Any) -> None:
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_an_adapter_is_not_ignored(gptq: Path, bundle: tuna.Bundle) -> None:
    (gptq / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    with pytest.raises(FileNotFoundError, match=r"no adapter_model\.safetensors"):
        tuna.from_pretrained(gptq, bundle)


@pytest.mark.parametrize("quantised", [True, False])
def test_every_tensor_is_used_or_known_to_be_spare(gptq: Path, bundle: tuna.Bundle, quantised: bool) -> None:
    if not quantised:
        small("llama").save_pretrained(gptq)
    change(
        gptq, lambda t: t.update({"mtp.fc.weight": torch.ones(4), "model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(4)})
    )
    assert tuna.problems(gptq)
    set_config(gptq, num_hidden_layers=1)
    assert_refused(gptq, bundle, r"has model\.layers\.1\..* no place")
    set_config(gptq, num_nextn_predict_layers=1)
    assert tuna.problems(gptq)


def test_a_mistyped_number_of_blocks_is_refused_at_once(gptq: Path, bundle: tuna.Bundle) -> None:
    set_config(gptq, n_layer=1_000_000)
    assert_refused(gptq, bundle, "n_layer is 1000000, above the limit")


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation", "experts_implementation", "use_kernels"])
def test_a_checkpoint_never_chooses_code(gptq: Path, key: str) -> None:
    set_config(gptq, **{key: "org/kernel"}, auto_map={"AutoModelForCausalLM": "code.Model"})
    model = tuna.from_pretrained(gptq, device="cpu")
    assert "org/kernel" not in repr(vars(model.config))
    assert model.config._attn_implementation == "sdpa"


def test_rounding_to_four_bits_is_said_once(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    small("llama").save_pretrained(tmp_path)
    tuna.from_pretrained(tmp_path, device="cpu")
    assert "4 bits" not in caplog.text
    tuna.from_pretrained(tmp_path, device="cpu", format="int4")
    assert caplog.text.count("to 4 bits (format=int4 group=128)") == 1


def test_settings_in_a_sidecar_with_a_byte_order_mark(gptq: Path, bundle: tuna.Bundle) -> None:
    small("llama").config.save_pretrained(gptq)
    (gptq / "quantize_config.json").write_text('{"bits": 4, "group_size": 128}', encoding="utf-8-sig")
    (gptq / "model.safetensors").rename(gptq / "gptq_model-4bit-128g.safetensors")
    model = tuna.from_pretrained(gptq, bundle)
    assert [name for name, module in model.named_modules() if isinstance(module, tuna.Linear)] == [UP]


def test_wrong_arguments_and_damaged_files(gptq: Path, bundle: tuna.Bundle) -> None:
    with pytest.raises(FileNotFoundError, match=r"has no config\.json"):
        tuna.from_pretrained(gptq / "absent", bundle)
    with pytest.raises(ValueError, match=r"must pick one of .*: format=int4 group=128"):
        tuna.from_pretrained(gptq, bundle, format="nf4")
    with pytest.raises(tuna.NotInBundleError, match="act=bf16"):
        tuna.from_pretrained(gptq, bundle, dtype=torch.bfloat16)
    weights = gptq / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged"):
        tuna.from_pretrained(gptq, bundle)


def test_save_pretrained_is_refused_and_loses_nothing(gptq: Path, bundle: tuna.Bundle) -> None:
    swapped = small("llama")
    tuna.swap_linears(swapped.model.layers[0], bundle, "int4", group=128)
    before = {path: path.read_bytes() for path in (gptq / "config.json", gptq / "model.safetensors")}
    for model in tuna.from_pretrained(gptq, bundle), swapped:
        with pytest.raises(RuntimeError, match="save_pretrained cannot save tuna's packed weights"):
            model.save_pretrained(gptq / "saved")
        model.load_state_dict(model.state_dict())
    with pytest.raises(RuntimeError, match="save_pretrained cannot"):
        tuna.from_pretrained(gptq, bundle).save_pretrained(gptq)
    assert {path: path.read_bytes() for path in before} == before
