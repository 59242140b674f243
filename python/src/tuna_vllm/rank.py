"""What the layers of one worker share: the bundle, the card, and the count of how each is served."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from torch import Tensor
from vllm.config import get_current_vllm_config
from vllm.logger import init_logger

from tuna_bundle import Bundle, NotInBundleError
from tuna_torch import Quantized, Weight
from tuna_torch.gates import Gate
from tuna_torch.kernel import card_of, locate
from tuna_torch.ops import ACTS
from tuna_torch.packer import Packed, Packer, Unpacked
from tuna_torch.quantized import Values
from tuna_torch.targets import convert, pick_format

from .checkpoint import Checkpoint
from .options import Options, how_to_tune, refuse_unsupported

logger = init_logger("vllm.tuna")  # vLLM prints only the loggers under its own name


class Rank:
    """Made as the model's first layer is built, which is before any weight is read."""

    def __init__(self, checkpoint: Checkpoint, options: Options) -> None:
        config = get_current_vllm_config()
        refuse_unsupported(config)
        self.checkpoint = checkpoint
        self.dtype = config.model_config.dtype
        self.device = locate("cuda")
        self._card = card_of(self.device)
        self._bundle = Bundle(options.bundle_path)
        self._shapes_flags = _shapes_flags(config, options)
        self._families = [family for family in self._bundle.families if family.arch == self._card.arch]
        if not self._families:
            raise self._misfit(f"{self._bundle.path} has no code for this card, {self._card.name} (sm_{self._card.arch})")
        self.target = self._pick_target(options)
        with self._explaining():
            self._packer = Packer(self._bundle, self.device, self.dtype, options.act_quant)
        # vLLM keeps compiled graphs under a hash of its config, and a graph names this bundle's weights.
        config.additional_config["tuna_bundle"] = f"{self._bundle.digest} {options.format} {options.act_quant}"
        self._unchecked_shapes: list[dict[str, int]] = []
        self._unpacked = 0
        self._served: Counter[str] = Counter()
        self._left: Counter[str] = Counter()

    def leave(self, prefix: str) -> None:
        """Counts a layer that vLLM's own method runs."""
        self._left[re.sub(r"\.\d+\.", ".*.", prefix)] += 1

    def expect(self, shape: dict[str, int]) -> None:
        """Counts a layer that will be packed. The bundle should have its shape."""
        self._unchecked_shapes.append(shape)
        self._unpacked += 1

    def check_shapes(self) -> None:
        """Called once the whole model is built. A tune that was cut short lacks a few shapes; another split, half or more."""
        layers, self._unchecked_shapes = self._unchecked_shapes, []
        missing = [shape for shape in layers if not any(family.tuned(None, shape) for family in self._families)]
        if missing and 2 * len(missing) >= len(layers):
            example = " ".join(f"{name}={size}" for name, size in missing[0].items())
            raise self._misfit(
                f"{self._bundle.path} is for another model or another --tp: "
                f"it lacks the shapes of {len(missing)} of the {len(layers)} layers, such as {example}"
            )

    def read(self, tensors: Mapping[str, Tensor], n: int | None, k: int) -> Quantized | Values:
        """Reads one module of the checkpoint, whole, on the card."""
        return self.checkpoint.reader.read({name: tensor.to(self.device) for name, tensor in tensors.items()}, n, k)

    def convert(self, weight: Quantized | Values) -> Quantized:
        return convert(weight, self.target, "set TUNA_FORMAT")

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

    def served(self, weights: Sequence[Weight]) -> None:
        """Counts a layer that is packed, and reports after the last."""
        self._served["tuned" if all(weight.tuned for weight in weights) else "near"] += 1
        self._unpacked -= 1
        if self._unpacked == 0:
            self._report()

    def _report(self) -> None:
        left = ", ".join(f"{name} ({count})" for name, count in self._left.items())
        log = logger.warning if self._served["near"] else logger.info
        log(
            "tuna's layers: %d tuned for this card, %d near (with a config of another shape or card), %d left to vLLM%s",
            self._served["tuned"],
            self._served["near"],
            self._left.total(),
            f": {left}" if left else "",
        )

    def _pick_target(self, options: Options) -> dict[str, Any] | None:
        if self.checkpoint.is_quantized and options.format is None:
            return None
        try:
            return pick_format(self._bundle, {"format": options.format} if options.format else {}, "TUNA_FORMAT")
        except ValueError as error:
            raise self._misfit(str(error)) from None

    def _misfit(self, fault: str) -> NotInBundleError:
        return NotInBundleError(how_to_tune(fault, self.checkpoint, self._shapes_flags))


def _shapes_flags(config: Any, options: Options) -> list[str]:
    flags = ["--tp", str(config.parallel_config.tensor_parallel_size), "--act", ACTS[config.model_config.dtype]]
    if config.parallel_config.enable_expert_parallel:
        flags.append("--ep")
    if options.format:
        flags += ["--format", options.format]
    if options.act_quant:
        flags += ["--act-quant", options.act_quant]
    return flags
