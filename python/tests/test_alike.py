"""Experts that are read together get the values that each would get alone."""

import pytest

pytest.importorskip("torch")

import torch

from tuna_torch.checkpoint.alike import read_alike
from tuna_torch.checkpoint.reader import Reader

N, K, CPU = 256, 384, torch.device("cpu")


def words(*shape):
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32)


def fp8():
    return torch.randn(N, K).to(torch.float8_e4m3fn)


def gptq(g_idx=None):
    g_idx = torch.arange(K) if g_idx is None else g_idx
    return {
        "qweight": words(K // 8, N),
        "qzeros": words(3, N // 8),
        "scales": torch.rand(3, N).half(),
        "g_idx": g_idx.int() // 128,
    }


def compressed():
    packed = {"weight_packed": words(N, K // 8), "weight_shape": torch.tensor([N, K])}
    return {**packed, "weight_scale": torch.rand(N, 3).half(), "weight_zero_point": words(N // 8, 3)}


# Each kind has its method, a way to draw one expert, and how many reads serve five experts.
KINDS = {
    "gptq": ("gptq", gptq, 1),
    "act-order": ("gptq", lambda: gptq(torch.randperm(K)), 5),
    "awq": ("awq", lambda: {"qweight": words(K, N // 8), "qzeros": words(3, N // 8), "scales": torch.rand(3, N).half()}, 1),
    "compressed": ("compressed-tensors", compressed, 1),
    "fp8 in blocks": ("fp8", lambda: {"weight": fp8(), "weight_scale_inv": torch.rand(2, 3), "input_scale": torch.rand(1)}, 1),
    "fp8 by row": ("fp8", lambda: {"weight": fp8(), "weight_scale": torch.rand(N, 1)}, 1),
    "fp8 by tensor": ("fp8", lambda: {"weight": fp8(), "weight_scale": torch.rand(1, 1)}, 5),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_values_in_fewer_reads(kind, monkeypatch) -> None:
    torch.manual_seed(0)
    method, draw, reads = KINDS[kind]
    reader = Reader({"quant_method": method})
    modules = [draw() for _ in range(5)]
    alone = [reader.read(module, N, K, CPU) for module in modules]
    outlines = list(read_alike(reader, modules, N, K, torch.device("meta")))
    calls = []
    monkeypatch.setattr(reader, "read", lambda *arguments: calls.append(1) or Reader.read(reader, *arguments))
    for got, outline, want in zip(read_alike(reader, modules, N, K, CPU), outlines, alone, strict=True):
        assert (got.n, got.k, got.attributes) == (outline.n, outline.k, outline.attributes) == (N, K, want.attributes)
        assert torch.equal(got.dequantize(), want.dequantize())
    assert len(calls) == reads


def test_one_bad_expert_is_still_refused() -> None:
    modules = [gptq() for _ in range(3)]
    modules[2]["scales"][1, 1] = torch.inf
    with pytest.raises(ValueError, match="scales must be"):
        list(read_alike(Reader({"quant_method": "gptq"}), modules, N, K, CPU))
