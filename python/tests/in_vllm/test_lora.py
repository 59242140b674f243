"""vLLM's own LoRA layers over tuna's, against PEFT on transformers' model with the same values."""

import pytest

pytest.importorskip("vllm")
peft = pytest.importorskip("peft")

import torch
from agreement import assert_same_logits
from expert_checkpoints import write_int4_mixtral
from on_rank import Request
from ranks import serve
from safetensors.torch import load_file, save_file
from test_adapters import adapt
from transformers import AutoModelForCausalLM

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(("kind", "ranks"), [("one group wide", 1), ("head", 2)])
def test_an_adapter_applies(kind, ranks, tmp_path) -> None:
    quantised, reference = adapt(tmp_path, kind=kind)
    served = serve(Request(quantised, {"enable_lora": True}, adapter=tmp_path / "adapter"), ranks)
    assert_same_logits(served, reference)
    assert len(served[0].packed) >= 8
    without = serve(Request(quantised), ranks)[0].logits.float()
    assert (served[0].logits - without).norm() > 0.1 * without.norm()


def adapt_experts(root):
    """Writes an adapter for each expert's three matrices, and adds its products to the 16-bit checkpoint."""
    write_int4_mixtral(root / "quantised", root / "plain")
    merged = load_file(root / "plain/model.safetensors")
    adapter = {}
    for name in [name for name in merged if "experts" in name]:
        n, k = merged[name].shape
        factors = {"A": torch.randn(8, k) / k**0.5, "B": torch.randn(n, 8) / 4}
        adapter |= {f"base_model.model.{name.removesuffix('weight')}lora_{key}.weight": f.half() for key, f in factors.items()}
        merged[name] += (factors["B"] @ factors["A"]).half()
    save_file(merged, root / "plain/model.safetensors")
    peft.LoraConfig(r=8, lora_alpha=8, target_modules=["w1", "w2", "w3"]).save_pretrained(root / "adapter")
    save_file(adapter, root / "adapter/adapter_model.safetensors")


@pytest.mark.parametrize(("ranks", "expert_parallel"), [(1, False), (2, False), (2, True)])
def test_an_adapter_of_experts_applies(ranks, expert_parallel, tmp_path) -> None:
    adapt_experts(tmp_path)
    options = {"enable_lora": True, "enable_expert_parallel": expert_parallel}
    served = serve(Request(tmp_path / "quantised", options, adapter=tmp_path / "adapter"), ranks)
    assert_same_logits(served, AutoModelForCausalLM.from_pretrained(tmp_path / "plain"))
    without = serve(Request(tmp_path / "quantised", options), ranks)[0].logits.float()
    assert (served[0].logits - without).norm() > 0.1 * without.norm()
