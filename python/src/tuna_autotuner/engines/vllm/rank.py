"""What the layers of one worker share: the bundle, the card, and the count of how each is served."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from vllm.config import get_current_vllm_config
from vllm.logger import init_logger

from tuna_bundle import Bundle, NotInBundleError
from tuna_torch import Quantized, Weight
from tuna_torch.models.conversion import Target, choose_target, convert
from tuna_torch.models.listing import Listing
from tuna_torch.runtime.gates import Gate
from tuna_torch.runtime.kernel import card_of, locate
from tuna_torch.runtime.ops import ACTS
from tuna_torch.runtime.packer import Packed, Packer, Unpacked
from tuna_torch.weights.quantized import Values

from .headers import Checkpoint
from .options import Options, how_to_tune, refuse_unsupported, runs_in_pytorch

logger = init_logger("vllm.tuna")  # vLLM prints only the loggers under its own name


class Rank:
    """Made as the model's first layer is built, which is before any weight is read."""

    def __init__(self, checkpoint: Checkpoint, options: Options) -> None:
        config = get_current_vllm_config()
        refuse_unsupported(config)
        self.checkpoint = checkpoint
        self.dtype = config.model_config.dtype
        in_pytorch = runs_in_pytorch()
        self.device = torch.device(config.load_config.device or "cpu") if in_pytorch else locate("cuda")
        self.is_listing = self.device.type == "meta"
        self._bundle = Bundle(options.bundle_path) if options.bundle_path else None
        self._shapes_flags = _shapes_flags(config, options)
        self._families = self._bundle.families if self._bundle else []
        self.target = self._choose_target(options)
        if self.target:  # so that a repaired bundle rounds the model as this one does
            options = replace(options, format=self.target.rounding["format"], group=self.target.rounding.get("group", 0))
            self._shapes_flags = _shapes_flags(config, options)
        if not in_pytorch:
            self._keep_code_for_the_card()
        with self._explaining():
            self._packer = Packer(self._bundle, self.device, self.dtype, options.act_quant, in_pytorch=in_pytorch)
        # vLLM keeps compiled graphs under a hash of its config, and a graph names this bundle's weights.
        config.additional_config["tuna_bundle"] = " ".join([self._bundle.digest if self._bundle else "", *options.shapes_flags()])
        self.listing = Listing()
        self._unchecked_shapes: list[dict[str, int]] = []
        self._unpacked = 0
        self._served: Counter[str] = Counter()

    def _keep_code_for_the_card(self) -> None:
        assert self._bundle is not None
        card = card_of(self.device)
        self._families = [family for family in self._families if family.arch == card.arch]
        if not self._families:
            raise self._misfit(f"{self._bundle.path} has no code for this card, {card.name} (sm_{card.arch})")

    def expect(self, shape: dict[str, int]) -> None:
        """Counts a layer that will be packed. The bundle should have its shape."""
        self._unchecked_shapes.append(shape)
        self._unpacked += 1

    def check_shapes(self) -> None:
        """Called once the whole model is built. A tune that was cut short lacks a few shapes; another split, half or more."""
        layers, self._unchecked_shapes = self._unchecked_shapes, []
        missing = [shape for shape in layers if not any(family.tuned(None, shape) for family in self._families)]
        if self._bundle and missing and 2 * len(missing) >= len(layers):
            example = " ".join(f"{name}={size}" for name, size in missing[0].items())
            raise self._misfit(
                f"{self._bundle.path} is for another model or another --tp: "
                f"it lacks the shapes of {len(missing)} of the {len(layers)} layers, such as {example}"
            )

    def read(self, tensors: Mapping[str, Tensor], n: int | None, k: int) -> Quantized | Values:
        """Reads one module of the checkpoint, whole, on the card."""
        return self.checkpoint.reader.read(tensors, n, k, self.device)

    def convert(self, weight: Quantized | Values) -> Quantized:
        return convert(weight, self.target, self.device, "give a format" if self.is_listing else "set TUNA_FORMAT")

    def pack(self, weight: Quantized) -> Weight:
        with self._explaining():
            return self._packer.pack(Unpacked(weight)).weight

    def pack_experts(self, up: Unpacked, down: Unpacked, gate: Gate | None) -> tuple[Packed, Packed]:
        with self._explaining():
            return self._packer.pack_experts(up, down, gate)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except NotInBundleError as error:
            raise self._misfit(str(error)) from None

    def served(self, prefix: str, weights: Sequence[Weight], top_k: int | None = None) -> None:
        """Counts a layer that is packed, and reports after the last."""
        for weight in weights:
            self.listing.add([prefix], weight, top_k)
        self._served["tuned" if all(weight.tuned for weight in weights) else "near"] += 1
        self._unpacked -= 1
        if self._unpacked == 0:
            self._report()

    def _report(self) -> None:
        left = self.listing.describe_left()
        log = logger.warning if self._served["near"] else logger.info
        log(
            "tuna's layers: %d tuned for this card, %d near (with a config of another shape or card), %d left to vLLM%s",
            self._served["tuned"],
            self._served["near"],
            self.listing.left.total(),
            f": {left}" if left else "",
        )

    def _choose_target(self, options: Options) -> Target | None:
        asked = {"format": options.format, "group": options.group}
        try:
            return choose_target(self._bundle, self.checkpoint.is_quantized, asked, "TUNA_FORMAT and TUNA_GROUP")
        except ValueError as error:
            if self._bundle is None:
                raise
            raise self._misfit(str(error)) from None

    def _misfit(self, fault: str) -> NotInBundleError:
        return NotInBundleError(how_to_tune(fault, self.checkpoint, self._shapes_flags))


def _shapes_flags(config: Any, options: Options) -> list[str]:
    flags = ["--tp", str(config.parallel_config.tensor_parallel_size), "--act", ACTS[config.model_config.dtype]]
    if config.parallel_config.enable_expert_parallel:
        flags.append("--ep")
    return flags + options.shapes_flags()
