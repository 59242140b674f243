"""compile_decoding, against transformers' own loop. On a CPU, transformers does not compile the step."""

from typing import Any

import pytest

pytest.importorskip("transformers")

import torch
from small_models import ARCHITECTURES, TOKENS, small, tokenizer
from transformers import AutoModelForCausalLM, DynamicCache, pipeline

import tuna_torch as tuna

PROMPTS = TOKENS[:3].clamp(min=3)


class Streamer:
    def __init__(self, events: list[Any]) -> None:
        self.events = events

    def put(self, tokens: torch.Tensor) -> None:
        self.events.append(tokens.tolist())

    def end(self) -> None:
        self.events.append("end")


def pair(model_type: str = "llama", **settings: Any) -> tuple[Any, Any]:
    usual, ahead = (small(model_type, torch.float32, **ARCHITECTURES[model_type], **settings) for _ in range(2))
    usual.generation_config.cache_implementation = "static"
    tuna.compile_decoding(ahead)
    return usual, ahead


def outcome(model: Any, prompts: torch.Tensor, **options: Any) -> list[Any]:
    """Returns what is streamed, what is returned, and where the random numbers have got to."""
    torch.manual_seed(0)
    events: list[Any] = []
    text = model.generate(prompts, attention_mask=prompts != 0, streamer=Streamer(events), **{"max_new_tokens": 8, **options})
    return [*events, text.tolist(), torch.rand(1).item()]


@pytest.mark.parametrize("model_type", ["llama", "gpt2", "gemma3_text", "gpt_oss", "qwen3_moe", "deepseek_v3"])
def test_each_architecture_gives_the_usual_text(model_type: str) -> None:
    usual, ahead = pair(model_type, sliding_window=4)
    padded = PROMPTS.clone()
    padded[0, 0] = 0
    assert outcome(ahead, padded) == outcome(usual, padded)


@pytest.mark.parametrize(
    "options",
    [
        {"max_new_tokens": 1},
        {"do_sample": True, "top_p": 0.9, "temperature": 0.7},
        {"do_sample": True, "num_return_sequences": 2},
        {"repetition_penalty": 2.0, "no_repeat_ngram_size": 2},
        {"eos_token_id": None},
        {"eos_token_id": list(range(0, 256, 3)), "do_sample": True, "max_new_tokens": 40},
        {"prefill_chunk_size": 2},
    ],
    ids=lambda options: "+".join(options),
)
def test_options_mean_what_they_usually_do(options: dict[str, Any]) -> None:
    usual, ahead = pair()
    assert outcome(ahead, PROMPTS, **options) == outcome(usual, PROMPTS, **options)


def test_a_step_starts_before_the_last_token_is_read_unless_the_cache_is_full() -> None:
    _, ahead = pair()
    events: list[Any] = []
    ahead.register_forward_hook(lambda *_: events.append("step"))
    first, second = ahead.generate(PROMPTS[:1], max_new_tokens=2, streamer=Streamer(events))[0, -2:].tolist()
    assert events == [PROMPTS[:1].tolist(), "step", "step", [first], [second], "end"]


def test_a_cache_that_the_caller_sees_has_no_extra_step() -> None:
    _, ahead = pair()
    options = {"max_new_tokens": 5, "eos_token_id": list(range(256))}
    returned = ahead.generate(PROMPTS, return_dict_in_generate=True, **options).past_key_values
    given = DynamicCache()
    ahead.generate(PROMPTS, past_key_values=given, cache_implementation=None, **options)
    assert returned.get_seq_length() == given.get_seq_length() == PROMPTS.shape[1]


def test_beams_pipelines_and_saving_still_work(tmp_path: Any) -> None:
    usual, ahead = pair()
    tuna.compile_decoding(ahead)  # a second time
    beams = {"num_beams": 2, "max_new_tokens": 4}
    assert torch.equal(ahead.generate(PROMPTS, **beams), usual.generate(PROMPTS, **beams))
    greedy = {"tokenizer": tokenizer(), "do_sample": False, "max_new_tokens": 4}
    assert pipeline("text-generation", ahead, **greedy)("w5 w6") == pipeline("text-generation", usual, **greedy)("w5 w6")
    ahead.save_pretrained(tmp_path)
    assert AutoModelForCausalLM.from_pretrained(tmp_path).config.architectures == ["LlamaForCausalLM"]


def test_a_model_that_cannot_generate_is_refused() -> None:
    with pytest.raises(TypeError, match="can generate, not a LlamaModel"):
        tuna.compile_decoding(small("llama").model)
