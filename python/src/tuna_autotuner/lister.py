"""Answers `tuna shapes`, which asks for a model's layers."""

import importlib.util
from pathlib import Path
from typing import Any

from .worker.faults import Fault

Message = dict[str, Any]

_NEEDS = {"config": ("torch", "transformers"), "transformers": ("torch", "transformers"), "vllm": ("torch", "vllm")}


def answer(request: Message) -> Message:
    """The fault "unable" says nothing against the checkpoint, and "input" means that it will not load."""
    for package in _NEEDS[request["by"]]:
        if importlib.util.find_spec(package) is None:
            raise Fault("unable", f"it has no {package}")
    try:
        return {"result": _list(request)}
    except ImportError as error:  # a release that is too old, or half installed
        raise Fault("unable", str(error)) from None
    except Exception as error:  # a model's constructor may raise anything
        cause = str(error) if isinstance(error, ValueError | OSError) else f"{type(error).__name__}: {error}"
        raise Fault("input", " ".join(cause.split())) from None


def _list(request: Message) -> Message:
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

        return list_ranks(folder, asked, dtype, request["ranks"], request["expert_parallel"])
    import torch

    from tuna_torch.models.assembly import list_layers

    return list_layers(folder, asked, dtype and getattr(torch, dtype), request["unfused"])
