"""The gather and the scatter between data-parallel ranks, which vLLM has only for NCCL. All ranks have as many tokens."""

from typing import Any

from torch import Tensor
from vllm.distributed.device_communicators.base_device_communicator import DeviceCommunicatorBase


class HostExchange(DeviceCommunicatorBase):
    def dispatch_router_logits(self, tokens: Tensor, scores: Tensor, *unused: Any, **also_unused: Any) -> tuple[Tensor, Tensor]:
        return self.all_gather(tokens, 0), self.all_gather(scores, 0)

    def combine(self, sums: Tensor, *unused: Any, **also_unused: Any) -> Tensor:
        return self.all_reduce(sums.contiguous()).chunk(self.world_size)[self.rank_in_group]
