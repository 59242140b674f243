from typing import Any

import pytest

pytest.importorskip("torch")

import torch
from samples import SAMPLES, K, N, error
from tuning import Tuner

import tuna_torch as tuna


@pytest.mark.parametrize("name", SAMPLES)
def test_loader(tuner: Tuner, name: str) -> None:
    loaded, values = SAMPLES[name]()
    weight = tuna.pack(tuner.bundle({"m": 16, "n": N, "k": K, **loaded.attributes}), loaded)
    for m in 16, 1, 100:
        x = torch.randn(m, K).half()
        assert error(tuna.matmul(x.to("cuda"), weight).cpu(), x.float() @ values.T) < 1e-3, m


# The float32 case also pays for quantising x, which the expected values leave out.
@pytest.mark.parametrize(
    ("problem", "dtype", "bound"),
    [({"format": "int8", "act": "bf16"}, torch.bfloat16, 8e-3), ({"format": "q4_0", "act": "q8_1"}, torch.float32, 1e-2)],
)
def test_other_activations(tuner: Tuner, problem: dict[str, Any], dtype: torch.dtype, bound: float) -> None:
    model = torch.nn.Sequential(torch.nn.Linear(K, N)).to("cuda", dtype)
    weight, bias = (p.detach() for p in model.parameters())
    tuna.swap_linears(model, tuner.bundle({"m": 16, "n": N, "k": K, **problem}), problem["format"], strict=True)
    x = torch.randn(2, 5, K, device="cuda", dtype=dtype)
    assert error(model(x), x.float() @ tuna.quantize(weight, problem["format"]).dequantize().T + bias) < bound


def test_moe_sum_with_padding(tuner: Tuner) -> None:
    quantized = tuna.quantize(torch.randn(4, N, K, device="cuda"), "mxfp4")
    weight = tuna.pack(
        tuner.bundle({"kernel": "moe", "m": 8, "n": N, "k": K, "experts": 4, "top_k": 2, "format": "mxfp4"}), quantized
    )
    x, gates = torch.randn(9, K, device="cuda").half(), torch.rand(9, 3, device="cuda")
    ids = torch.randint(-1, 4, (9, 3), device="cuda", dtype=torch.int32)
    want = torch.einsum("mk,msnk,ms->mn", x.float(), quantized.dequantize()[ids], gates * (ids >= 0))
    assert error(tuna.moe(x, weight, ids, gates), want) < 1e-3
    assert tuna.moe(x[:0], weight, ids[:0], gates[:0]).shape == (0, N)
