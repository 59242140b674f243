"""What the user asks of the plugin, and the options of vLLM that it refuses."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vllm.platforms import current_platform

from tuna_bundle import Bundle, BundleError

from .headers import Checkpoint

# The plugin keeps what a loader gives it until the layer is whole, and these never use that memory again.
_LOAD_FORMATS = ("auto", "hf", "safetensors")


@dataclass(frozen=True)
class Options:
    """Read once, in the server's first process: workers on other machines lack its environment and its folder."""

    bundle_path: Path | None
    format: str | None
    group: int | None
    act_quant: str | None

    @classmethod
    def from_environment(cls, checkpoint: Checkpoint) -> "Options":
        path = os.environ.get("TUNA_BUNDLE", "")
        format_, group, act_quant = map(_setting, ("TUNA_FORMAT", "TUNA_GROUP", "TUNA_ACT_QUANT"))
        if group is not None and not group.isdecimal():
            raise ValueError(f"TUNA_GROUP is {group!r}, and must be a whole number")
        bundle_path = Path(path).expanduser().absolute() if path else None
        options = cls(bundle_path, format_, None if group is None else int(group), act_quant)
        flags = ["--tp", "RANKS", *options.shapes_flags()]
        if bundle_path is None:
            if runs_in_pytorch():
                return options
            raise BundleError(how_to_tune("--quantization tuna needs TUNA_BUNDLE, which is not set", checkpoint, flags))
        try:
            Bundle(bundle_path)
        except OSError as error:
            raise BundleError(how_to_tune(f"TUNA_BUNDLE cannot be read ({error})", checkpoint, flags)) from None
        return options

    def shapes_flags(self) -> list[str]:
        values = {"--format": self.format, "--group": self.group, "--act-quant": self.act_quant}
        return [word for flag, value in values.items() if value is not None for word in (flag, str(value))]


def _setting(variable: str) -> str | None:
    return os.environ.get(variable, "").strip().lower() or None


def runs_in_pytorch() -> bool:
    """Where vLLM has no GPU, the plugin does as from_pretrained does with device="cpu"."""
    return current_platform.device_type == "cpu"


def how_to_tune(fault: str, checkpoint: Checkpoint, flags: list[str]) -> str:
    shapes = shlex.join(["tuna", "shapes", str(checkpoint.folder), "--for", "vllm", *flags])
    return (
        f"{fault}\nTo make a bundle, run these on the card that will serve, and set TUNA_BUNDLE=model.bundle:\n"
        f"    {shapes} > model.yaml\n"
        "    tuna tune --shapes model.yaml\n"
        "    tuna export --shapes model.yaml --format bundle -o model.bundle"
    )


def refuse_unsupported(config: Any) -> None:
    """`config` is a VllmConfig."""
    offload = config.offload_config
    load_format = config.load_config.load_format
    unsupported = {
        "LoRA (--enable-lora)": config.lora_config is not None,
        f"--load-format {load_format}": load_format not in _LOAD_FORMATS,
        "offloading weights to the host": offload.uva.cpu_offload_gb > 0 or offload.prefetch.offload_group_size > 0,
        "sleep mode (--enable-sleep-mode)": config.model_config.enable_sleep_mode,
        "updating weights (--weight-transfer-config)": config.weight_transfer_config is not None,
        "experts with --data-parallel-size": config.model_config.is_moe and config.parallel_config.data_parallel_size > 1,
        "moving experts between ranks (--enable-eplb)": config.parallel_config.enable_eplb,
        "a draft model on tuna's kernels, as in multi-token prediction": _drafts_with_tuna(config),
        # Each batch size has a config of its own, and they add in different orders.
        "VLLM_BATCH_INVARIANT": os.environ.get("VLLM_BATCH_INVARIANT", "0") != "0",
    }
    asked = [feature for feature, is_on in unsupported.items() if is_on]
    if asked:
        raise ValueError(f"--quantization tuna does not support {'; '.join(asked)}")


def _drafts_with_tuna(config: Any) -> bool:
    draft = config.speculative_config and config.speculative_config.draft_model_config
    # Methods with no model, such as n-grams, name the target as their draft.
    return bool(draft) and draft is not config.model_config and draft.quantization == config.model_config.quantization
