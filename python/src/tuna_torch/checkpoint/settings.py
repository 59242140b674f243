"""What a checkpoint says of its quantisation, and what methods.json says of all checkpoints. `tuna shapes` reads that too."""

import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

_SHARED = json.loads(resources.files(__package__).joinpath("methods.json").read_text())

METHODS: list[str] = _SHARED["methods"]
"""The values of quant_method that load."""
DEFAULT_FORMAT: str = _SHARED["default_format"]
"""What a 16-bit checkpoint is rounded to."""
DEFAULT_GROUPS: dict[str, int] = _SHARED["default_groups"]
LARGE_BATCH: int = _SHARED["large_batch"]
"""The least batch whose activations are rounded, unless the user says otherwise."""
DECLARED_LARGE_BATCH: int = _SHARED["declared_large_batch"]
"""The same where the checkpoint declares them. An engine rounds those always, and above 128 tokens 16 bits lose to it."""
ADAPTER_CONFIG = "adapter_config.json"
BESIDE_THE_CONFIG = [ADAPTER_CONFIG, *(sidecar["file"] for sidecar in _SHARED["sidecars"])]
"""The files that may change what a checkpoint's tensors mean."""


def quantization_settings(folder: Path) -> Mapping[str, Any]:
    """Returns config.json's settings, or else those of a file that a tool left beside it. A 16-bit checkpoint has none."""
    config = read_json(folder / "config.json")
    text_config = config.get("text_config") or {}
    own = config.get("quantization_config") or config.get("compression_config") or text_config.get("quantization_config")
    if own:
        return own
    for sidecar in _SHARED["sidecars"]:
        if (folder / sidecar["file"]).is_file():
            return {"quant_method": sidecar["method"], **read_json(folder / sidecar["file"])}
    return {}


def method_of(settings: Mapping[str, Any]) -> str:
    return str(settings.get("quant_method", "")).lower().replace("-", "_")


def refuse_adapter(folder: Path) -> None:
    """The folder's owner means the adapter to apply, and the weights without it would give another model's answers."""
    if (folder / ADAPTER_CONFIG).exists():
        raise ValueError(
            f"{folder} holds an adapter, which vLLM would pass over: move it to its own folder, and name that in --lora-modules"
        )


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from error
