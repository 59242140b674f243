"""Times decoding in vLLM's engine, with --quantization tuna and in bfloat16.

    python time_vllm.py MODEL model.bundle --options '{"attention_backend": "TRITON_ATTN"}'

MODEL is the folder of a 16-bit checkpoint. If it has only a config.json, it is given random weights.
The bundle is tuned from `tuna shapes MODEL --for vllm`. The card must hold the model in both forms.
"""

import argparse
import functools
import json
import os
from pathlib import Path
from typing import Any

import torch
from measuring import NEW_TOKENS, PROMPT_TOKENS, Measure, decode_ms, ensure_weights, in_turns, print_beside_bf16

BATCHES = (1, 16)


def engine(folder: Path, quantization: str | None, options: dict[str, Any]) -> Measure:
    from vllm import LLM, SamplingParams

    settings = {
        "dtype": "bfloat16",
        "skip_tokenizer_init": True,
        "enable_prefix_caching": False,
        "max_model_len": PROMPT_TOKENS + NEW_TOKENS,
        "max_num_seqs": max(BATCHES),
        # Two engines share the card.
        "gpu_memory_utilization": 0.3,
        "kv_cache_memory_bytes": 2**31,
    }
    llm = LLM(str(folder), quantization=quantization, **{**settings, **options})

    def step_ms(batch: int) -> float:
        prompts = [{"prompt_token_ids": ids} for ids in torch.randint(1, 1000, (batch, PROMPT_TOKENS)).tolist()]
        greedy = functools.partial(SamplingParams, temperature=0, ignore_eos=True, detokenize=False)
        return decode_ms(lambda tokens: llm.generate(prompts, greedy(max_tokens=tokens), use_tqdm=False))

    return lambda: {f"decode, batch {batch}, ms": step_ms(batch) for batch in BATCHES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--options", type=json.loads, default={}, help="more arguments of vllm.LLM, as JSON")
    args = parser.parse_args()
    ensure_weights(args.model)
    os.environ["TUNA_BUNDLE"] = str(args.bundle)
    sides = {"bf16": None, "tuna": "tuna"}
    print_beside_bf16(
        **in_turns({side: functools.partial(engine, args.model, name, args.options) for side, name in sides.items()})
    )


if __name__ == "__main__":
    main()
