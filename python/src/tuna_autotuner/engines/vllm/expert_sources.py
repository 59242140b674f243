"""The two ways in which vLLM loads a block's experts, each ending in the stacks of their two products."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from tuna_torch import Quantized, from_mxfp4, stack
from tuna_torch.runtime.experts import stack_parts
from tuna_torch.runtime.packer import Unpacked
from tuna_torch.weights.quantized import Values
from tuna_torch.weights.slicing import take_columns, take_rows

from .headers import Stored, is_plain
from .inbox import Inbox
from .rank import Rank

_OF_ONE_EXPERT = re.compile(r"\d+\.\w+\.(.+)")
_AS_ONE_TENSOR = "its experts are quantised as one tensor, in a format that tuna cannot read"


@dataclass(frozen=True)
class Sizes:
    """Of this rank's share."""

    experts: int
    hidden: int
    inner: int


class OneByOne:
    """vLLM passes each expert's tensors whole, as w1 for its gate, w3 for its up and w2 for its down projection."""

    def __init__(self, rank: Rank, layer: Any, stored: Stored, sizes: Sizes) -> None:
        self._rank = rank
        self._sizes = sizes
        self._moe = layer.moe_config
        self._local_ids = range(sizes.experts) if layer.expert_map is None else layer.expert_map.tolist()
        named = [(match[1], header) for name, header in stored if (match := _OF_ONE_EXPERT.fullmatch(name))]
        if len(named) < len(stored) and not is_plain(stored):
            raise ValueError(_AS_ONE_TENSOR)
        self._inbox = Inbox(layer, named, rank.dtype)
        self._inbox.open(self._receive, "w13_")
        self._inbox.open(self._receive, "w2_")

    def _receive(
        self,
        name: str,
        param: nn.Parameter,
        loaded_weight: Tensor,
        weight_name: str,
        shard_id: str,
        expert_id: int,
        return_success: bool = False,
    ) -> bool:
        self._rank.check_shapes()
        # A few models pass a run of experts at once.
        tensors = loaded_weight.unbind() if loaded_weight.dim() == 3 else [loaded_weight]
        for expert, tensor in enumerate(tensors, expert_id):
            if self._local_ids[expert] >= 0:
                self._inbox.parts[self._local_ids[expert], shard_id][name] = tensor
        return self._local_ids[expert_id] >= 0

    def read(self) -> tuple[Unpacked, Unpacked]:
        parts = self._inbox.close()
        hidden, inner = self._sizes.hidden, self._sizes.inner
        whole_inner = inner * self._moe.tp_size
        first = inner * self._moe.tp_rank

        def read(expert: int, shard: str, n: int, k: int) -> Quantized:
            if (expert, shard) not in parts:
                raise ValueError(f"the checkpoint lacks {shard} of this rank's expert {expert}")
            return self._rank.convert(self._rank.read(parts.pop((expert, shard)), n, k))

        rows = torch.arange(first, first + inner)
        shards = ("w1", "w3") if self._moe.is_act_and_mul else ("w1",)
        experts = range(self._sizes.experts)
        ups = ([take_rows(read(expert, shard, whole_inner, hidden), rows) for shard in shards] for expert in experts)
        downs = ([take_columns(read(expert, "w2", hidden, whole_inner), first, inner)] for expert in experts)
        return stack_parts(ups), stack_parts(downs)


class GptOssStacks:
    """vLLM's gpt-oss cuts out the rank's share of all experts itself, and copies it into parameters of that size."""

    def __init__(self, rank: Rank, layer: Any, stored: Stored, sizes: Sizes) -> None:
        self._rank = rank
        self._layer = layer
        self._is_plain = is_plain(stored)
        if not self._is_plain and rank.checkpoint.reader.method != "mxfp4":
            raise ValueError(_AS_ONE_TENSOR)
        self._in_checkpoint = {name for name, _ in stored}
        if sizes.inner % 32:
            raise ValueError(f"each rank would hold k = {sizes.inner}, which is not a multiple of 32: use expert parallelism")
        for product, n, k in ("w13", 2 * sizes.inner, sizes.hidden), ("w2", sizes.hidden, sizes.inner):
            self._add(f"{product}_bias", torch.zeros(sizes.experts, n, dtype=rank.dtype))
            if self._is_plain:  # on the host, so that the card never holds more than one block in 16 bits
                device = "meta" if rank.is_listing else "cpu"
                self._add(f"{product}_weight", torch.empty(sizes.experts, n, k, dtype=rank.dtype, device=device))
            else:  # a listing checks the scales' values too
                device = "cpu" if rank.is_listing else rank.device
                self._add(f"{product}_weight", torch.empty(sizes.experts, n, k // 2, dtype=torch.uint8))
                self._add(f"{product}_weight_scale", torch.empty(sizes.experts, n, k // 32, dtype=torch.uint8, device=device))

    def _add(self, name: str, data: Tensor) -> None:
        if name not in self._in_checkpoint:  # vLLM would leave the parameter as it is, and say nothing
            raise ValueError(f"the checkpoint lacks its {name}")
        parameter = nn.Parameter(data, requires_grad=False)
        parameter.weight_loader = self._receive
        self._layer.register_parameter(name, parameter)

    def _receive(self, param: nn.Parameter, loaded_weight: Tensor, **unused: Any) -> None:
        self._rank.check_shapes()
        if loaded_weight.shape != param.shape:
            raise ValueError(f"gpt-oss's experts come with shape {list(loaded_weight.shape)}, and need {list(param.shape)}")
        param.data.copy_(loaded_weight)

    def read(self) -> tuple[Unpacked, Unpacked]:
        return self._stack("w13"), self._stack("w2")

    def _stack(self, product: str) -> Unpacked:
        weights = self._take(f"{product}_weight")
        experts: Iterable[Quantized | Values]
        if self._is_plain:
            experts = map(Values, weights)
        else:
            experts = map(from_mxfp4, weights.unflatten(-1, (-1, 16)), self._take(f"{product}_weight_scale"))
        return Unpacked(stack([self._rank.convert(expert) for expert in experts]), self._take(f"{product}_bias"))

    def _take(self, name: str) -> Tensor:
        data = getattr(self._layer, name).data
        delattr(self._layer, name)
        return data
