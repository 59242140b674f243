"""What a model is to its server: the target, or one of the three kinds of draft that vLLM loads after it."""

import re
from typing import Any

from vllm.model_executor.models.utils import WeightsMapper

from tuna_torch.models.targets import block_and_path, is_of_a_tower

from .headers import Checkpoint

# Heads of other methods read their layers' weights as tensors, which packed ones are not.
HEAD_METHODS = ("eagle", "eagle3", "mtp")


class Role:
    """As it is, that of the target."""

    is_draft = False

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._blocks = {""}  # those that this rank builds, and whatever lies outside them

    def builds(self, prefix: str) -> str:
        """Notes a layer, and returns its name in the checkpoint."""
        self._blocks.add(block_and_path(prefix)[0])
        return prefix

    def loads(self, module: str) -> bool:
        """vLLM drops the tensors of other pipeline stages' blocks."""
        return block_and_path(module)[0] in self._blocks or self._may_be_renamed(module)

    def _may_be_renamed(self, module: str) -> bool:
        return is_of_a_tower(module)


class WholeDraft(Role):
    """A smaller model of its own."""

    is_draft = True

    def builds(self, prefix: str) -> str:
        return super().builds(prefix.removeprefix("draft_model."))


class PredictingBlock(Role):
    """Blocks for multi-token prediction, in the target's checkpoint."""

    is_draft = True

    def _may_be_renamed(self, module: str) -> bool:
        return "mtp" in module


class Head(Role):
    """A few blocks with a checkpoint of their own, such as EAGLE's. That numbers them from 0, and vLLM after the target's."""

    is_draft = True

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        spellings = {re.compile(r"^model\."): "", re.compile(r"^midlayer\."): "layers.0."}
        checkpoint.rename(WeightsMapper(orig_to_new_regex=spellings))
        self._numbers: dict[str, int] = {}

    def builds(self, prefix: str) -> str:
        block, path = block_and_path(prefix)
        if not block:
            return prefix.removeprefix("model.")
        return f"layers.{self._numbers.setdefault(block, len(self._numbers))}.{path}"

    def loads(self, module: str) -> bool:
        return True


def role_of(config: Any, checkpoint: Checkpoint, follows_its_target: bool) -> Role:
    """`config` is the VllmConfig, and `checkpoint` that of the quantisation config which a layer was given."""
    drafting = config.speculative_config
    draft = drafting and drafting.draft_model_config
    if drafting and drafting.method == "draft_model":
        return WholeDraft(checkpoint) if draft is config.model_config else Role(checkpoint)
    if not draft or not follows_its_target:
        return Role(checkpoint)
    if drafting.method == "mtp" and draft.model == config.model_config.model:
        return PredictingBlock(checkpoint)
    return Head(Checkpoint(draft.model, draft.revision))
