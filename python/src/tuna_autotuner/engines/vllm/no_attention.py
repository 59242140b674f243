"""An attention backend for a model that is built and never run."""

from typing import Any

from vllm.v1.attention.backend import AttentionBackend
from vllm.v1.attention.backends.mla.prefill.registry import MLAPrefillBackendEnum, register_mla_prefill_backend


class Backend(AttentionBackend):
    accept_output_buffer = True

    @staticmethod
    def get_name() -> str:
        return "CUSTOM"

    @staticmethod
    def get_impl_cls() -> type:
        return Attention


# With no card to choose by, latent attention takes FlashAttention for its prompts.
@register_mla_prefill_backend(MLAPrefillBackendEnum.FLASH_ATTN)
class Attention:
    supports_quant_query_input = False
    is_sparse = False
    dcp_world_size = 1

    def __init__(self, *arguments: Any, **options: Any) -> None:
        """It has no state."""

    @staticmethod
    def get_name() -> str:
        return Backend.get_name()
