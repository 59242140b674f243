"""Has PEFT put a LoRA adapter around a model's layers. The base weights keep their values, and stay on tuna's kernels."""

import warnings
from pathlib import Path
from typing import Any

import peft

from ..runtime.layers import Linear

_MERGE = "merge it into the 16-bit model, as peft's merge_and_unload does"


def add_adapter(model: Any, folder: Path, is_outline: bool) -> None:
    """An outline's parameters have no memory to copy into, so they are replaced."""
    config = _read_config(folder)
    config._register_custom_module({Linear: peft.tuners.lora.Linear})  # PEFT documents this for layers that it does not know
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unsupported layer type")
        peft.inject_adapter_in_model(config, model)
    weights = peft.load_peft_weights(str(folder), device="cpu")
    weights = {name.removeprefix("base_model.model."): tensor for name, tensor in weights.items()}
    report = peft.set_peft_model_state_dict(model, weights, low_cpu_mem_usage=is_outline)
    lacking = [name for name in report.missing_keys if ".lora_" in name]
    if report.unexpected_keys:
        raise ValueError(f"the adapter in {folder} has {report.unexpected_keys[0]}, for which the model has no place")
    if lacking:
        raise ValueError(f"the adapter in {folder} lacks {lacking[0]}")
    model.requires_grad_(False).eval()


def _read_config(folder: Path) -> Any:
    config = peft.PeftConfig.from_pretrained(str(folder))
    if not isinstance(config, peft.LoraConfig) or config.peft_type != "LORA":
        raise ValueError(f"tuna applies only LoRA adapters, and the one in {folder} is {config.peft_type.value}: {_MERGE}")
    # These read or change the base weights' values.
    unsupported = {
        "use_dora": config.use_dora,
        "target_parameters": config.target_parameters,
        "layer_replication": config.layer_replication,
        "init_lora_weights": config.init_lora_weights not in (True, False, "gaussian", "eva", "orthogonal"),
    }
    for setting, is_set in unsupported.items():
        if is_set:
            raise ValueError(f"tuna cannot apply the adapter in {folder}, because of its {setting}: {_MERGE}")
    config.init_lora_weights = False  # they are all about to be loaded
    return config
