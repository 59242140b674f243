"""Times a whole model in transformers, on tuna's kernels and in bfloat16, under the same settings.

    python time_model.py MODEL model.bundle --act-quant fp8

MODEL is the folder of a 16-bit checkpoint. If it has only a config.json, it is given random weights.
The bundle is tuned from `tuna shapes MODEL --for transformers`.
The card must hold the model twice in bfloat16 and three times quantised.
"""

import argparse
import functools
import timeit
from pathlib import Path
from typing import Any

import torch
from measuring import PROMPT_TOKENS, Figures, Measure, decode_ms, ensure_weights, in_turns, print_beside_bf16, seconds
from transformers import AutoModelForCausalLM

import tuna_torch as tuna

BATCHES = (1, 16)
PREFILL_TOKENS = 2048
EAGER = {"cache_implementation": "dynamic"}  # undoes compile_decoding for one call


def load(folder: Path, bundle: Path | None, act_quant: str | None = None) -> Any:
    if bundle is None:
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16, device_map="cuda")
    else:
        model = tuna.from_pretrained(folder, bundle, dtype=torch.bfloat16, act_quant=act_quant, strict=True)
    model.generation_config.update(do_sample=False, eos_token_id=None, pad_token_id=0)
    tuna.compile_decoding(model)
    return model


def prompts(batch: int, tokens: int) -> torch.Tensor:
    return torch.randint(1, 1000, (batch, tokens), device="cuda")


def step_ms(model: Any, batch: int, **options: Any) -> float:
    prompt = prompts(batch, PROMPT_TOKENS)
    return decode_ms(lambda tokens: model.generate(prompt, max_new_tokens=tokens, **options))


def prefill_ms(model: Any) -> float:
    prompt = prompts(1, PREFILL_TOKENS)
    return 1000 * seconds(lambda: model.generate(prompt, max_new_tokens=1, **EAGER))


def call_us(model: Any) -> float:
    """Returns what a call of one layer costs the host. The card keeps up, and the queue of launches does not fill."""
    layer = model.model.layers[0].self_attn.o_proj
    x = torch.zeros(1, 1, layer.in_features, dtype=torch.bfloat16, device="cuda")
    torch.cuda.synchronize()
    return 1e6 * timeit.timeit(lambda: layer(x), number=200) / 200


def setting(folder: Path, bundle: Path | None, batch: int, act_quant: str | None) -> Measure:
    """Each batch size compiles in a process of its own. The first also takes the eager figures."""
    model = load(folder, bundle)
    is_first = batch == BATCHES[0]
    rounding = load(folder, bundle, act_quant) if is_first and bundle and act_quant else model

    def measure() -> Figures:
        figures = {}
        if is_first:
            figures["one call of a layer on the host, µs"] = call_us(model)
            figures[f"eager decode, batch {batch}, ms"] = step_ms(model, batch, **EAGER)
            figures[f"prefill of {PREFILL_TOKENS} tokens, ms"] = prefill_ms(model)
        if is_first and act_quant:
            figures[f"the same, with {act_quant} activations in tuna, ms"] = prefill_ms(rounding)
        figures[f"compiled decode, batch {batch}, ms"] = step_ms(model, batch)
        return figures

    return measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--act-quant", choices=["fp8", "int8"], help="also time prefill with 8-bit activations")
    args = parser.parse_args()
    ensure_weights(args.model)
    settings = {}
    for side, bundle in ("bf16", None), ("tuna", args.bundle):
        for batch in BATCHES:
            settings[f"{side} {batch}"] = functools.partial(setting, args.model, bundle, batch, args.act_quant)
    sides: dict[str, Figures] = {"bf16": {}, "tuna": {}}
    for name, figures in in_turns(settings).items():
        sides[name.split()[0]] |= figures
    print_beside_bf16(**sides)


if __name__ == "__main__":
    main()
