"""The way from a checkpoint to a running model. Only this needs transformers, so it imports the rest late."""

import os
from pathlib import Path
from typing import Any

import torch

from tuna_bundle import Bundle

from .kernel import locate
from .packer import LARGE_BATCH


def from_pretrained(
    folder: str | os.PathLike[str],
    bundle: Bundle | str | os.PathLike[str],
    *,
    format: str | None = None,
    group: int | None = None,
    zeros: bool | None = None,
    dtype: torch.dtype | None = None,
    act_quant: str | None = None,
    act_quant_from: int = LARGE_BATCH,
    device: torch.device | str = "cuda",
    strict: bool = False,
) -> Any:
    """Returns a folder's transformers model on the GPU, with its linear layers and experts run by the bundle's kernels.

    A quantised checkpoint keeps its values. A 16-bit one is quantised to the bundle's format, a layer at a time.
    `format`, `group` and `zeros` pick one of the bundle's formats, for every layer that is stored in another.
    `dtype` is float16 if the config says so, and otherwise bfloat16. With `strict`, an untuned shape is an error.
    `act_quant` is "fp8" or "int8", and rounds the activations of batches of `act_quant_from` tokens or more.
    """
    from .loading import load

    if not isinstance(bundle, Bundle):
        bundle = Bundle(bundle)
    options = {"format": format and format.lower(), "group": group, "zeros": zeros}
    asked = {name: value for name, value in options.items() if value is not None}
    rounding = {"act_quant": act_quant and act_quant.lower(), "act_quant_from": act_quant_from}
    return load(Path(folder).expanduser(), bundle, locate(device), dtype, strict, asked, **rounding)
