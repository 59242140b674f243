"""transformers' generate(), on the model as it loads it or as tuna does."""

import torch
import transformers

import tuna_torch

from .contender import Setting


class Engine:
    def __init__(self, setting: Setting) -> None:
        load = tuna_torch.from_pretrained if setting.with_tuna else transformers.AutoModelForCausalLM.from_pretrained
        self._model = load(setting.model, **{"revision": setting.revision, "device_map": "cuda", **setting.options})
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(setting.model, revision=setting.revision)
        self.longest: int = min(
            getattr(self._model.config.get_text_config(), "max_position_embeddings", setting.tokens), setting.tokens
        )
        self.weight_bytes: int = self._model.get_memory_footprint()
        self.reserved_bytes: int = torch.cuda.memory_reserved()

    def generate(self, prompts: list[list[int]], new_tokens: int) -> None:
        tokens = torch.tensor(prompts, device=self._model.device)
        limits = {"min_new_tokens": new_tokens, "max_new_tokens": new_tokens}
        output = self._model.generate(tokens, attention_mask=torch.ones_like(tokens), do_sample=False, pad_token_id=0, **limits)
        output.cpu()  # which waits for the card

    @torch.no_grad()
    def rank(self, prompt: list[int], count: int) -> list[dict[int, float]]:
        tokens = torch.tensor(prompt, device=self._model.device)
        log_probabilities = self._model(tokens[None]).logits[0, :-1].float().log_softmax(-1)
        wanted = torch.cat([log_probabilities.topk(count).indices, tokens[1:, None]], -1)
        values = log_probabilities.gather(-1, wanted)
        return [dict(zip(*place, strict=True)) for place in zip(wanted.tolist(), values.tolist(), strict=True)]
