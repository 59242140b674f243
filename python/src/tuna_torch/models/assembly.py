"""Builds a transformers model around packed weights. On the meta device, the same steps list its layers."""

import json
import logging
import re
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from tuna_bundle import Bundle

from ..checkpoint.folder import Folder, Tensors
from ..checkpoint.reader import Reader
from ..checkpoint.settings import ADAPTER_CONFIG
from ..runtime.layers import SixteenBitWarning
from ..runtime.packer import Packer, Rounding
from .conversion import choose_target
from .keywords import Keywords
from .options import Options
from .outline import build_outline_with, read_config
from .reading import ModelReader
from .replacing import Replacements
from .saving import forbid_saving
from .spare import is_spare

# tuna keeps the key-value cache in 16 bits.
_OF_THE_CACHE = re.compile(r"\.([qkv]|kv|prob)_(scale|zero_point)$|_proj\.[kv]_bias$")


def list_layers(
    path: Path, options: Options, keywords: Keywords, unfused: bool = False, adapter: Path | None = None
) -> dict[str, Any]:
    return Assembly(path, options, keywords, torch.device("meta"), in_pytorch=True, unfused=unfused, adapter=adapter).listing()


class Assembly:
    """Reads and packs a folder's layers. A bundle that the user gave is also the `chooser` of a 16-bit model's format."""

    def __init__(
        self,
        path: Path,
        options: Options,
        keywords: Keywords,
        device: torch.device,
        bundle: Bundle | None = None,
        chooser: Bundle | None = None,
        *,
        strict: bool = False,
        in_pytorch: bool = False,
        unfused: bool = False,
        adapter: Path | None = None,
    ) -> None:
        self._folder = _open(path, device)
        self._adapter = adapter or (path if (path / ADAPTER_CONFIG).is_file() else None)
        unfused = unfused or self._adapter is not None  # an adapter wraps the layers one by one
        self._device = device
        self._head_target = options.head_target
        settings = self._folder.settings
        target = choose_target(chooser, bool(settings), options.weights, "format=, group= and zeros=", options.head)
        weights_reader = Reader(settings)
        self._outline, self._keywords = _outline(self._folder, keywords)
        self._dtype = keywords.dtype or _stored_dtype(self._outline.config)
        self._rounding = options.rounding(settings)
        # A listing has each layer once, and the command adds those with 8-bit activations.
        rounding = Rounding() if device.type == "meta" else self._rounding
        packer = Packer(bundle, device, self._dtype, rounding, in_pytorch, unfused)
        weights = ModelReader(self._outline, self._folder, weights_reader, target, device)
        self._replacements = Replacements(self._outline, weights, packer, strict)
        if not self._replacements.parameters and not self._folder.describe_widened():
            raise ValueError(f"{path} has no layer that tuna can run")

    def listing(self) -> dict[str, Any]:
        model = self._load_the_rest()  # for its checks, and its head
        if self._adapter:
            self._put_together(model)
        return self._replacements.listing.as_json(self._outline.config.model_type, self._rounding)

    def model(self) -> Any:
        model = self._load_the_rest()
        self._put_together(model)
        forbid_saving(model)
        if "generation_config" not in self._keywords and (self._folder.path / "generation_config.json").is_file():
            model.generation_config = transformers.GenerationConfig.from_pretrained(self._folder.path)
        if share := self._folder.describe_widened():
            logging.getLogger("tuna").warning("%s: %s", self._folder.path.name, share)
        if left := self._replacements.listing.describe_left():
            warnings.warn(
                f"besides embeddings, routers and a head that are stored so, these run in 16 bits: {left}", SixteenBitWarning, 3
            )
        return model.to(self._device)

    def _put_together(self, model: Any) -> None:
        self._replacements.put_in(model)
        if self._adapter:
            from .adapter import add_adapter  # which needs PEFT

            add_adapter(model, self._adapter, self._device.type == "meta")

    def _load_the_rest(self) -> Any:
        """Has transformers load the tensors that were not packed, with its own renaming, tying and checks."""
        folder = self._folder
        tensors = {name: self._narrowed(folder.peek(name)) for name in sorted(folder.unread) if not _OF_THE_CACHE.search(name)}
        # It would cast 8-bit codes as if they were values. Without them, it reports their weight as missing.
        tensors = {name: t for name, t in tensors.items() if t.dtype.itemsize > 1 or t.dtype == torch.bool}
        tensors |= self._replacements.widened
        if self._device.type == "meta":
            tensors |= {name: self._blank(t.shape) for name, t in tensors.items() if t.dim() > 1 and t.is_floating_point()}
        tensors |= {name: self._blank(self._outline.get_parameter(name).shape) for name in self._replacements.parameters}
        model, report = type(self._outline).from_pretrained(
            None, config=self._outline.config, state_dict=tensors, dtype=self._dtype, output_loading_info=True, **self._keywords
        )
        if report["missing_keys"]:
            raise ValueError(f"{folder.path} lacks {min(report['missing_keys'])}, or has it quantised where tuna cannot run it")
        for name in sorted(report["unexpected_keys"]):
            if not is_spare(name, self._outline.config.get_text_config()):
                raise ValueError(f"{folder.path} has {name}, for which the model of its config.json has no place")
        if self._head_target:
            self._replacements.round_head(model, self._head_target)
        return model

    def _narrowed(self, tensor: torch.Tensor) -> torch.Tensor:
        """A GGUF file's matrices come in float32, and all of them together might not fit."""
        is_wide = not isinstance(self._folder, Folder) and tensor.dim() > 1 and self._device.type != "meta"
        return tensor.to(self._dtype) if is_wide and tensor.is_floating_point() else tensor

    def _blank(self, shape: torch.Size) -> torch.Tensor:
        """Returns a view of one number, so that a dense weight takes no memory."""
        return torch.zeros((), dtype=self._dtype).expand(shape)


def _open(path: Path, device: torch.device) -> Tensors:
    if path.suffix.lower() != ".gguf":
        return Folder(path)
    from ..checkpoint.gguf_file import GgufFile  # which needs the gguf package

    return GgufFile(path, outlines=device.type == "meta")


def _outline(folder: Tensors, keywords: Keywords) -> tuple[Any, dict[str, Any]]:
    text = keywords.config.to_json_string(use_diff=False) if keywords.config else json.dumps(folder.config)
    return build_outline_with({**read_config(text), "name_or_path": str(folder.path)}, keywords.for_the_model)


def _stored_dtype(config: Any) -> torch.dtype:
    stored = config.get_text_config().dtype or config.dtype
    return torch.float16 if stored == torch.float16 else torch.bfloat16
