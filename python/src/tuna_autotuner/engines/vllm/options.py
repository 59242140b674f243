"""What the user asks of the plugin, and the options of vLLM that it refuses."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vllm.platforms import current_platform

from tuna_bundle import Bundle, BundleError
from tuna_torch.models.options import Options, variable

from .headers import Checkpoint

# These read the same files through buffers. The plugin keeps every tensor until it has tuned, so it would hold the whole model.
STREAMING_FORMATS = ("fastsafetensors", "instanttensor", "runai_streamer")
_LOAD_FORMATS = ("auto", "hf", "safetensors", *STREAMING_FORMATS)


@dataclass(frozen=True)
class Settings:
    """Read once, in the server's first process: workers on other machines lack its environment and its folder."""

    bundle_path: Path | None
    tune_time: str | None
    options: Options

    @classmethod
    def from_environment(cls, checkpoint: Checkpoint) -> "Settings":
        options = Options.or_variables()
        path = variable("TUNA_BUNDLE")
        bundle_path = Path(path).expanduser().absolute() if path else None
        if bundle_path:
            try:
                Bundle(bundle_path)
            except OSError as error:
                flags = ["--tp", "RANKS", *shapes_flags(options)]
                raise BundleError(how_to_tune(f"TUNA_BUNDLE cannot be read ({error})", checkpoint, flags)) from None
        return cls(bundle_path, variable("TUNA_TUNE_TIME"), options)


def shapes_flags(options: Options) -> list[str]:
    values = {"--format": options.format, "--group": options.group, "--act-quant": options.act_quant, "--head": options.head}
    return [word for flag, value in values.items() if value is not None for word in (flag, str(value))]


def runs_in_pytorch() -> bool:
    """Where vLLM has no GPU, the plugin does as from_pretrained does with device="cpu"."""
    return current_platform.device_type == "cpu"


def how_to_tune(fault: str, checkpoint: Checkpoint, flags: list[str]) -> str:
    shapes = shlex.join(["tuna", "shapes", str(checkpoint.folder), "--for", "vllm", *flags])
    return (
        f"{fault}\nUnset TUNA_BUNDLE, and the server tunes for itself. Or make a bundle on the card that will serve:\n"
        f"    {shapes} > model.yaml\n"
        "    tuna tune --shapes model.yaml --set overlap=none\n"
        "    tuna export --shapes model.yaml --format bundle -o model.bundle"
    )


def refuse_unsupported(config: Any) -> None:
    """`config` is a VllmConfig."""
    offload = config.offload_config
    load_format = config.load_config.load_format
    is_moe = config.model_config.is_moe
    without = "leave the option out"
    # Each row: what is refused, whether it was asked for, and the way round it.
    unsupported = [
        ("LoRA for a model with experts", is_moe and config.lora_config is not None, "merge the adapter into the checkpoint"),
        (f"--load-format {load_format}", load_format not in _LOAD_FORMATS, "leave the option out, and give safetensors files"),
        ("offloading weights to the host", offload.uva.cpu_offload_gb > 0 or offload.prefetch.offload_group_size > 0, without),
        ("sleep mode (--enable-sleep-mode)", config.model_config.enable_sleep_mode, without),
        ("updating weights (--weight-transfer-config)", config.weight_transfer_config is not None, without),
        ("experts with --data-parallel-size", is_moe and config.parallel_config.data_parallel_size > 1, "start more servers"),
        ("moving experts between ranks (--enable-eplb)", config.parallel_config.enable_eplb, without),
        ("a draft head such as EAGLE's", _has_a_head_on_tuna(config), 'give --speculative-config its own "quantization"'),
        # Each batch size has a config of its own, and they add in different orders.
        ("VLLM_BATCH_INVARIANT", os.environ.get("VLLM_BATCH_INVARIANT", "0") != "0", "unset it"),
    ]
    asked = [f"{feature}: {way_round}" for feature, is_on, way_round in unsupported if is_on]
    if asked:
        raise ValueError(f"--quantization tuna does not support {'; '.join(asked)}")


def is_a_separate_draft(config: Any) -> bool:
    """vLLM builds a draft that is a whole model with a VllmConfig of its own."""
    drafting = config.speculative_config
    return drafting is not None and drafting.method == "draft_model" and drafting.draft_model_config is config.model_config


def _has_a_head_on_tuna(config: Any) -> bool:
    """Such a head has a checkpoint of its own, whose tensors vLLM renames only as it loads them."""
    drafting = config.speculative_config
    draft = drafting and drafting.draft_model_config
    # Methods with no model, such as n-grams, name the target as their draft.
    if not draft or draft is config.model_config or drafting.method == "draft_model":
        return False
    is_in_the_checkpoint = drafting.method == "mtp" and draft.model == config.model_config.model
    return not is_in_the_checkpoint and draft.quantization == config.model_config.quantization
