"""Checkpoint tensors built one number at a time from each format's definition, with the values that they stand for."""

import json
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

import tuna_torch as tuna
from tuna_torch.checkpoint.eight_bits import read_fp8, read_int8
from tuna_torch.weights.codecs.tables import NF4

N, K = 72, 384
E2M1 = torch.tensor([sign * size for sign in (1, -1) for size in (0, 0.5, 1, 1.5, 2, 3, 4, 6)])
BNB_FP4 = [sign * size / 12 for sign in (1, -1) for size in (0, 0.0625, 8, 12, 4, 6, 2, 3)]

Sample = tuple[tuna.Quantized, Tensor]


def words(codes: Tensor, order: Sequence[int]) -> Tensor:
    """Packs the last dimension: field i of a word, from the lowest, is its element order[i]."""
    width = len(order)
    packed = [
        [sum(row[at + j] << 4 * i for i, j in enumerate(order)) for at in range(0, len(row), width)] for row in codes.tolist()
    ]
    return torch.tensor(packed).to(torch.int32 if width == 8 else torch.uint8)


def scales(*shape: int) -> Tensor:
    return (torch.rand(shape) / 50 + 0.005).half()


def gptq(sym: bool, shuffled: bool, group: int = 128, v2: bool = False) -> Sample:
    codes, scale = torch.randint(16, (N, K)), scales(K // group, N)
    zeros = torch.full(scale.shape, 8) if sym else torch.randint(16, scale.shape)
    g_idx = (torch.randperm(K) if shuffled else torch.arange(K)) // group
    qzeros = (words(zeros, range(8)).long() - (0 if v2 else 0x11111111)).int()
    loaded = tuna.from_gptq(words(codes, range(8)).T, qzeros, scale, g_idx.int(), v2=v2)
    return loaded, (codes - zeros[g_idx].T) * scale[g_idx].T.float()


def awq() -> Sample:
    codes, zeros, scale, order = torch.randint(16, (K, N)), torch.randint(16, (6, N)), scales(6, N), [0, 2, 4, 6, 1, 3, 5, 7]
    group = torch.arange(K) // 64
    return tuna.from_awq(words(codes, order), words(zeros, order), scale), ((codes - zeros[group]) * scale[group].float()).T


def bitsandbytes(table: Sequence[float], nested: bool, block: int = 64) -> Sample:
    codes, index, levels = torch.randint(16, (1, N * K)), torch.arange(N * K // block), torch.tensor(table)
    state: dict[str, object] = {"shape": [N, K], "blocksize": block}
    stored = absmax = scales(len(index)).float()
    extra = []
    if nested:
        state |= {"nested_blocksize": 256, "nested_offset": 0.05}
        stored, extra = torch.randint(256, index.shape, dtype=torch.uint8), [scales(2).float(), torch.linspace(-1, 1, 256)]
        absmax = extra[1][stored.long()] * extra[0][index // 256] + 0.05
    text = torch.tensor(list(json.dumps(state).encode()), dtype=torch.uint8)
    loaded = tuna.from_bitsandbytes(words(codes, [1, 0]).T, stored, levels, text, *extra)
    return loaded, (levels[codes[0]] * absmax[torch.arange(N * K) // block]).view(N, K)


def mxfp4() -> Sample:
    codes, exponents = torch.randint(16, (N, K)), torch.randint(116, 124, (N, K // 32))
    loaded = tuna.from_mxfp4(words(codes, [0, 1]).view(N, -1, 16), exponents.byte())
    return loaded, E2M1[codes] * 2.0 ** (exponents[:, torch.arange(K) // 32] - 127)


def nvfp4(key: str, stored: float) -> Sample:
    codes, scale = torch.randint(16, (N, K)), (torch.rand(N, K // 16) * 448).to(torch.float8_e4m3fn)
    loaded = tuna.from_nvfp4(words(codes, [0, 1]), scale, **{key: torch.tensor(stored)})
    return loaded, E2M1[codes] * scale.float()[:, torch.arange(K) // 16] / 10000


def ggml(format: str) -> Sample:
    blocks = N * K // 32
    codes, scale = torch.randint(16, (blocks, 32)), scales(blocks, 1) * (torch.randint(2, (blocks, 1)) * 2 - 1)
    head, data = scale.view(torch.uint8), (codes[:, :16] + 16 * codes[:, 16:]).byte()
    values = (codes - 8) * scale.float()
    if format == "Q8_0":
        codes = torch.randint(-127, 128, (blocks, 32))
        data, values = (codes % 256).byte(), codes * scale.float()
    elif format == "MXFP4":
        head = torch.randint(116, 124, (blocks, 1), dtype=torch.uint8)
        values = E2M1[codes] * 2.0 ** (head.int() - 127)
    return tuna.from_ggml(torch.cat([head, data], 1).view(N, -1), format), values.view(N, K)


def fp8_blocks() -> Sample:
    codes, scale = (100 * torch.randn(N, K)).clamp(-448, 448).to(torch.float8_e4m3fn), scales(1, K // 128) / 100
    loaded = read_fp8(codes, scale, [128, 128])
    assert isinstance(loaded, tuna.Quantized)
    return loaded, codes.float() * scale.float()[0, torch.arange(K) // 128]


def int8_act_order() -> Sample:
    codes, zeros, scale = torch.randint(-128, 128, (N, K)), torch.randint(-128, 128, (N, 6)), scales(N, 6) / 10
    g_idx = torch.randperm(K) // 64
    loaded = read_int8(codes, zeros, scale, g_idx)
    assert isinstance(loaded, tuna.Quantized)
    return loaded, (codes - zeros[:, g_idx]) * scale[:, g_idx].float()


SAMPLES: dict[str, Callable[[], Sample]] = {
    "gptq": partial(gptq, sym=True, shuffled=False),
    "gptq_act_order": partial(gptq, sym=False, shuffled=True),
    "gptq_v2_per_row": partial(gptq, sym=False, shuffled=False, group=K, v2=True),
    "awq": awq,
    "fp8_blocks": fp8_blocks,
    "int8_act_order": int8_act_order,
    "nf4": partial(bitsandbytes, NF4, nested=False),
    "nf4_nested": partial(bitsandbytes, NF4, nested=True),
    "bnb_fp4_long_blocks": partial(bitsandbytes, BNB_FP4, nested=False, block=256),
    "mxfp4": mxfp4,
    "nvfp4_modelopt": partial(nvfp4, "weight_scale_2", 1e-4),
    "nvfp4_compressed": partial(nvfp4, "weight_global_scale", 1e4),
    "q4_0": partial(ggml, "Q4_0"),
    "q8_0": partial(ggml, "Q8_0"),
    "ggml_mxfp4": partial(ggml, "MXFP4"),
}


def error(got: Tensor, want: Tensor) -> float:
    assert got.shape == want.shape
    return float((got.double() - want.double()).norm() / want.double().norm())
