"""The way from a checkpoint to a running model. Only this needs transformers, so it imports the rest late."""

import json
import os
from pathlib import Path
from typing import Any

import torch

from tuna_autotuner import command
from tuna_bundle import Bundle

from ..checkpoint.settings import LARGE_BATCH
from ..runtime.kernel import locate


def from_pretrained(
    folder: str | os.PathLike[str],
    bundle: Bundle | str | os.PathLike[str] | None = None,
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

    With device="cpu", PyTorch multiplies the same values. That needs no GPU and no bundle, and is for checking quality.
    """
    from .assembly import Assembly

    in_pytorch = torch.device(device).type == "cpu"
    if bundle is None and not in_pytorch:
        raise ValueError('from_pretrained needs a bundle, tuned from `tuna shapes FOLDER --for transformers`, or device="cpu"')
    if bundle is not None and not isinstance(bundle, Bundle):
        bundle = Bundle(bundle)
    assembly = Assembly(
        Path(folder).expanduser(),
        bundle,
        torch.device("cpu") if in_pytorch else locate(device),
        {"format": format, "group": group, "zeros": zeros},
        dtype,
        strict=strict,
        in_pytorch=in_pytorch,
        act_quant=act_quant and act_quant.lower(),
        act_quant_from=act_quant_from,
    )
    return assembly.model()


def problems(
    folder: str | os.PathLike[str],
    *,
    format: str | None = None,
    group: int | None = None,
    zeros: bool | None = None,
    dtype: torch.dtype | None = None,
    act_quant: str | None = None,
    act_quant_from: int = LARGE_BATCH,
) -> list[dict[str, Any]]:
    """Returns what `from_pretrained` will ask of a bundle with these options, as the rows of `tuna shapes --json`.

    It needs no GPU and no bundle. A checkpoint that will not load raises what `from_pretrained` would.
    """
    from .assembly import list_layers

    path = Path(folder).expanduser().absolute()
    listing = list_layers(path, {"format": format, "group": group, "zeros": zeros}, dtype)
    # The command names the layers, gives them their batch sizes, and holds them to the kernels' rules.
    arguments = ["shapes", str(path), "--for", "transformers", "--json", "--listed", f"--act-quant={act_quant or ''}"]
    return json.loads(command.run(arguments, json.dumps({**listing, "act_quant_from": act_quant_from})))["results"]
