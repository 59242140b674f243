"""Builds a transformers model from its config, on the meta device. A checkpoint never chooses code to run."""

import itertools
import json
import re
from collections.abc import Mapping
from typing import Any

import torch
import transformers

# These make transformers import or download code, or put in a quantisation method's own layers.
_DROPPED_KEYS = re.compile(
    r"_.*|auto_map|custom_pipelines|\w*implementation|use_kernels|kernel_config|quantization_config|compression_config"
)
_BLOCK_COUNT = re.compile(r"(n|num)_(\w+_)?(layers?|blocks)|(en|de)coder_layers|depth")
_MOST_BLOCKS = 4096
_TOP_K_KEYS = ("num_experts_per_tok", "top_k_experts", "moe_topk")


class UnknownArchitectureError(ValueError):
    """transformers has no class for a config."""


def read_config(text: bytes | str) -> dict[str, Any]:
    """Returns the settings of a config.json, as transformers' config classes take them."""
    return json.loads(text, object_hook=_read_object)


def _read_object(entries: dict[str, Any]) -> Any:
    if list(entries) == ["__float__"]:  # how transformers saves infinity
        return float(entries["__float__"])
    for key, value in entries.items():
        if _BLOCK_COUNT.fullmatch(key) and isinstance(value, int) and value > _MOST_BLOCKS:  # it would take hours to build
            raise ValueError(f"{key} is {value}, above the limit of {_MOST_BLOCKS} blocks")
    return {key: value for key, value in entries.items() if not _DROPPED_KEYS.fullmatch(key)}


def build_outline(settings: dict[str, Any]) -> Any:
    return build_outline_with(settings, {})[0]


def build_outline_with(settings: dict[str, Any], keywords: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The user's keywords override the config. It also returns those that the config has no use for."""
    model_class = _model_class(settings)
    if model_class is None:
        raise UnknownArchitectureError(
            f"transformers {transformers.__version__} has no class for it, and a checkpoint's own code is never run"
        )
    config, unused = model_class.config_class.from_dict(settings, **keywords, return_unused_kwargs=True)
    with torch.device("meta"):
        return model_class(config).eval(), unused


def _model_class(settings: dict[str, Any]) -> Any:
    """Returns the class that a config names, or else the usual one for its model_type, or None."""
    for name in settings.get("architectures") or []:
        named = getattr(transformers, str(name), None)
        if isinstance(named, type) and issubclass(named, transformers.PreTrainedModel):
            return named
    if settings.get("model_type") not in transformers.CONFIG_MAPPING:
        return None
    config_class = transformers.CONFIG_MAPPING[settings["model_type"]]
    mappings = (
        transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
        transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
        transformers.MODEL_MAPPING,
    )
    return next((mapping[config_class] for mapping in mappings if config_class in mapping), None)


def choices_of(model: Any, block: str) -> int:
    """Returns how many experts a block picks for each token, or 0 if it does not say."""
    # The config's own top_k is for sampling tokens.
    in_config = (whole_number(model.config.get_text_config(), key) for key in _TOP_K_KEYS)
    in_block = (whole_number(module, "top_k") for module in model.get_submodule(block).modules())
    return next(filter(None, itertools.chain(in_config, in_block)), 0)


def whole_number(owner: Any, name: str) -> int:
    value = getattr(owner, name, None)
    return value if isinstance(value, int) else 0
