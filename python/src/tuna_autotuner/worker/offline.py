"""Lets Triton specialise and compile for a card that this process cannot see."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

WARP_SIZE = 32


class OfflineDriver:
    """The part of Triton's driver that is asked before a kernel is loaded."""

    def __init__(self, arch: int, card: Mapping[str, Any]) -> None:
        self.target = GPUTarget("cuda", arch, WARP_SIZE)
        limits = {"max_shared_mem": card.get("max_shared"), "multiprocessor_count": card.get("sms")}
        self.utils = SimpleNamespace(
            get_device_properties=lambda _device: {**limits, "max_num_regs": 1 << 16, "warpSize": WARP_SIZE}
        )

    def get_current_target(self) -> Any:
        return self.target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: int) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("meta")


def compile_for(arch: int, card: Mapping[str, Any] | None = None) -> None:
    """`card` has the limits that libraries ask about."""
    triton.runtime.driver.set_active(OfflineDriver(arch, card or {}))
