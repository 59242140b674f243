"""Times each gemm of a `tuna bench --json` run through PyTorch, and prints both times with their ratio.

    python time_layers.py model.bundle bench.json

As in `tuna bench`, calls run back to back in a CUDA graph and rotate through copies of the weights
that total four times the L2 cache. The exit status is 1 if a layer is more than 3% slower here.
"""

import argparse
import copy
import json
import math
import statistics
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

import tuna_torch as tuna

SAMPLE_US = 2000
SAMPLES = 30
TOLERANCE = 1.03
DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "q8_1": torch.float32}


def time_us(bundle: tuna.Bundle, problem: dict[str, Any], estimate_us: float) -> float:
    m = problem["m"]
    n = problem["n"]
    k = problem["k"]
    act = problem.get("act", "fp16")
    options = {name: problem[name] for name in ("group", "zeros", "table") if name in problem}
    weight = tuna.pack(bundle, tuna.quantize(torch.randn(n, k, device="cuda") / 50, problem["format"], **options), act=act)
    cache = torch.cuda.get_device_properties("cuda").L2_cache_size
    copies = [copy.deepcopy(weight) for _ in range(max(2, math.ceil(4 * cache / sum(t.nbytes for t in weight.packed()))))]
    calls = len(copies) * math.ceil(SAMPLE_US / estimate_us / len(copies))
    x = torch.randn(m, k, device="cuda", dtype=DTYPES[act])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for i in range(calls):
            tuna.matmul(x, copies[i % len(copies)])
    events = [torch.cuda.Event(enable_timing=True) for _ in range(SAMPLES + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(1000 * start.elapsed_time(end) / calls for start, end in pairwise(events))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=tuna.Bundle)
    parser.add_argument("bench", type=Path)
    args = parser.parse_args()
    bench = json.loads(args.bench.read_bytes())
    if bench["gpu"] != torch.cuda.get_device_name():
        parser.error(f"{args.bench} was measured on {bench['gpu']}, and this is {torch.cuda.get_device_name()}")
    winners = [row for row in bench["results"] if row.get("time_us") and row.get("source", "winner") == "winner"]
    rows = [row for row in winners if row["kernel"] == "gemm" and not row["problem"].get("act_order")]
    if not rows:
        parser.error(f"{args.bench} has no timed gemm without act_order")
    print(f"{bench['gpu']}\n{'layer':<12}{'m':>6}{'bench µs':>12}{'PyTorch µs':>12}{'ratio':>8}")
    ratios = []
    for row in rows:
        here = time_us(args.bundle, row["problem"], row["time_us"])
        ratios.append(here / row["time_us"])
        print(f"{row['name']:<12}{row['problem']['m']:>6}{row['time_us']:>12.2f}{here:>12.2f}{ratios[-1]:>8.3f}")
    return int(max(ratios) > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
