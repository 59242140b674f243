"""Starts `vllm serve` on the card, and asks it for tokens."""

import contextlib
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

import torch
from small_models import WORDS
from support import HERE

NEW_TOKENS = 12
START_SECONDS = 300
GREEDY = {"max_tokens": NEW_TOKENS, "temperature": 0, "ignore_eos": True, "return_tokens_as_token_ids": True}

Answer = tuple[list[int], torch.Tensor]
"""The tokens, and each step's log-probabilities, which are its logits less a constant."""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def starting(model: Path, options: str, **variables: str) -> Iterator[Any]:
    """Gives a function that waits for the server and returns its address. The log lies beside the model."""
    port = free_port()
    options += f""" --host 127.0.0.1 --port {port} --attention-backend TRITON_ATTN --max-logprobs {WORDS}
        --max-model-len 128 --max-num-seqs 4 --max-num-batched-tokens 128
        --gpu-memory-utilization 0.02 --kv-cache-memory-bytes {2**26}"""
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", str(model), *options.split()]
    paths = [str(HERE / "gpu/engine"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = {
        **os.environ,
        **{"PYTHONPATH": os.pathsep.join(paths), "VLLM_CACHE_ROOT": str(model.with_suffix(".cache"))},
        **{"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1", "VLLM_USE_FLASHINFER_SAMPLER": "0"},
        **{"VLLM_SERVER_DEV_MODE": "1", **variables},  # which has the routes for sleeping and saving
    }
    log = model.with_suffix(".log")
    with log.open("w") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:

        def address() -> str:
            deadline = time.monotonic() + START_SECONDS
            while "startup complete" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-6000:]
                time.sleep(0.2)
            return f"http://127.0.0.1:{port}"

        try:
            yield address
        finally:
            process.terminate()


@contextlib.contextmanager
def server(model: Path, options: str) -> Iterator[str]:
    with starting(model, options) as address:
        yield address()


def ask(url: str, body: Any = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=START_SECONDS) as response:
        return response.read()


def complete(address: str, prompts: list[list[int]], **more: Any) -> list[Answer]:
    reply = json.loads(ask(f"{address}/v1/completions", {"prompt": prompts, "logprobs": WORDS, **GREEDY, **more}))
    assert all(choice["text"] for choice in reply["choices"])
    return [_answer(choice["logprobs"]["tokens"], choice["logprobs"]["top_logprobs"]) for choice in reply["choices"]]


def chat(address: str, content: list[Any]) -> Answer:
    body = {"messages": [{"role": "user", "content": content}], "logprobs": True, "top_logprobs": WORDS, **GREEDY}
    steps = json.loads(ask(f"{address}/v1/chat/completions", body))["choices"][0]["logprobs"]["content"]
    words = [{word["token"]: word["logprob"] for word in step["top_logprobs"]} for step in steps]
    return _answer([step["token"] for step in steps], words)


def _answer(tokens: list[str], steps: list[dict[str, float]]) -> Answer:
    logits = torch.tensor([[step[f"token_id:{word}"] for word in range(WORDS)] for step in steps])
    return [int(token.removeprefix("token_id:")) for token in tokens], logits
