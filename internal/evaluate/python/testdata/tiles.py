"""Adds a product into c, in Triton. The default config needs more shared memory than any card has. There is no reference."""

import tile_parts
import torch
import triton
import triton.language as tl

EDGE = tl.constexpr(64)


@triton.jit
def accumulate(a, b, c, K: tl.constexpr, BLOCK_K: tl.constexpr, BROKEN: tl.constexpr, num_stages: tl.constexpr):
    edge = tl.arange(0, EDGE)
    sums = tl.zeros((EDGE, EDGE), tl.float32)
    for start in tl.range(0, K * 16, BLOCK_K, num_stages=num_stages):
        inner = tile_parts.span(start, BLOCK_K, BROKEN)
        sums += tl.dot(tl.load(a + edge[:, None] * K * 16 + inner[None, :]), tl.load(b + inner[:, None] * EDGE + edge[None, :]))
    tl.atomic_add(c + edge[:, None] * EDGE + edge[None, :], sums)


@triton.jit
def poke(tensor, offset):
    tl.store(tensor + offset, 1.0)


def setup(problem, device):
    length = problem["k"] * 16
    return {
        "a": torch.randn(64, length, dtype=torch.float16, device=device),
        "b": torch.randn(length, 64, dtype=torch.float16, device=device),
        "c": torch.randn(64, 64, device=device),
    }


def call(inputs, config):
    a, b, c = inputs["a"], inputs["b"], inputs["c"]
    does = config["does"]
    if c.device.type == "cpu":
        torch.cuda._sleep(2000 * 5_120_000 // config["BLOCK_K"])
    for _ in range(2 if does == "adds_twice" else 1):
        accumulate[(1,)](a, b, c, a.shape[1] // 16, config["BLOCK_K"], does == "fails_to_compile", config["num_stages"])
    scratch = torch.empty(100, device=c.device)
    target, offset = {"writes_past_input": (c, 64 * 64), "writes_past_output": (scratch, 100), "faults": (c, 1 << 44)}.get(
        does, (scratch, 0)
    )
    poke[(1,)](target, offset)
    return c
