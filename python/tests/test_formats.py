import json
from collections.abc import Callable
from typing import Any

import pytest

pytest.importorskip("torch")

import torch
from samples import BNB_FP4, SAMPLES, error, words
from support import ROOT

import tuna_torch as tuna

# Each bound is a little above the format's error on normal values.
OPTIONS: list[tuple[str, dict[str, Any], float]] = [
    ("fp4", {}, 0.13),
    ("fp4", {"group": 64}, 0.12),
    ("nf4", {"group": 128}, 0.1),
    ("table4", {"table": BNB_FP4, "group": 32}, 0.13),
    ("mxfp4", {}, 0.13),
    ("NVFP4", {"group": 16}, 0.1),
    ("int4", {}, 0.13),
    ("int4", {"group": 128, "zeros": True}, 0.105),
    ("int8", {}, 0.008),
    ("int8", {"group": 32, "zeros": True}, 0.006),
    ("fp8", {}, 0.03),
    ("fp8", {"group": 128}, 0.03),
    ("q4_0", {}, 0.095),
    ("q8_0", {}, 0.006),
]


@pytest.fixture(autouse=True)
def seed() -> None:
    torch.manual_seed(0)


@pytest.mark.parametrize("name", SAMPLES)
def test_loaders_keep_every_value(name: str) -> None:
    loaded, values = SAMPLES[name]()
    torch.testing.assert_close(loaded.dequantize(), values, rtol=1e-6, atol=0)
    assert torch.equal(tuna.stack([loaded, loaded]).dequantize()[1], loaded.dequantize())


@pytest.mark.parametrize(("format", "options", "bound"), OPTIONS)
def test_quantize(format: str, options: dict[str, Any], bound: float) -> None:
    weight = torch.randn(2, 13, 160) * torch.tensor([0.02, 3]).view(2, 1, 1)
    weight[:, 0] = 0
    values = tuna.quantize(weight, format, **options).dequantize()
    assert max(error(values[i], weight[i]) for i in range(2)) < bound
    assert not values[:, 0].any()
    transposed = weight[0].T.contiguous().T
    assert torch.equal(tuna.quantize(transposed, format, **options).dequantize(), values[0])
    assert not tuna.quantize(torch.zeros(1, 32), format, **options).dequantize().any()


@pytest.mark.parametrize("format", ["q4_0", "q8_0", "mxfp4"])
def test_against_the_ggml_library(format: str) -> None:
    vectors = json.loads((ROOT / "internal/gputest/testdata/ggml/vectors.json").read_text())
    n, real = vectors["n"], vectors["formats"][format]
    blocks, decoded = torch.tensor(list(bytes.fromhex(real["blocks"])), dtype=torch.uint8), torch.tensor(real["decoded"])
    assert torch.equal(tuna.from_ggml(blocks.view(n, -1), format).dequantize().flatten(), decoded)
    assert torch.equal(tuna.quantize(torch.tensor(vectors["input"]).view(n, -1), format).dequantize().flatten(), decoded)


def test_ggml_takes_a_readers_array() -> None:
    numpy = pytest.importorskip("numpy")
    block = numpy.float16(0.5).tobytes() + numpy.arange(-16, 16, dtype=numpy.int8).tobytes()
    read_only = numpy.frombuffer(block, numpy.uint8).reshape(1, 34)
    assert tuna.from_ggml(read_only, "q8_0").dequantize().tolist() == [[code / 2 for code in range(-16, 16)]]


@pytest.mark.parametrize("name", ["weight_scale_2", "weight_global_scale"])
@pytest.mark.parametrize("scale", [0.0, -1.0, float("nan"), float("inf")])
def test_nvfp4_refuses_a_global_scale_that_ruins_every_weight(name: str, scale: float) -> None:
    with pytest.raises(ValueError, match=f"{name} is {scale}"):
        tuna.from_nvfp4(torch.ones(8, 16).byte(), torch.ones(8, 2).byte(), **{name: torch.tensor(scale)})


def plain_gptq(**changes: Any) -> tuna.Quantized:
    zeros = words(torch.full((2, 8), 7), range(8))
    tensors: dict[str, Any] = {"qweight": torch.zeros(32, 8, dtype=torch.int32), "qzeros": zeros, "scales": torch.ones(2, 8)}
    return tuna.from_gptq(**tensors | changes)


def test_gptq_follows_the_config_over_the_data() -> None:
    assert plain_gptq().attributes == {"format": "int4", "group": 128}
    assert plain_gptq(sym=False, desc_act=True).attributes == {"format": "int4", "group": 128, "zeros": True, "act_order": True}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tuna.quantize(torch.ones(8, 48), "fp4"), "multiple of 32"),
        (lambda: tuna.quantize(torch.ones(8, 32), "fp5"), "unknown format"),
        (lambda: tuna.quantize(torch.ones(8, 32), "fp8", group=64), "have their own"),
        (lambda: tuna.quantize(torch.ones(8, 32), "table4"), "table of 16"),
        (lambda: tuna.quantize(torch.ones(8, 32) / 0, "nf4"), "infinities"),
        (lambda: tuna.quantize(torch.ones(8, 32) * 1e7, "int4"), "too large"),
        (lambda: tuna.quantize(torch.ones(8, 32).byte(), "fp4"), "already quantised"),
        (lambda: tuna.stack([tuna.quantize(torch.ones(8, 32), f) for f in ("fp4", "nf4")]), "same attributes"),
        (lambda: plain_gptq(group_size=64), "2 rows of scales"),
        (lambda: plain_gptq(sym=True, v2=True), "not every zero point"),
        (lambda: plain_gptq(g_idx=torch.zeros(256)), "each group 128 columns"),
        (lambda: plain_gptq(qzeros=torch.zeros(2, 2, dtype=torch.int32)), r"qzeros has shape \[2, 2\]"),
        (lambda: plain_gptq(qweight=torch.zeros(32, 8)), "must be torch.int32"),
        (lambda: tuna.from_ggml(torch.ones(8, 34).byte(), "q4_0"), "blocks of 18"),
        (lambda: tuna.from_ggml(torch.ones(8, 144).byte(), "q4_k"), "not one of"),
        (lambda: tuna.from_nvfp4(torch.ones(8, 16).byte(), torch.ones(8, 2).byte()), "either weight_scale_2"),
    ],
)
def test_refusals(call: Callable[[], object], message: str) -> None:
    with pytest.raises((TypeError, ValueError), match=message):
        call()
