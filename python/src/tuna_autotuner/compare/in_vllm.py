"""vLLM's offline engine, with its default kernels or with tuna's."""

import os
from typing import Any

from .contender import Setting

# In one process, all of a batch's requests arrive before its first step, so each step has the whole batch.
os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"

import torch
import vllm

from ..engines.vllm import register

_LEAST_CACHE_BYTES = 1 << 30


class Engine:
    def __init__(self, setting: Setting) -> None:
        register()  # these may be the binary's own copy of the packages, which have no entry point
        options = {"revision": setting.revision, **setting.options}
        if setting.with_tuna:
            options["quantization"] = "tuna"
        model = vllm.EngineArgs(setting.model, **options).create_model_config()
        self.longest: int = min(model.max_model_len, setting.tokens)
        bytes_per_token = 2 * 2 * model.get_total_num_hidden_layers() * model.get_total_num_kv_heads() * model.get_head_size()
        # By default an engine takes the whole card, and these two must share it.
        sharing = {
            "kv_cache_memory_bytes": max(bytes_per_token * setting.cached_tokens, _LEAST_CACHE_BYTES),
            "gpu_memory_utilization": 0.01,  # which is then only checked against the free memory
            "max_model_len": self.longest,
            "max_num_seqs": setting.batch,
            "enable_prefix_caching": False,
        }
        self._llm = vllm.LLM(setting.model, **{**sharing, **options})
        self.tokenizer = self._llm.get_tokenizer()
        self.weight_bytes: int = sum(self._llm.collective_rpc(lambda worker: int(worker.model_runner.model_memory_usage)))
        self.reserved_bytes: int = sum(self._llm.collective_rpc(lambda _: torch.cuda.memory_reserved()))

    def generate(self, prompts: list[list[int]], new_tokens: int) -> None:
        self._run(prompts, max_tokens=new_tokens)

    def rank(self, prompt: list[int], count: int) -> list[dict[int, float]]:
        (output,) = self._run([prompt], max_tokens=1, prompt_logprobs=count)
        return [{token: entry.logprob for token, entry in place.items()} for place in output.prompt_logprobs[1:]]

    def _run(self, prompts: list[list[int]], **sampling: Any) -> Any:
        greedy = vllm.SamplingParams(temperature=0, ignore_eos=True, detokenize=False, **sampling)
        return self._llm.generate([{"prompt_token_ids": prompt} for prompt in prompts], greedy, use_tqdm=False)
