"""The way from a checkpoint to a running model. Only this needs transformers, so it imports the rest late."""

import dataclasses
import json
import logging
import os
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from tuna_autotuner import first_start, hub
from tuna_bundle import Bundle

from ..checkpoint.settings import ADAPTER_CONFIG, BESIDE_THE_CONFIG, read_json
from ..runtime.kernel import card_of, locate
from .keywords import Keywords
from .options import Options, variable


def from_pretrained(
    model: str | os.PathLike[str],
    bundle: Bundle | str | os.PathLike[str] | None = None,
    *,
    tune_time: str | float | None = None,
    format: str | None = None,
    group: int | None = None,
    zeros: bool | None = None,
    act_quant: str | None = None,
    act_quant_from: int | None = None,
    head: str | None = None,
    device: torch.device | str | None = None,
    strict: bool = False,
    **keywords: Any,
) -> Any:
    """Returns a transformers model on the GPU, with its linear layers and experts run by tuna's kernels.

    `model` is a folder, a name on the Hugging Face Hub, or a GGUF file.
    With no `bundle`, the first call tunes for `tune_time`, such as
    "30s" or 0, and later ones use the cache. Other keywords, such as `dtype` and `revision`, are those of transformers.

    A quantised checkpoint keeps its values. A 16-bit one is quantised to int8, or to the bundle's format.
    `format`, `group` and `zeros` pick another, for every layer that is not stored in it.
    `act_quant` is "none", "fp8" or "int8", and rounds the activations of batches of `act_quant_from` tokens or more.
    By default it is what the checkpoint declares. `head` is "int8" or "fp8", and rounds a 16-bit output head.
    With `strict`, an untuned shape is an error.

    With device="cpu", PyTorch multiplies the same values. That needs no GPU and no bundle, and is for checking quality.
    """
    from .assembly import Assembly

    options = Options.or_variables(format, group, act_quant, head, zeros=zeros, act_quant_from=act_quant_from)
    given = Keywords.sort(keywords)
    place = given.device(device)
    in_pytorch = place.type == "cpu"
    if not in_pytorch:
        place = locate(place)
    bundle = bundle or variable("TUNA_BUNDLE")
    if bundle is not None and not isinstance(bundle, Bundle):
        bundle = Bundle(os.path.expanduser(bundle))  # noqa: PTH111 (a bundle keeps its path as it was given)
    source, adapter = _fetch(model, given)
    chooser = bundle
    if bundle is None and not in_pytorch:
        budget = variable("TUNA_TUNE_TIME") if tune_time is None else str(tune_time)
        bundle = _cached_bundle(source, adapter, options, given, place, budget)
    return Assembly(
        source.path, options, given, place, bundle, chooser, strict=strict, in_pytorch=in_pytorch, adapter=adapter
    ).model()


def problems(
    model: str | os.PathLike[str],
    *,
    format: str | None = None,
    group: int | None = None,
    zeros: bool | None = None,
    act_quant: str | None = None,
    act_quant_from: int | None = None,
    head: str | None = None,
    **keywords: Any,
) -> list[dict[str, Any]]:
    """Returns what `from_pretrained` will ask of a bundle with these options, as the rows of `tuna shapes --json`.

    It needs no GPU and no bundle. A checkpoint that will not load raises what `from_pretrained` would.
    """
    from .assembly import list_layers

    options = Options.or_variables(format, group, act_quant, head, zeros=zeros, act_quant_from=act_quant_from)
    given = Keywords.sort(keywords)
    source, adapter = _fetch(model, given)
    listing = list_layers(source.path, options, given, adapter=adapter)
    return json.loads(first_start.shapes(source.path, "transformers", listing, "--json"))["results"] if listing["layers"] else []


def _fetch(model: str | os.PathLike[str], given: Keywords) -> tuple[hub.Source, Path | None]:
    """Returns the model, and its adapter's folder. An adapter with no model beside it names one."""
    beside = [*BESIDE_THE_CONFIG, "generation_config.json"]
    source = hub.Source(model, beside, ("config.json", ADAPTER_CONFIG), **given.for_the_hub)
    adapter = source.path if (source.path / ADAPTER_CONFIG).is_file() else None
    if adapter and not source.fetch_if_there("adapter_model.safetensors"):
        raise FileNotFoundError(f"{os.fspath(model)} has an adapter's config, and no adapter_model.safetensors")
    if adapter and not (adapter / "config.json").is_file():
        described = read_json(adapter / ADAPTER_CONFIG)
        if not described.get("base_model_name_or_path"):
            raise ValueError(f"{adapter / ADAPTER_CONFIG} has no base_model_name_or_path")
        of_base = {**given.for_the_hub, "revision": described.get("revision"), "subfolder": None}
        source = hub.Source(described["base_model_name_or_path"], beside, **of_base)
    source.fetch_weights()
    return source, adapter


def _cached_bundle(
    source: hub.Source, adapter: Path | None, options: Options, given: Keywords, device: torch.device, budget: str | None
) -> Bundle | None:
    from .assembly import list_layers

    identity = [source.version(), bool(adapter), dataclasses.asdict(options), given.describe(), metadata.version("transformers")]
    log = logging.getLogger("tuna").warning  # Python shows nothing less by default, and the user is kept waiting
    start = first_start.FirstStart("transformers", source.path, identity, card_of(device), device.index or 0, budget, log)
    return start.bundle(lambda: list_layers(source.path, options, given, adapter=adapter))
