"""Times one whole MoE block in a CUDA graph, router included, on tuna's kernels and in bfloat16.

    python time_experts.py MODEL model.bundle

MODEL is a folder with a config.json. Its first block must have experts, and gets random weights.
The bundle is tuned from `tuna shapes MODEL --for transformers`.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

import torch
from measuring import print_beside_bf16, seconds
from transformers import AutoConfig, AutoModelForCausalLM

import tuna_torch as tuna

BATCHES = (16, 2048)
CALLS = 40  # in a graph. Each has tokens of its own, and so other experts than the last left in L2.
REPLAYS = 9


@torch.no_grad()
def block_us(model: Any, m: int) -> float:
    block = model.model.layers[0].mlp
    torch.manual_seed(m)
    inputs = torch.randn(CALLS, 1, m, model.config.hidden_size, dtype=torch.bfloat16, device="cuda").unbind()
    block(inputs[0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for x in inputs:
            block(x)
    return 1e6 * statistics.median(seconds(graph.replay) for _ in range(REPLAYS)) / CALLS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("bundle", type=Path)
    args = parser.parse_args()
    config = AutoConfig.from_pretrained(args.model, num_hidden_layers=1, vocab_size=1000, bos_token_id=0, eos_token_id=0)
    with torch.device("cuda"):
        dense = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16, experts_implementation="grouped_mm")
    with tempfile.TemporaryDirectory() as folder:
        dense.save_pretrained(folder)
        packed = tuna.from_pretrained(folder, args.bundle)
    print_beside_bf16(*({f"MoE block, m = {m}, µs": block_us(model, m) for m in BATCHES} for model in (dense, packed)))


if __name__ == "__main__":
    main()
