"""vLLM's own LoRA layers over tuna's, against PEFT on transformers' model with the same values."""

import pytest

pytest.importorskip("vllm")
pytest.importorskip("peft")

from additions import adapt_experts
from agreement import assert_same_logits
from on_rank import Request
from ranks import serve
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


@pytest.mark.parametrize(("ranks", "expert_parallel"), [(1, False), (2, False), (2, True)])
def test_an_adapter_of_experts_applies(ranks, expert_parallel, tmp_path) -> None:
    adapt_experts(tmp_path)
    options = {"enable_lora": True, "enable_expert_parallel": expert_parallel}
    served = serve(Request(tmp_path / "quantised", options, adapter=tmp_path / "adapter"), ranks)
    assert_same_logits(served, AutoModelForCausalLM.from_pretrained(tmp_path / "plain"))
    without = serve(Request(tmp_path / "quantised", options), ranks)[0].logits.float()
    assert (served[0].logits - without).norm() > 0.1 * without.norm()
