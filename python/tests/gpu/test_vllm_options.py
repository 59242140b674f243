"""Servers with the options that people deploy, against vLLM without the plugin on the same values in 16 bits."""

import base64
import contextlib
import importlib.util
import io
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.importorskip("transformers")
if importlib.util.find_spec("vllm") is None:
    pytest.skip("needs vLLM, with this package installed beside it", allow_module_level=True)

import torch
import transformers
from additions import adapt_experts, eagle, mimo
from expert_checkpoints import write_nvfp4_mixtral
from PIL import Image
from safetensors.torch import load_file, save_file
from samples import error
from servers import NEW_TOKENS, Answer, ask, chat, complete, server, starting
from small_models import HYBRIDS, SIZES, WORDS, assert_logits_agree, small, tokenizer
from test_adapters import adapt
from unusual import FP8, GPTQ, fp8, gptq, write

PLUGIN = "--quantization tuna"
PROMPTS = [torch.randint(4, WORDS, (n,), generator=torch.Generator().manual_seed(n)).tolist() for n in (5, 40, 17, 9)]


@pytest.fixture(autouse=True)
def compiled_ops(gpu, quick_first_start) -> None:
    if not any(Path(importlib.util.find_spec("vllm").origin).parent.glob("_moe_C*.so")):
        pytest.skip("needs vLLM with its compiled ops")


@contextlib.contextmanager
def side_by_side(quantised: Path, plain: Path, options: str = "", own_options: str | None = None) -> Iterator[list[str]]:
    """The plugin's server has torch.compile and CUDA graphs."""
    for folder in quantised, plain:
        if not (folder / "tokenizer.json").exists():
            tokenizer().save_pretrained(folder)
    with starting(quantised, f"{PLUGIN} {options}") as ours, starting(plain, f"--enforce-eager {own_options or options}") as own:
        yield [ours(), own()]


def assert_answers_agree(got: list[Answer], want: list[Answer]) -> None:
    """A near tie may send the two down different paths. They are compared up to and including that step."""
    pairs = []
    for (our_tokens, our_logits), (own_tokens, own_logits) in zip(got, want, strict=True):
        steps = next((i + 1 for i in range(NEW_TOKENS) if our_tokens[i] != own_tokens[i]), NEW_TOKENS)
        pairs.append(torch.stack([our_logits[:steps], own_logits[:steps]]))
    logits = torch.cat(pairs, 1)
    ours, own = logits - logits.mean(-1, keepdim=True)
    print(f"{len(ours)} of {len(got) * NEW_TOKENS} steps compared; the logits differ by {error(ours, own):.1e}")
    assert 2 * len(ours) > len(got) * NEW_TOKENS
    assert_logits_agree(ours, own, 1e-2)


def assert_differ(some: list[Answer], others: list[Answer]) -> None:
    first, second = (answers[0][1][0] - answers[0][1][0].mean() for answers in (some, others))
    assert error(first, second) > 5e-2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("write_with_adapter", [adapt, adapt_experts])
def test_an_adapter(write_with_adapter, tmp_path, monkeypatch) -> None:
    # Inductor pads this small model's router of four experts if that times faster, and vLLM's LoRA refuses a padded output.
    monkeypatch.setenv("TORCHINDUCTOR_SHAPE_PADDING", "0")
    write_with_adapter(tmp_path)
    options = f"--enable-lora --lora-modules adapter={tmp_path / 'adapter'}"
    if write_with_adapter is adapt_experts:  # whose twin has the adapter merged into it
        own_options, own_model = "--moe-backend triton", {}
    else:
        own_options, own_model = options, {"model": "adapter"}
    with side_by_side(tmp_path / "quantised", tmp_path / "plain", options, own_options) as (ours, own):
        adapted = complete(ours, PROMPTS, model="adapter")
        assert_answers_agree(adapted, complete(own, PROMPTS, **own_model))
        assert_differ(adapted, complete(ours, PROMPTS))


def change(folders, changes) -> None:
    for folder in folders:
        tensors = load_file(folder / "model.safetensors")
        save_file({name: t.clone() for name, t in (tensors | changes(tensors)).items()}, folder / "model.safetensors")


@pytest.mark.parametrize("method", ["mtp", "eagle"])
def test_a_draft(method, tmp_path) -> None:
    """The last token all but decides the next, and the draft reads only that token, so that many of its guesses are right."""
    same, none = torch.eye(SIZES["hidden_size"]).half(), torch.zeros(SIZES["hidden_size"], SIZES["hidden_size"]).half()
    folders = mimo(tmp_path) if method == "mtp" else write(small("llama"), tmp_path, "_proj", fp8, FP8)
    change(folders, lambda tensors: {"model.embed_tokens.weight": 30 * tensors["model.embed_tokens.weight"]})
    options = [f"--speculative-config.method {method} --speculative-config.num_speculative_tokens 1"] * 2
    if method == "mtp":
        change(folders, lambda _: {"model.mtp_layers.0.input_proj.weight": torch.cat([none, same], 1)})
    else:
        heads = eagle(tmp_path / "head")
        embedding = load_file(folders[0] / "model.safetensors")["model.embed_tokens.weight"]
        change(heads, lambda _: {"fc.weight": torch.cat([same, none], 1), "embed_tokens.weight": embedding})
        options = [f"{options[0]} --speculative-config.model {head}" for head in heads]
        options[0] += " --speculative-config.quantization tuna"
    with side_by_side(*folders, *options) as addresses:
        assert_answers_agree(*(complete(address, PROMPTS) for address in addresses))
        metrics = [ask(f"{address}/metrics").decode() for address in addresses]
    ours, own = (float(re.search(r"spec_decode_num_accepted_tokens_total\{.*\} (\S+)", text)[1]) for text in metrics)
    print(f"{ours:.0f} guesses were right, and {own:.0f} without the plugin")
    assert own >= 3 and abs(ours - own) <= 2
    assert method == "mtp" or "in the draft: 4 tuned" in folders[0].with_suffix(".log").read_text()


