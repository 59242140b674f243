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
from tuna_torch.checkpoint.uploads import Uploads
from tuna_torch.models.conversion import Target, choose_target
from tuna_torch.models.listing import Listing
from tuna_torch.models.targets import block_and_path
from tuna_torch.runtime.kernel import card_of, locate
from tuna_torch.runtime.ops import ACTS
from tuna_torch.runtime.packer import Packer

from ...first_start import FirstStart
from .builder import Builder
from .config import NAME
from .drafts import Head, Role
from .headers import Stored
from .options import SHARE_FORMATS, Settings, how_to_tune, refuse_unsupported, runs_in_pytorch, shapes_flags
from .saved import saved_prefixes
from .shares import declared_format
from .widening import Weights, widened

logger = init_logger("vllm.tuna")  # vLLM prints only the loggers under its own name

ListLayer = Callable[[Builder, Listing], None]


class Rank:
    """Made as the model's first layer is built, which is before any weight is read. A draft has its own."""

    def __init__(self, role: Role, settings: Settings) -> None:
        self.config = get_current_vllm_config()
        refuse_unsupported(self.config)
        self.role = role
        self.checkpoint = checkpoint = role.checkpoint
        self._is_draft = role.is_draft
        self.has_loaded = False
        self.load_format = self.config.load_config.load_format
        self.saved = self._check_files()
        self._noise_format = self._format_for_noise(settings)
        self.has_a_draft = self.config.speculative_config is not None
        self.has_adapters = self.config.lora_config is not None
        self.head_target = None if self._is_draft else settings.options.head_target
        self.dtype = self.config.model_config.dtype
        self._settings = settings
        self._options = settings.options
        self._rounding = settings.options.rounding(checkpoint.reader.settings)
        self._in_pytorch = runs_in_pytorch()
        self.device = torch.device(self.config.load_config.device or "cpu") if self._in_pytorch else locate("cuda")
        self.arch = 0 if self._in_pytorch else card_of(self.device).arch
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
        self._arrived: list[tuple[str, int, torch.Tensor]] = []
        self._claimed: set[str] = set()

    def _check_files(self) -> set[str]:
        """Returns the prefixes of the layers that a server has saved as it had packed them."""
        names = self.checkpoint.stored_names
        if not names and self.load_format != "dummy":
            raise ValueError(f"--quantization tuna reads only safetensors files, and found none in {self.checkpoint.folder}")
        if self.load_format in SHARE_FORMATS:
            self.checkpoint.forget_tensors()
        if self.load_format != "sharded_state":
            return set()
        saved = saved_prefixes(names)
        if self.checkpoint.is_quantized and not saved:
            raise ValueError("these shards are in the layout of vLLM's own kernels: save them with --quantization tuna")
        if any(".rounded." in name for name in names):
            raise ValueError("these shards were saved with TUNA_HEAD: save them without it, and set it when you serve them")
        return saved

    def _format_for_noise(self, settings: Settings) -> dict[str, Any]:
        is_declared = self.load_format == "dummy" and self.checkpoint.is_quantized and not settings.options.format
        return declared_format(self.checkpoint.folder) if is_declared else {}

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

    def claim(self, stored: Stored) -> Stored:
        """Marks tensors as those of one of tuna's layers."""
        self._claimed.update(header.name for _, header in stored)
        return stored

    def widened(self, weights: Weights) -> Weights:
        modules = []
        for module, codes in self.checkpoint.quantized_modules():
            if codes.name not in self._claimed and self.role.loads(module):
                self.listing.leave(module)
                modules.append(codes.name.rpartition(".")[0])
        return widened(weights, self.checkpoint, modules, self.device)

    def receive(self, prefix: str, tensor: torch.Tensor) -> None:
        """Notes a tensor that a linear layer will read, so that it can be on the card by then."""
        self.check_shapes()
        block, _ = block_and_path(prefix)
        if block:
            self._arrived.append((block, id(tensor), tensor))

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
        builder = self._builder_for(packer, remedy)
        for list_layer in self._layers:
            list_layer(builder, self.listing)
        return self.listing.as_json(self.config.model_config.hf_config.model_type, self._rounding)

    @functools.cached_property
    def builder(self) -> Builder:
        """The first layer to be packed asks for it. So a first start tunes while the weights are still on the host."""
        bundle = self._given if self._given or self._in_pytorch else self._first_start().bundle(self.list_layers)
        # vLLM keeps compiled graphs under a hash of its config, and a graph names this bundle's weights.
        setting = "tuna_draft_bundle" if self._is_draft else "tuna_bundle"
        self.config.additional_config[setting] = f"{bundle and bundle.digest} {self._settings.options}"
        packer = Packer(bundle, self.device, self.dtype, self._rounding, in_pytorch=self._in_pytorch)
        builder = self._builder_for(packer, "set TUNA_FORMAT")
        self._layers.clear()
        self._arrived.clear()
        return builder

    def _builder_for(self, packer: Packer, remedy: str) -> Builder:
        uploads = Uploads(self._arrived, packer.device)
        return Builder(
            self.checkpoint.reader, self.target, packer, uploads, remedy, self._misfit, "block_rows" in self._noise_format
        )

    def _first_start(self) -> FirstStart:
        config = self.config
        identity = [
            self.checkpoint.version,
            dataclasses.asdict(self._settings.options),
            [vllm.__version__, self.dtype, config.model_config.hf_config.to_dict()],
            self.load_format in SHARE_FORMATS and self.load_format,
            [config.parallel_config.rank, config.parallel_config.world_size, self._is_draft, self._shapes, self.has_adapters],
        ]
        card = card_of(self.device)
        largest_batch = config.scheduler_config.max_num_batched_tokens
        if config.model_config.is_moe:  # experts get the tokens of every replica
            largest_batch *= config.parallel_config.data_parallel_size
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
        if self._noise_format:
            return Target({name: value for name, value in self._noise_format.items() if name != "block_rows"}, ())
        # vLLM gives some heads their target's config, although the user has not asked for that.
        is_unasked = isinstance(self.role, Head) and self.config.speculative_config.draft_model_config.quantization != NAME
        if self.saved or is_unasked:
            return None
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
        parallel = self.config.parallel_config
        flags = ["--tp", str(parallel.tensor_parallel_size), "--act", ACTS[self.dtype]]
        if parallel.enable_expert_parallel:
            flags.append("--ep")
        return NotInBundleError(how_to_tune(fault, self.checkpoint, flags + shapes_flags(self._options)))
