"""What vLLM asks of a quantisation method.

Every vLLM process imports this, so the rest of tuna is imported only once --quantization tuna is given.
"""

from typing import Any

import torch
from torch import nn
from vllm.model_executor.layers.quantization.base_config import QuantizationConfig

NAME = "tuna"


class TunaConfig(QuantizationConfig):
    """It is made in the server's first process, and pickled for the workers."""

    def __init__(self) -> None:
        super().__init__()
        self.rank: Any = None
        self.kv_cache_scheme: Any = None

    @classmethod
    def get_name(cls) -> str:
        return NAME

    @classmethod
    def get_supported_act_dtypes(cls) -> list[torch.dtype]:
        return [torch.float16, torch.bfloat16]

    @classmethod
    def get_min_capability(cls) -> int:
        return 70

    @staticmethod
    def get_config_filenames() -> list[str]:
        return []  # a 16-bit checkpoint has none

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TunaConfig":
        return cls()  # vLLM has reworded the settings by now, so they are read from the files again

    @classmethod
    def override_quantization_method(cls, hf_quant_cfg: Any, user_quant: str | None, hf_config: Any = None) -> str | None:
        return NAME if user_quant == NAME else None

    def maybe_update_config(self, model_name: str, hf_config: Any = None, revision: str | None = None) -> None:
        from .cache_scales import cache_scheme
        from .headers import Checkpoint
        from .options import Settings

        self.checkpoint = Checkpoint(model_name, revision)
        self.kv_cache_scheme = cache_scheme(self.checkpoint)
        self.settings = Settings.from_environment(self.checkpoint)

    def apply_vllm_mapper(self, hf_to_vllm_mapper: Any) -> None:
        self._notice_a_draft()
        self.checkpoint.rename(hf_to_vllm_mapper)

    def _notice_a_draft(self) -> None:
        """vLLM builds a draft with its target's config, once the target has loaded. It has its own layers and names."""
        if self.rank is not None and self.rank.has_loaded and self.rank.has_a_draft:
            self.rank = None
            self.checkpoint.undo_renaming()

    @staticmethod
    def get_cache_scale_mapper() -> Any:
        """This is the one renaming that every supported release applies."""
        from .inbox import without_dots

        return QuantizationConfig.get_cache_scale_mapper() | without_dots()

    @staticmethod
    def get_checkpoint_weight_mapper() -> Any:
        """vLLM's own would drop g_idx, which act-order weights need."""
        from vllm.model_executor.models.utils import WeightsMapper

        return WeightsMapper()

    def get_quant_method(self, layer: nn.Module, prefix: str) -> Any:
        from .building import rank_for
        from .dispatch import is_attention, method_for
        from .loaders import take_part_in_loading

        if not is_attention(layer):  # vLLM asks about those again, once their model has loaded
            self._notice_a_draft()
        if self.rank is None:
            self.rank = rank_for(self)
            take_part_in_loading()
        return method_for(self.rank, self, layer, self.rank.role.builds(prefix))
