"""compile_decoding, against decoding with transformers' default cache."""

from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("transformers")

import torch
from listed import load
from small_models import ARCHITECTURES, INT4, TOKENS, small, tokenizer
from transformers import AutoModelForCausalLM, CompileConfig, pipeline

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


def test_a_packed_models_step_is_compiled(tmp_path: Path) -> None:
    small("llama").save_pretrained(tmp_path)
    model = load(tmp_path, **INT4)
    usual = outcome(model, PROMPTS)
    graphs = []

    def backend(graph: Any, inputs: Any, **options: Any) -> Any:
        graphs.append(graph)
        return graph

    tuna.compile_decoding(model)
    settings = CompileConfig(backend=backend, fullgraph=True)
    settings._compile_all_devices = True  # transformers compiles only for a GPU by itself
    assert outcome(model, PROMPTS, compile_config=settings) == usual
    assert sum("multiply" in str(node.target) for node in graphs[0].graph.nodes) == 8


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
