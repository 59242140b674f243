"""Builds a transformers model around packed weights."""

import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from tuna_bundle import Bundle

from .folder import Folder, quantization_settings
from .layers import SixteenBitWarning
from .methods import Reader
from .ops import refuse_to_save
from .packer import Packer
from .replacing import Replacements
from .sources import Source
from .targets import IN_BLOCK, pick_format

# tuna keeps the key-value cache in 16 bits.
_OF_THE_CACHE = re.compile(r"\.([qkv]|prob)_(scale|zero_point)$")


def load(
    path: Path, bundle: Bundle, device: torch.device, dtype: Any, strict: bool, asked: Mapping[str, Any], **rounding: Any
) -> Any:
    """`asked` picks a format, and `rounding` has the `Packer`'s options for activations."""
    folder = Folder(path)
    settings = quantization_settings(path)
    reader = Reader(settings)
    target = pick_format(bundle, asked, "format=, group= and zeros=") if asked or not settings else None
    config = _config(path)
    dtype = dtype or (torch.float16 if (config.get_text_config().dtype or config.dtype) == torch.float16 else torch.bfloat16)
    if dtype not in (torch.float16, torch.bfloat16):
        raise TypeError(f"dtype is {dtype!r}, and must be torch.float16 or torch.bfloat16")
    with torch.device("meta"):
        outline = _model_class(config)(config)

    packer = Packer(bundle, device, dtype, **rounding)
    replacements = Replacements(outline, Source(outline, folder, reader, target, device), packer, strict)
    if not replacements.parameters:
        raise ValueError(f"{path} has no layer that tuna can run")
    model = _load_the_rest(outline, folder, replacements.parameters, dtype, is_quantized=bool(settings))
    replacements.put_in(model)
    # The weights would refuse too, but only once config.json had been written without its quantization_config.
    model.save_pretrained = refuse_to_save
    if (path / "generation_config.json").is_file():
        model.generation_config = transformers.GenerationConfig.from_pretrained(path)
    if left := replacements.left_in_16_bits():
        listing = ", ".join(f"{name} ({count})" for name, count in left.items())
        warnings.warn(f"besides embeddings, routers and the head, these stay in 16 bits: {listing}", SixteenBitWarning, 3)
    return model.to(device)


def _config(path: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(path, trust_remote_code=False)
    # Otherwise transformers would put in the method's own layers.
    for part in config, config.get_text_config():
        vars(part).pop("quantization_config", None)
    return config


def _model_class(config: Any) -> Any:
    for name in config.architectures or []:
        named = getattr(transformers, name, None)
        if isinstance(named, type) and issubclass(named, transformers.PreTrainedModel):
            return named
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ValueError(f"transformers has no class for the architectures {config.architectures}")
    return transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]


def _load_the_rest(outline: Any, folder: Folder, packed: Iterable[str], dtype: torch.dtype, is_quantized: bool) -> Any:
    """Has transformers load the tensors that were not packed, with its own renaming, tying and checks."""
    tensors = {name: folder.peek(name) for name in sorted(folder.unread) if not _OF_THE_CACHE.search(name)}
    # It would cast 8-bit codes as if they were values. Without them, it reports their weight as missing.
    tensors = {name: t for name, t in tensors.items() if t.dtype.itemsize > 1 or t.dtype == torch.bool}
    for name in packed:  # a view of one number, so that the dense weight takes no memory
        tensors[name] = torch.zeros((), dtype=dtype).expand(outline.get_parameter(name).shape)
    model, report = type(outline).from_pretrained(
        None, config=outline.config, state_dict=tensors, dtype=dtype, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"{folder.path} lacks {min(report['missing_keys'])}, or has it quantised where tuna cannot run it")
    blocks = dict(model.named_modules())
    for name in sorted(report["unexpected_keys"]):
        in_block = IN_BLOCK.fullmatch(name)
        if is_quantized and in_block and in_block[1] in blocks:  # such as AWQ's scales for an activation
            raise ValueError(f"{folder.path} has {name}, and tuna does not know how to apply it")
    return model
