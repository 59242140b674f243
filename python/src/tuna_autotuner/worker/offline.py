"""Lets Triton specialise and compile for a card that this process cannot see."""

from typing import Any

import triton
from triton.backends.compiler import GPUTarget

WARP_SIZE = 32


class OfflineDriver:
    """The part of Triton's driver that is asked before a kernel is loaded."""

    def __init__(self, arch: int) -> None:
        self.target = GPUTarget("cuda", arch, WARP_SIZE)

    def get_current_target(self) -> Any:
        return self.target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, _device: int) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("meta")


def compile_for(arch: int) -> None:
    triton.runtime.driver.set_active(OfflineDriver(arch))
