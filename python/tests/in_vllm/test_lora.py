"""vLLM's own LoRA layers over tuna's, against PEFT on transformers' model with the same values."""

import pytest

pytest.importorskip("vllm")
pytest.importorskip("peft")

from agreement import assert_same_logits
from on_rank import Request
from ranks import serve
from test_adapters import adapt
from unusual import UNUSUAL

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(("kind", "ranks"), [("one group wide", 1), ("head", 2)])
def test_an_adapter_applies(kind, ranks, tmp_path) -> None:
    quantised, reference = adapt(tmp_path, kind=kind)
    served = serve(Request(quantised, {"enable_lora": True}, adapter=tmp_path / "adapter"), ranks)
    assert_same_logits(served, reference)
    assert len(served[0].packed) >= 8
    without = serve(Request(quantised), ranks)[0].logits.float()
    assert (served[0].logits - without).norm() > 0.1 * without.norm()


def test_a_model_with_experts_is_refused(tmp_path) -> None:
    quantised, _ = UNUSUAL["router"].write(tmp_path)
    with pytest.raises(ValueError, match="LoRA for a model with experts: merge"):
        serve(Request(quantised, {"enable_lora": True}))
