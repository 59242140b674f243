"""`vllm serve --quantization tuna` on the card, as the docs have it, against from_pretrained."""

import contextlib
import importlib.util
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("transformers")
if importlib.util.find_spec("vllm") is None:
    pytest.skip("needs vLLM, with this package installed beside it", allow_module_level=True)

import torch
from expert_checkpoints import write_gpt_oss
from samples import error
from small_models import ARCHITECTURES, WORDS, assert_logits_agree, small, tokenizer
from support import HERE

import tuna_torch as tuna

NEW_TOKENS = 12
START_SECONDS = 300


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def server(folder: Path) -> Iterator[str]:
    """Gives the address of a server with CUDA graphs and torch.compile, which needs none of vLLM's compiled ops."""
    port = free_port()
    options = f"""--quantization tuna --host 127.0.0.1 --port {port} --attention-backend TRITON_ATTN --max-logprobs {WORDS}
        --max-model-len 128 --max-num-seqs 4 --max-num-batched-tokens 128
        --gpu-memory-utilization 0.05 --kv-cache-memory-bytes {2**26}"""
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", "model", *options.split()]
    paths = [str(HERE / "gpu/engine"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = {
        **os.environ,
        **{"PYTHONPATH": os.pathsep.join(paths), "VLLM_CACHE_ROOT": str(folder / "cache")},
        **{"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1", "VLLM_USE_FLASHINFER_SAMPLER": "0"},
    }
    log = folder / "server.log"
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while "startup complete" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-6000:]
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def complete(address: str, prompts: list[list[int]]) -> list[Any]:
    body = {"prompt": prompts, "max_tokens": NEW_TOKENS, "temperature": 0, "logprobs": WORDS, "ignore_eos": True}
    request = urllib.request.Request(
        f"{address}/v1/completions",
        json.dumps({**body, "return_tokens_as_token_ids": True}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=START_SECONDS) as response:
        return json.load(response)["choices"]


@pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")
@pytest.mark.parametrize(("model_type", "layers"), [("qwen2", 8), ("qwen3_moe", 6), ("gpt_oss", 2)])
def test_a_server_gives_the_logits_of_from_pretrained(model_type, layers, quick_first_start, tmp_path, monkeypatch) -> None:
    if model_type == "gpt_oss":  # in MXFP4
        write_gpt_oss(tmp_path / "model")
    else:
        small(model_type, **ARCHITECTURES[model_type]).save_pretrained(tmp_path / "model")
        monkeypatch.setenv("TUNA_FORMAT", "int4")
        monkeypatch.setenv("TUNA_GROUP", "32")
    tokenizer().save_pretrained(tmp_path / "model")
    prompts = [torch.randint(4, WORDS, (length,)).tolist() for length in (5, 40, 17)]
    with server(tmp_path) as address:
        choices = complete(address, prompts)
    assert f"tuna's layers: {layers} tuned for this card, 0 near" in (tmp_path / "server.log").read_text()

    model = tuna.from_pretrained(tmp_path / "model")
    got, want = [], []
    for prompt, choice in zip(prompts, choices, strict=True):
        assert choice["text"]
        generated = [int(token.removeprefix("token_id:")) for token in choice["logprobs"]["tokens"]]
        got += [[step[f"token_id:{word}"] for word in range(WORDS)] for step in choice["logprobs"]["top_logprobs"]]
        with torch.no_grad():
            want.append(model(torch.tensor([prompt + generated[:-1]], device="cuda")).logits[0, -NEW_TOKENS:].float().cpu())
    # Log-probabilities are logits less a constant.
    centred = [logits - logits.mean(-1, keepdim=True) for logits in (torch.tensor(got), torch.cat(want))]
    print(f"{model_type}: the logits differ by {error(centred[0], centred[1]):.1e}")
    assert_logits_agree(centred[0], centred[1], 3e-2 if model.dtype == torch.bfloat16 else 1e-2)
