"""A platform for vLLM that needs no compiled ops: PyTorch on the host."""

from typing import Any

from vllm.platforms.interface import Platform, PlatformEnum


class HostPlatform(Platform):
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
        return "host_attention.HostBackend"
