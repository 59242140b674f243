"""What the user asks of the plugin, and the options of vLLM that it refuses."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vllm.platforms import current_platform

from tuna_bundle import Bundle, BundleError
from tuna_torch.models.options import Options, variable

from .config import NAME
from .drafts import HEAD_METHODS
from .headers import Checkpoint

# These read the same files through buffers. The plugin keeps every tensor until it has tuned, so it would hold the whole model.
STREAMING_FORMATS = ("fastsafetensors", "instanttensor", "runai_streamer")
SHARE_FORMATS = ("dummy", "sharded_state")
_LOAD_FORMATS = ("auto", "hf", "safetensors", *STREAMING_FORMATS, *SHARE_FORMATS)
_EXCHANGE = "allgather_reducescatter"  # vLLM's default, and the only one that it offers to kernels besides its own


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
    parallel = config.parallel_config
    exchanges_tokens = config.model_config.is_moe and parallel.data_parallel_size > 1
    drafting = config.speculative_config
    without = "leave the option out"
    # Each row: what is refused, whether it was asked for, and the way round it.
    unsupported = [
        (f"--load-format {load_format}", load_format not in _LOAD_FORMATS, "leave the option out, and give safetensors files"),
        ("offloading weights to the host", offload.uva.cpu_offload_gb > 0 or offload.prefetch.offload_group_size > 0, without),
        ("updating weights (--weight-transfer-config)", config.weight_transfer_config is not None, without),
        (f"--all2all-backend {parallel.all2all_backend}", exchanges_tokens and parallel.all2all_backend != _EXCHANGE, without),
        ("moving experts between ranks (--enable-eplb)", parallel.enable_eplb, without),
        (
            f"a draft of the method {drafting and drafting.method}",
            _has_an_unknown_draft(drafting),
            'leave its "quantization" out',
        ),
        ("a checkpoint in an object store", bool(config.model_config.model_weights), "copy it to a folder"),
        # Each batch size has a config of its own, and they add in different orders.
        ("VLLM_BATCH_INVARIANT", os.environ.get("VLLM_BATCH_INVARIANT", "0") != "0", "unset it"),
    ]
    asked = [f"{feature}: {way_round}" for feature, is_on, way_round in unsupported if is_on]
    if asked:
        raise ValueError(f"--quantization tuna does not support {'; '.join(asked)}")


def _has_an_unknown_draft(drafting: Any) -> bool:
    draft = drafting and drafting.draft_model_config
    if not draft or draft is drafting.target_model_config:
        return False
    return bool(draft.quantization == NAME and drafting.method not in ("draft_model", *HEAD_METHODS))
