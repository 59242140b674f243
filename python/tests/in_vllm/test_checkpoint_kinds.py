"""Each kind of checkpoint through vLLM's own layers and loaders, against the weights that its tool says it holds."""

import dataclasses

import pytest

pytest.importorskip("vllm")

import torch
from agreement import assert_packs_what_shapes_lists, assert_same_logits
from kinds import KEPT, WITHOUT_KERNEL, weights_of, written
from listed import load
from on_rank import Request
from ranks import serve
from samples import SAMPLES, error

from tuna_torch.weights.slicing import take_columns

pytestmark = pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")

PARTS = {"qkv_proj": ["q_proj", "k_proj", "v_proj"], "gate_up_proj": ["gate_proj", "up_proj"]}
# Act-order cannot be split along k, and nor can a weight that is one block wide.
FOR_ONE_RANK = ("gptq act-order zeros", "gptq 8", "fp8", "compressed fp8 by block")


def assert_holds_its_share(request: Request, ranks: int, kind: str, tolerance: float) -> None:
    whole = weights_of(kind)
    served = serve(dataclasses.replace(request, fuses_gates=False), ranks)  # a gate would hide its product's weights
    for rank, result in enumerate(served):
        compared = set()
        for layer, weight in result.weights.items():
            parent, _, name = layer.rpartition(".")
            parts = [f"{parent}.{part}" for part in PARTS.get(name, [name])]
            if all(part in whole for part in parts):
                share = torch.cat([whole[part].chunk(len(served), 0 if name in PARTS else 1)[rank] for part in parts])
                assert error(weight, share) < tolerance, layer
                compared.update(parts)
        assert compared == whole.keys()


@pytest.mark.parametrize(
    ("kind", "ranks"), [(kind, ranks) for kind in KEPT for ranks in (1, 2) if ranks == 1 or kind not in FOR_ONE_RANK]
)
def test_a_checkpoint_keeps_its_values(kind: str, ranks: int) -> None:
    request = Request(written(kind))
    served = serve(request, ranks)
    assert_holds_its_share(request, ranks, kind, 4e-3)  # some tools round to bfloat16
    assert_packs_what_shapes_lists(served, request)
    assert_same_logits(served, load(request.folder))


def test_fp8_blocks_split_between_blocks() -> None:
    weight, values = SAMPLES["fp8_blocks"]()
    assert torch.equal(take_columns(weight, 128, 256).dequantize(), values[:, 128:])


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("kind", WITHOUT_KERNEL)
def test_a_format_with_no_kernel_is_quantised_again_if_asked(kind: str, ranks: int) -> None:
    request = Request(written(kind), environment={"TUNA_FORMAT": "int8"})
    served = serve(request, ranks)
    assert_packs_what_shapes_lists(served, request)
    assert_holds_its_share(request, ranks, kind, 1e-2)  # int8's own error is 0.7%
