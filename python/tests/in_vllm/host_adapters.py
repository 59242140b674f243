"""vLLM's LoRA products for a CPU, with those for experts, which it has only in Triton."""

from typing import Any

import torch
from torch import Tensor
from vllm.lora.punica_wrapper.punica_cpu import PunicaWrapperCPU


class HostAdapters(PunicaWrapperCPU):
    """Every token has the first adapter."""

    def add_lora_w13(self, y: Tensor, x: Tensor, a: Any, b: Any, ids: Tensor, _: Any, local: Any, *rest: Any, **more: Any) -> Any:
        ids = ids.long() if local is None else local[ids].long()
        y += torch.cat([_product(x[:, None], *factors, ids) for factors in zip(a, b, strict=True)], -1)
        return None, ids, None, None

    def add_lora_w2(
        self, y: Tensor, x: Tensor, a: Any, b: Any, gates: Tensor, _: Any, ids: Tensor, *rest: Any, **more: Any
    ) -> None:
        y += gates[..., None] * _product(x.unflatten(0, ids.shape), a[0], b[0], ids)


def _product(x: Tensor, a: Tensor, b: Tensor, ids: Tensor) -> Tensor:
    return (b[0, ids].float() @ (a[0, ids].float() @ x.float()[..., None]))[..., 0] * (ids >= 0)[..., None]
