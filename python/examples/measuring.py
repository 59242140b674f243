"""What the scripts that time whole models share."""

import gc
import json
import multiprocessing
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

PROMPT_TOKENS = 128
NEW_TOKENS = 128
ROUNDS = 3

Figures = dict[str, float]
Measure = Callable[[], Figures]
"""Takes one sample of each of a setting's figures."""

_measure: list[Measure] = []  # of this process's setting


def ensure_weights(folder: Path) -> None:
    """Gives a folder that has only a config.json random bfloat16 weights, a file for each block."""
    if any(folder.glob("*.safetensors")):
        return
    with torch.device("meta"):
        outline = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(folder))
    # Drawing every weight would take minutes. They are all cut from one pool, each from a place of its own.
    pool = (torch.randn(2**22) / 50).bfloat16()
    files: dict[str, dict[str, torch.Size]] = {}
    for name, parameter in outline.named_parameters():
        block = next((part for part in name.split(".") if part.isdigit()), "rest")
        files.setdefault(f"model-{block}.safetensors", {})[name] = parameter.shape

    def draw(shape: torch.Size) -> torch.Tensor:
        if len(shape) == 1:  # a norm's
            return torch.ones(shape, dtype=torch.bfloat16)
        turned = pool.roll(int(torch.randint(len(pool), ())))[:-1]
        return turned.repeat(shape.numel() // len(turned) + 1)[: shape.numel()].view(shape)

    for file, shapes in files.items():
        save_file({name: draw(shape) for name, shape in shapes.items()}, folder / file, {"format": "pt"})
    index = {"metadata": {}, "weight_map": {name: file for file, shapes in files.items() for name in shapes}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def seconds(run: Callable[[], Any]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    run()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def decode_ms(generate: Callable[[int], Any]) -> float:
    """Returns the time of a step, given a function that generates some new tokens. The first token is the prefill's."""
    whole = seconds(lambda: generate(NEW_TOKENS))
    prefill = seconds(lambda: generate(1))
    return 1000 * (whole - prefill) / (NEW_TOKENS - 1)


def in_turns(settings: Mapping[str, Callable[[], Measure]]) -> dict[str, Figures]:
    """Returns each setting's medians. Each has a process, so they load and compile side by side, and then run one at a time."""
    context = multiprocessing.get_context("spawn")
    processes = {name: ProcessPoolExecutor(1, context) for name in settings}
    for started in [processes[name].submit(_prepare, prepare) for name, prepare in settings.items()]:
        started.result()
    rounds = [{name: process.submit(_sample).result() for name, process in processes.items()} for _ in range(ROUNDS)]
    for process in processes.values():
        process.submit(_finish).result()
        process.shutdown()
    return {name: {key: statistics.median(r[name][key] for r in rounds) for key in rounds[0][name]} for name in settings}


def _prepare(prepare: Callable[[], Measure]) -> None:
    _measure.append(prepare())
    _sample()  # which compiles


@torch.no_grad()
def _sample() -> Figures:
    return _measure[0]()


def _finish() -> None:
    _measure.clear()
    gc.collect()  # an engine stops its own processes when it is collected


def print_beside_bf16(bf16: Figures, tuna: Figures) -> None:
    print(f"{torch.cuda.get_device_name()}\n{'':<48}{'bf16':>10}{'tuna':>10}{'speed-up':>10}")
    for name, figure in tuna.items():
        print(f"{name:<48}{bf16[name]:>10.2f}{figure:>10.2f}{bf16[name] / figure:>10.2f}")
