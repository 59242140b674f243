"""A checkpoint's scales load exactly or not at all, and rounding to 4 bits searches for its own."""

import json

import pytest

pytest.importorskip("torch")

import torch

import tuna_torch as tuna
from tuna_torch.checkpoint.eight_bits import read_fp8, read_int8
from tuna_torch.weights import rounding
from tuna_torch.weights.codecs import groups
from tuna_torch.weights.codecs.floats import E2M1
from tuna_torch.weights.codecs.tables import NF4

FP8_ONES = torch.ones(384, 256).to(torch.float8_e4m3fn)


def test_fp8_blocks_are_as_the_config_says():
    scales = torch.arange(1.0, 9).view(4, 2)
    values = read_fp8(FP8_ONES, scales, [96, 128]).dequantize()
    assert torch.equal(values, scales.repeat_interleave(96, 0).repeat_interleave(128, 1))


@pytest.mark.parametrize(("shape", "block"), [((192, 1), None), ((1, 2), [128, 128]), ((4, 2), [128, 128]), ((3, 1), [128, 128])])
def test_fp8_scales_must_cover_the_weight(shape, block):
    with pytest.raises(ValueError, match="its scales have shape"):
        read_fp8(FP8_ONES, torch.ones(shape), block)


def test_int8_scales_must_cover_the_weight():
    codes = torch.ones(64, 256, dtype=torch.int8)
    with pytest.raises(ValueError, match="scales for 32 of its 64 rows"):
        read_int8(codes, None, torch.ones(32, 1), None)
    with pytest.raises(ValueError, match="group_size is 64"):
        read_int8(codes, None, torch.ones(64, 2), None, group_size=64)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_scales_must_be_finite(bad):
    state = torch.tensor(list(json.dumps({"shape": [2, 64], "blocksize": 64}).encode()), dtype=torch.uint8)
    with pytest.raises(ValueError, match="absmax has infinities or NaNs"):
        tuna.from_bitsandbytes(torch.zeros(64, dtype=torch.uint8), torch.tensor([1, bad]), torch.tensor(NF4), state)
    block = torch.cat([torch.tensor([bad]).half().view(torch.uint8), torch.zeros(16, dtype=torch.uint8)])
    with pytest.raises(ValueError, match="infinities or NaNs"):
        tuna.from_ggml(block[None], "q4_0")


def test_scales_too_small_for_float16_are_refused():
    def load(scales):
        return tuna.from_gptq(torch.ones(16, 8, dtype=torch.int32), torch.full((1, 1), 0x77777777, dtype=torch.int32), scales)

    usual = torch.linspace(0.001, 0.01, 8).bfloat16()[None]
    assert torch.equal(load(usual).tensors["scales"].float(), usual.float())
    with pytest.raises(ValueError, match="too small for float16"):
        load(usual / 4000)
    usual[0, 0] = 1e-9  # as for a row that training has left at zero
    assert load(usual).tensors["scales"][0, 0] == 0


@pytest.mark.parametrize(
    ("format", "options"), [("int4", {}), ("int4", {"zeros": True}), ("fp4", {}), ("nf4", {}), ("nvfp4", {"group": 16})]
)
def test_the_search_beats_the_widest_scale_and_chunks_change_nothing(format, options, monkeypatch):
    weight = torch.randn(100, 512, generator=torch.Generator().manual_seed(0))

    def rounded():
        return tuna.quantize(weight, format, **{"group": 128, **options}).dequantize()

    searched = rounded()
    monkeypatch.setattr(rounding, "_CPU_CHUNK", 1)
    assert torch.equal(rounded(), searched)
    monkeypatch.setattr(groups, "CLIPPINGS", (1.0,))
    assert (searched - weight).norm() < 0.995 * (rounded() - weight).norm()


@pytest.mark.parametrize("table", [NF4, E2M1])
def test_a_cpu_finds_the_levels_that_a_gpus_binary_search_does(table):
    levels = torch.tensor(table).sort().values
    ties = (levels[1:] + levels[:-1]) / 2
    values = torch.cat([ties, levels, torch.linspace(-7, 7, 1001)])
    assert torch.equal(groups.rounding_to(table)(values), levels[torch.bucketize(values, ties)])
