"""Which of a model's weights are worth quantising, for both loaders and for `tuna shapes`."""

import re
from typing import Any

from ..weights.formats import K_MULTIPLE

# A block is an item of a list of modules, as in model.layers.3.
_IN_BLOCK = re.compile(r"(.*?\.\d+)\.(.+)")
_ROUTER = re.compile(r"(^|\.)(gate|router)(\.|$)")
# Anything narrower is a gate or a scale for each head, and no work for tensor cores.
_NARROWEST = 32
_TOWER = re.compile(r"vision|visual|audio|tower|projector|vpm|resampler")


def block_and_path(name: str) -> tuple[str, str]:
    """Splits a module's name after its block's. The first part is empty for a module that is in none."""
    in_block = _IN_BLOCK.fullmatch(name)
    return (in_block[1], in_block[2]) if in_block else ("", name)


def for_every_block(name: str) -> str:
    return re.sub(r"\.\d+\.", ".*.", name)


def is_worth_rounding(name: str, n: int, k: int) -> bool:
    block, path = block_and_path(name)
    return bool(block) and not _ROUTER.search(path) and min(n, k) >= _NARROWEST


def is_block_matrix(name: str, parameter: Any) -> bool:
    return parameter.dim() >= 2 and not name.endswith("bias") and is_worth_rounding(name, *parameter.shape[-2:])


def of_language_model(model: Any) -> set[str]:
    """Returns the names of those of a transformers model's large weights that are not a vision tower's or the like."""
    language_model = model if model.config.is_encoder_decoder else model.get_decoder()
    own = {id(parameter) for parameter in language_model.parameters()}
    return {name for name, parameter in model.named_parameters() if id(parameter) in own and is_block_matrix(name, parameter)}


def may_round(name: str, n: int, k: int) -> bool:
    """For an engine's layers, where only the name tells a vision tower from the language model."""
    return is_worth_rounding(name, n, k) and k % K_MULTIPLE == 0 and not is_of_a_tower(name)


def is_of_a_tower(name: str) -> bool:
    return bool(_TOWER.search(name))
