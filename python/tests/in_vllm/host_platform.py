"""The platform on which tuna lists a model, with attention that PyTorch computes."""

from typing import Any

from tuna_autotuner.engines.vllm.cardless import CardlessPlatform


class HostPlatform(CardlessPlatform):
    @classmethod
    def get_attn_backend_cls(cls, *arguments: Any, **options: Any) -> str:
        return "host_attention.HostBackend"

    @classmethod
    def get_punica_wrapper(cls) -> str:
        return "host_adapters.HostAdapters"

    @classmethod
    def is_pin_memory_available(cls) -> bool:
        return False

    @classmethod
    def get_device_communicator_cls(cls) -> str:
        return "host_exchange.HostExchange"
