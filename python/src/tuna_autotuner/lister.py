"""Answers `tuna shapes`, which asks for a model's layers."""

import importlib.util
from pathlib import Path
from typing import Any

from .hub import Source
from .worker.faults import Fault, refusing

Message = dict[str, Any]

_NEEDS = {
    "hub": ("huggingface_hub",),
    "config": ("torch", "transformers"),
    "transformers": ("torch", "transformers"),
    "vllm": ("torch", "vllm"),
}


def answer(request: Message) -> Message:
    """The fault "unable" says nothing against the checkpoint, and "input" means that it will not load."""
    for package in _NEEDS[request["by"]]:
        if importlib.util.find_spec(package) is None:
            raise Fault("unable", f"it has no {package}")
    with refusing(Exception):  # a model's constructor may raise anything
        return {"result": _list(request)}


def _list(request: Message) -> Message:
    if request["by"] == "hub":
        source = Source(request["name"], request["beside"], revision=request["revision"] or None)
        return {"folder": str(source.folder), "has_all_weights": source.has_all_weights()}
    if request["by"] == "config":
        from tuna_torch.models.outline_weights import describe

        return describe(request["config"])
    folder = Path(request["folder"])
    asked = {name: request["attributes"].get(name) for name in ("format", "group")}
    dtype = {"fp16": "float16", "bf16": "bfloat16"}.get(request["attributes"].get("act", ""))
    if request["by"] == "vllm":
        from .engines.vllm.cardless import CardlessPlatform

        CardlessPlatform.activate()
        from .engines.vllm.listing import list_ranks

        return list_ranks(folder, asked, request["head"], dtype, request["ranks"], request["expert_parallel"])
    from tuna_torch.models.assembly import list_layers
    from tuna_torch.models.keywords import Keywords
    from tuna_torch.models.options import Options

    return list_layers(
        folder, Options(**asked, head=request["head"] or None), Keywords.sort({"dtype": dtype}), request["unfused"]
    )
