"""A platform on which vLLM builds and loads a model with no GPU and none of its compiled ops. It runs no attention."""

from typing import Any

import vllm.platforms
from vllm.platforms.interface import Platform, PlatformEnum


class CardlessPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = "cpu"
    device_type = "cpu"
    dispatch_key = "CPU"
    dist_backend = "gloo"
    simple_compile_backend = "eager"

    @classmethod
    def get_device_name(cls, device_id: int = 0) -> str:
        return "cpu"

    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        vllm_config.compilation_config.custom_ops = ["none"]  # each op's PyTorch version

    @classmethod
    def get_attn_backend_cls(cls, *arguments: Any, **options: Any) -> str:
        return f"{__package__}.no_attention.Backend"

    @classmethod
    def activate(cls) -> None:
        """Call this before importing any other part of vLLM, since each keeps the platform that it first sees."""
        vllm.platforms.current_platform = cls()
