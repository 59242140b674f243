"""Times how long a layer takes to repack or round on the GPU, and how much memory that takes."""

import functools
import time
from collections.abc import Callable
from typing import Any

import torch

import tuna_torch as tuna
from tuna_torch.checkpoint.reader import Reader

N, K, GROUP = 8192, 28672, 128  # Llama-70B's down projection


def words(*shape: int) -> torch.Tensor:
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32, device="cuda")


def report(name: str, layer: torch.Tensor, load: Callable[[], Any]) -> None:
    load()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    others = torch.cuda.memory_allocated() - layer.nbytes
    start = time.perf_counter()
    load()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    memory = (torch.cuda.max_memory_allocated() - others) / layer.nbytes
    print(f"{name}: {seconds / layer.nbytes * 1e9:.3f} s a GB, in {memory:.1f} times the layer's memory")


def main() -> None:
    scales = torch.full((K // GROUP, N), 0.01, dtype=torch.float16, device="cuda")
    awq, awq_zeros = words(K, N // 8), words(K // GROUP, N // 8)
    report("AWQ", awq, lambda: tuna.from_awq(awq, awq_zeros, scales))
    gptq = {"qweight": words(K // 4, N), "qzeros": words(K // GROUP, N // 4), "scales": scales}
    reader = Reader({"quant_method": "gptq"})
    report("8-bit GPTQ", gptq["qweight"], lambda: reader.read(gptq, N, K, scales.device))
    dense = torch.randn(N, K, dtype=torch.bfloat16, device="cuda")
    for format in "fp4", "int4":
        report(f"rounding to {format}", dense, functools.partial(tuna.quantize, dense, format, group=GROUP))


if __name__ == "__main__":
    main()
