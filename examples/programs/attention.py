"""vLLM's Triton attention, at a prefill of two prompts with Llama-8B's heads. Its kernel has no autotuner."""

import torch
from steps import DEVICE, ON_A_CARD, Step, main, noise
from vllm.v1.attention.ops.triton_unified_attention import unified_attention

PROMPTS = 2
PAGE = 16


def prefill(length: int, heads: int, kv_heads: int, width: int) -> Step:
    pages = PROMPTS * length // PAGE
    query = noise(PROMPTS * length, heads, width)
    keys = noise(pages, PAGE, kv_heads, width)
    values = noise(pages, PAGE, kv_heads, width)
    starts = torch.arange(PROMPTS + 1, dtype=torch.int32, device=DEVICE) * length
    lengths = torch.full((PROMPTS,), length, dtype=torch.int32, device=DEVICE)
    table = torch.randperm(pages, dtype=torch.int32, device=DEVICE).view(PROMPTS, -1)
    plain = {"causal": True, "window_size": (-1, -1), "softcap": 0, "q_descale": None, "k_descale": None, "v_descale": None}

    def step() -> list[torch.Tensor]:
        out = torch.empty_like(query)
        unified_attention(query, keys, values, out, starts, length, lengths, length, width**-0.5, block_table=table, **plain)
        return [out]

    return step


main({"prefill": prefill(2048, 32, 8, 128) if ON_A_CARD else prefill(16, 2, 1, 32)})
