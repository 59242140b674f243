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


@pytest.mark.parametrize("block_rows", [1, 128])
def test_fp8_in_blocks_runs_on_either_kind_of_bundle(tuner: Tuner, block_rows: int) -> None:
    n = 200
    codes = (100 * torch.randn(n, K)).clamp(-448, 448).to(torch.float8_e4m3fn)
    scales = (0.5 + torch.rand(-(-n // 128), -(-K // 128))).repeat_interleave(128, 0)[:n] / 2000
    loaded = tuna.Quantized(n, K, {"format": "fp8", "group": 128}, {"weight": codes, "scales": scales})
    problem = {"m": 16, "n": n, "k": K, **loaded.attributes, "block_rows": block_rows}
    weight = tuna.pack(
        tuner.bundle(problem, {**problem, "m": 256, "act_quant": "fp8"}), loaded, act_quant="fp8", act_quant_from=17
    )
    assert weight.problem.get("block_rows", 1) == block_rows
    for m, bound in (16, 1e-3), (256, 4e-2):
        x = torch.randn(m, K).half()
        assert error(tuna.matmul(x.to("cuda"), weight).cpu(), x.float() @ loaded.dequantize().T) < bound, m


def test_folded_scales_leave_small_batches_exact(tuner: Tuner) -> None:
    loaded = tuna.quantize(torch.randn(N, K), "int4", group=32)
    problem = {"m": 16, "n": N, "k": K, **loaded.attributes}
    folding: dict[str, Any] = {"act_quant": "fp8", "fold_scales": True}
    weight = tuna.pack(tuner.bundle(problem, {**problem, "m": 256, **folding}), loaded, act_quant_from=17, **folding)
    for m, bound in (16, 1e-3), (256, 5e-2):
        x = torch.randn(m, K).half()
        assert error(tuna.matmul(x.to("cuda"), weight).cpu(), x.float() @ loaded.dequantize().T) < bound, m