def test_a_quantised_head_before_and_after_sleep(tmp_path) -> None:
    folders = write(small("llama"), tmp_path, "_proj|lm_head", gptq, {**GPTQ, "lm_head": True})
    with side_by_side(*folders, "--enable-sleep-mode --no-enable-prefix-caching") as (ours, own):
        want = complete(own, PROMPTS)
        assert_answers_agree(complete(ours, PROMPTS), want)
        for level in 1, 2:
            ask(f"{ours}/sleep?level={level}", {})
            ask(f"{ours}/wake_up", {})
            ask(f"{ours}/collective_rpc", {"method": "reload_weights"})
            assert_answers_agree(complete(ours, PROMPTS), want)
    assert "9 tuned for this card" in folders[0].with_suffix(".log").read_text()


def write_qwen_vl(root: Path) -> tuple[Path, Path]:
    """Its vision tower is quantised too."""
    marks = ("image_pad", "video_pad", "vision_start", "vision_end")
    vision = {"depth": 2, "hidden_size": 128, "intermediate_size": 256, "num_heads": 2, "fullatt_block_indexes": [1]}
    rope = {"rope_type": "default", "mrope_section": [4, 6, 6], "rope_theta": 1e4}
    text = {**SIZES, "num_hidden_layers": 2, "vocab_size": WORDS, "initializer_range": 0.08, "bos_token_id": 1, "eos_token_id": 2}
    config = transformers.Qwen2_5_VLConfig(
        vision_config={**vision, "out_hidden_size": SIZES["hidden_size"]},
        text_config={**text, "rope_parameters": rope},
        **{f"{mark.removesuffix('_pad')}_token_id": WORDS - 1 - i for i, mark in enumerate(marks)},
    )
    folders = write(transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.float16), root, "_proj", fp8, FP8)
    image = "<|vision_start|><|image_pad|><|vision_end|>"
    template = f"{{% for part in messages[0]['content'] %}}{{{{ part['text'] or '{image}' }}}} {{% endfor %}}"
    images = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 56 * 56, "longest_edge": 56 * 56})
    words = tokenizer(*(f"<|{mark}|>" for mark in marks))
    for folder in folders:
        transformers.Qwen2_5_VLProcessor(images, words, transformers.Qwen2VLVideoProcessor(), template).save_pretrained(folder)
    return folders


def picture(colour: str) -> list[dict]:
    file = io.BytesIO()
    Image.new("RGB", (56, 56), colour).save(file, "PNG")
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "w9 w70"}]


def test_a_vision_language_model(tmp_path) -> None:
    options = "--mm-encoder-attn-backend TORCH_SDPA --limit-mm-per-prompt.video 0 --chat-template-content-format openai"
    with side_by_side(*write_qwen_vl(tmp_path), options) as addresses:
        got, want = ([chat(address, picture(colour)) for colour in ("red", "green", "blue")] for address in addresses)
    assert_answers_agree(got, want)
    assert_differ(got[:1], got[1:2])


@pytest.mark.parametrize("model_type", HYBRIDS)
def test_a_hybrid(model_type, tmp_path) -> None:
    folders = write(small(model_type, **HYBRIDS[model_type]), tmp_path, "_proj|_linear", fp8, FP8)
    with side_by_side(*folders) as addresses:
        assert_answers_agree(*(complete(address, PROMPTS) for address in addresses))


def test_saved_shards_and_dummy_weights(tmp_path) -> None:
    model = tmp_path / "model"
    write_nvfp4_mixtral(model, tmp_path / "plain")
    tokenizer().save_pretrained(model)
    shards, dummy = (shutil.copytree(model, tmp_path / name, ignore=lambda *_: ["model.safetensors"]) for name in ("a", "b"))
    eager = f"{PLUGIN} --enforce-eager"
    with starting(dummy, f"{eager} --load-format dummy") as noisy:
        with server(model, eager) as address:
            want = complete(address, PROMPTS)
            ask(f"{address}/collective_rpc", {"method": "save_sharded_state", "kwargs": {"path": str(shards)}})
        with server(shards, f"{eager} --load-format sharded_state") as address:
            assert_answers_agree(complete(address, PROMPTS), want)
        assert all(logits.isfinite().all() for _, logits in complete(noisy(), PROMPTS))
