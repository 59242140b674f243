"""What the layers of one worker share: the bundle, the card, and the count of how each is served."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
import vllm
from vllm.config import get_current_vllm_config
from vllm.logger import init_logger

from tuna_bundle import Bundle, NotInBundleError
from tuna_torch import Weight
from tuna_torch.models.conversion import Target, choose_target
from tuna_torch.models.listing import Listing
from tuna_torch.models.targets import block_and_path, is_of_a_tower
from tuna_torch.runtime.kernel import card_of, locate
from tuna_torch.runtime.ops import ACTS
from tuna_torch.runtime.packer import Packer

from ...first_start import FirstStart
from .builder import Builder
from .headers import Checkpoint, Stored
from .options import Settings, how_to_tune, is_a_separate_draft, refuse_unsupported, runs_in_pytorch, shapes_flags
from .widening import Weights, widened

logger = init_logger("vllm.tuna")  # vLLM prints only the loggers under its own name

ListLayer = Callable[[Builder, Listing], None]


class Rank:
    """Made as the model's first layer is built, which is before any weight is read. A draft has its own."""

    def __init__(self, checkpoint: Checkpoint, settings: Settings, is_a_predicting_block: bool) -> None:
        self._config = get_current_vllm_config()
        refuse_unsupported(self._config)
        self.checkpoint = checkpoint
        self._is_a_predicting_block = is_a_predicting_block
        self._is_a_separate_draft = is_a_separate_draft(self._config)
        self._is_draft = is_a_predicting_block or self._is_a_separate_draft
        self.precedes_a_draft = False
        self.has_a_draft = self._config.speculative_config is not None
        # An adapter adds to a product before its gate.
        self.may_fuse_gates = self._config.lora_config is None
        self.head_target = None if self._is_draft else settings.options.head_target
        self.dtype = self._config.model_config.dtype
        self._settings = settings
        self._options = settings.options
        self._rounding = settings.options.rounding(checkpoint.reader.settings)
        self._in_pytorch = runs_in_pytorch()
        self.device = torch.device(self._config.load_config.device or "cpu") if self._in_pytorch else locate("cuda")
        self._given = Bundle(settings.bundle_path) if settings.bundle_path else None
        self._families = self._given.families if self._given else []
        self.target = self._choose_target()
        if self.target:  # so that a repaired bundle rounds the model as this one does
            rounded_to = self.target.rounding
            self._options = dataclasses.replace(self._options, format=rounded_to["format"], group=rounded_to.get("group", 0))
        if self._given:
            self._check_given_bundle()
        self.listing = Listing()
        self._layers: list[ListLayer] = []
        self._shapes: list[dict[str, int]] = []
        self._has_checked_shapes = False
        self._served: Counter[str] = Counter()
        self._blocks = {""}  # those that this rank builds, and whatever lies outside them
        self._claimed: set[str] = set()

    def _check_given_bundle(self) -> None:
        assert self._given is not None
        if not self._in_pytorch:
            card = card_of(self.device)
            self._families = [family for family in self._families if family.arch == card.arch]
            if not self._families:
                raise self._misfit(f"{self._given.path} has no code for this card, {card.name} (sm_{card.arch})")
        try:
            self._rounding.check(self._given)
        except NotInBundleError as error:
            raise self._misfit(str(error)) from None

    def name_in_checkpoint(self, prefix: str) -> str:
        """vLLM keeps a separate draft's layers apart from its target's by their names."""
        return prefix.removeprefix("draft_model.") if self._is_a_separate_draft else prefix

    def builds(self, prefix: str) -> None:
        self._blocks.add(block_and_path(prefix)[0])

    def claim(self, stored: Stored) -> Stored:
        """Marks tensors as those of one of tuna's layers."""
        self._claimed.update(header.name for _, header in stored)
        return stored

    def widened(self, weights: Weights, model: str) -> Weights:
        """`model` is where the weights come from, which for a draft may be another checkpoint."""
        modules = []
        for module, codes in self.checkpoint.quantized_modules() if model == self._config.model_config.model else ():
            if codes.name not in self._claimed and self._loads(module):
                self.listing.leave(module)
                modules.append(codes.name.rpartition(".")[0])
        yield from widened(weights, self.checkpoint, modules, self.device)
        self.precedes_a_draft = self.has_a_draft

    def _loads(self, module: str) -> bool:
        """vLLM drops the tensors of other pipeline stages' blocks. It may give those of a draft or a tower other names."""
        if block_and_path(module)[0] in self._blocks:
            return True
        return "mtp" in module if self._is_a_predicting_block else is_of_a_tower(module)

    def expect(self, shape: dict[str, int], list_layer: ListLayer) -> None:
        """Counts a layer that will be packed. A given bundle should have its shape."""
        self._shapes.append(shape)
        self._layers.append(list_layer)

    def check_shapes(self) -> None:
        """Called once the whole model is built. A tune that was cut short lacks a few shapes; another split, half or more."""
        if self._given is None or self._has_checked_shapes or self._is_draft:
            return
        self._has_checked_shapes = True
        missing = [shape for shape in self._shapes if not any(family.tuned(None, shape) for family in self._families)]
        if missing and 2 * len(missing) >= len(self._shapes):
            example = " ".join(f"{name}={size}" for name, size in missing[0].items())
            raise self._misfit(
                f"{self._given.path} is for another model or another --tp: "
                f"it lacks the shapes of {len(missing)} of the {len(self._shapes)} layers, such as {example}"
            )

    def list_layers(self, remedy: str = "set TUNA_FORMAT") -> dict[str, Any]:
        """Call it once every layer has its tensors, and before any is packed."""
        packer = Packer(None, torch.device("meta"), self.dtype, in_pytorch=True)
        builder = Builder(self.checkpoint.reader, self.target, packer, remedy, self._misfit)
        for list_layer in self._layers:
            list_layer(builder, self.listing)
        return self.listing.as_json(self._config.model_config.hf_config.model_type, self._rounding)

    @functools.cached_property
    def builder(self) -> Builder:
        """The first layer to be packed asks for it. So a first start tunes while the weights are still on the host."""
        bundle = self._given if self._given or self._in_pytorch else self._first_start().bundle(self.list_layers)
        self._layers.clear()
        # vLLM keeps compiled graphs under a hash of its config, and a graph names this bundle's weights.
        setting = "tuna_draft_bundle" if self._is_draft else "tuna_bundle"
        self._config.additional_config[setting] = f"{bundle and bundle.digest} {self._settings.options}"
        packer = Packer(bundle, self.device, self.dtype, self._rounding, in_pytorch=self._in_pytorch)
        return Builder(self.checkpoint.reader, self.target, packer, "set TUNA_FORMAT", self._misfit)

    def _first_start(self) -> FirstStart:
        config = self._config
        identity = [
            self.checkpoint.version,
            dataclasses.asdict(self._settings.options),
            [vllm.__version__, self.dtype, config.model_config.hf_config.to_dict()],
            [config.parallel_config.rank, config.parallel_config.world_size, self._is_draft, self._shapes, self.may_fuse_gates],
        ]
        card = card_of(self.device)
        largest_batch = config.scheduler_config.max_num_batched_tokens
        tune_time = self._settings.tune_time
        return FirstStart(
            "vllm", self.checkpoint.folder, identity, card, self.device.index or 0, tune_time, logger.info, largest_batch
        )

    def served(self, weights: Sequence[Weight]) -> None:
        """Counts a layer that is packed, and reports after the last."""
        self._served["tuned" if all(weight.tuned for weight in weights) else "near"] += 1
        if self._served.total() == len(self._shapes):
            self._report()

    def _report(self) -> None:
        left = self.listing.describe_left()
        log = logger.warning if self._served["near"] else logger.info
        log(
            "tuna's layers%s: %d tuned for this card, %d near (with a config of another shape or card), %d left to vLLM%s",
            " in the draft" if self._is_draft else "",
            self._served["tuned"],
            self._served["near"],
            self.listing.left.total(),
            f": {left}" if left else "",
        )

    def _choose_target(self) -> Target | None:
        try:
            variables = "TUNA_FORMAT and TUNA_GROUP"
            return choose_target(self._given, self.checkpoint.is_quantized, self._options.weights, variables, self._options.head)
        except ValueError as error:
            if self._given is None:
                raise
            raise self._misfit(str(error)) from None

    def _misfit(self, fault: str) -> NotInBundleError:
        if self._given is None:
            return NotInBundleError(fault)
        parallel = self._config.parallel_config
        flags = ["--tp", str(parallel.tensor_parallel_size), "--act", ACTS[self.dtype]]
        if parallel.enable_expert_parallel:
            flags.append("--ep")
        return NotInBundleError(how_to_tune(fault, self.checkpoint, flags + shapes_flags(self._options)))
