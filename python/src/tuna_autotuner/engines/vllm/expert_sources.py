"""The ways in which vLLM loads a block's experts, each ending in the stacks of their two products."""

import functools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from tuna_torch import Quantized, from_mxfp4, stack
from tuna_torch.runtime.experts import stack_parts
from tuna_torch.runtime.packer import Unpacked
from tuna_torch.weights.quantized import Values
from tuna_torch.weights.slicing import take_columns, take_rows

from .builder import Builder
from .headers import Stored, is_plain
from .inbox import Inbox
from .rank import Rank
from .shares import Share, noise, rounded

_OF_ONE_EXPERT = re.compile(r"\d+\.\w+\.(.+)")
_BLOCK = 32  # of MXFP4
_SCALE_OF_ONE = 127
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
        self.inner = sizes.inner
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

    def read(self, builder: Builder) -> tuple[Unpacked, Unpacked]:
        parts = self._inbox.received()
        hidden, inner = self._sizes.hidden, self._sizes.inner
        whole_inner = inner * self._moe.tp_size
        first = inner * self._moe.tp_rank
        experts = range(self._sizes.experts)

        def read(shard: str, n: int, k: int) -> Iterator[Quantized]:
            if lacking := [expert for expert in experts if (expert, shard) not in parts]:
                raise ValueError(f"the checkpoint lacks {shard} of this rank's expert {lacking[0]}")
            return builder.read_experts([parts[expert, shard] for expert in experts], n, k)

        rows = torch.arange(first, first + inner, device="cpu")
        shards = ("w1", "w3") if self._moe.is_act_and_mul else ("w1",)
        by_expert = zip(*(read(shard, whole_inner, hidden) for shard in shards), strict=True)
        ups = ([part if inner == whole_inner else take_rows(part, rows) for part in expert] for expert in by_expert)
        downs = ([take_columns(expert, first, inner)] for expert in read("w2", hidden, whole_inner))
        return stack_parts(ups), stack_parts(downs)

    def close(self) -> None:
        self._inbox.close()


class GptOssStacks:
    """vLLM's gpt-oss cuts out the rank's share of all experts itself. They all stay on the host until they are packed."""

    def __init__(self, rank: Rank, layer: Any, stored: Stored, sizes: Sizes) -> None:
        self._rank = rank
        self._layer = layer
        self._is_plain = is_plain(stored)
        if not self._is_plain and rank.checkpoint.reader.method != "mxfp4":
            raise ValueError(_AS_ONE_TENSOR)
        self._in_checkpoint = {name for name, _ in stored}
        self._tensors: dict[str, Tensor] = {}
        self._sizes = sizes
        # A rank takes whole blocks of scales. The last ones then have fewer, and are padded with zeros.
        self.inner = inner = sizes.inner if self._is_plain else _BLOCK * math.ceil(sizes.inner / _BLOCK)
        for product, n, k in ("w13", 2 * inner, sizes.hidden), ("w2", sizes.hidden, inner):
            self._add(f"{product}_bias", torch.zeros(sizes.experts, n, dtype=rank.dtype))
            if self._is_plain:  # vLLM copies these into their parameters
                device = "meta" if rank.device.type == "meta" else "cpu"
                self._add(f"{product}_weight", torch.empty(sizes.experts, n, k, dtype=rank.dtype, device=device))
            else:  # it hands these over, still mapped from their files, so a view of one byte stands for each
                byte = torch.zeros((), dtype=torch.uint8)
                self._add(f"{product}_weight", byte.expand(sizes.experts, n, k // 2))
                self._add(f"{product}_weight_scale", byte.expand(sizes.experts, n, k // _BLOCK))

    def _add(self, name: str, data: Tensor) -> None:
        if name not in self._in_checkpoint:  # vLLM would leave the parameter as it is, and say nothing
            raise ValueError(f"the checkpoint lacks its {name}")
        parameter = nn.Parameter(data, requires_grad=False)
        parameter.weight_loader = functools.partial(self._receive, name)
        self._layer.register_parameter(name, parameter)
        self._tensors[name] = data

    def _receive(self, name: str, param: nn.Parameter, loaded_weight: Tensor, **unused: Any) -> None:
        self._rank.check_shapes()
        if self._sizes.inner % _BLOCK and loaded_weight.dim() == param.dim() and name != "w2_bias":
            loaded_weight = _padded(loaded_weight, 1 if name.startswith("w13") else 2, param.shape, name.endswith("scale"))
        if loaded_weight.shape != param.shape:
            raise ValueError(f"gpt-oss's experts come with shape {list(loaded_weight.shape)}, and need {list(param.shape)}")
        self._tensors[name] = loaded_weight.to(param.dtype)

    def read(self, builder: Builder) -> tuple[Unpacked, Unpacked]:
        return self._stack("w13", builder), self._stack("w2", builder)

    def _stack(self, product: str, builder: Builder) -> Unpacked:
        weights = self._tensors[f"{product}_weight"]
        experts: Iterable[Quantized | Values]
        if self._is_plain:
            experts = map(Values, weights)
        else:
            scales = self._tensors[f"{product}_weight_scale"]
            if builder.device.type != "meta":  # a listing checks the scales' values too
                scales = scales.to(builder.device)
            experts = map(from_mxfp4, weights.to(builder.device).unflatten(-1, (-1, 16)), scales)
        return Unpacked(stack([builder.convert(expert) for expert in experts]), self._tensors[f"{product}_bias"])

    def close(self) -> None:
        for name in self._tensors:
            delattr(self._layer, name)
        self._tensors.clear()


class AlreadyCut:
    """A load format gives the rank's share of all experts in 16 bits, as vLLM's own parameters would hold it."""

    def __init__(self, rank: Rank, layer: Any, share: Share, sizes: Sizes) -> None:
        self._share = share
        self.inner = sizes.inner
        if rank.load_format == "dummy":
            up_rows = sizes.inner * (2 if layer.moe_config.is_act_and_mul else 1)
            for product, n, k in ("w13", up_rows, sizes.hidden), ("w2", sizes.hidden, sizes.inner):
                share[f"{product}_weight"] = noise(rank.dtype, sizes.experts, n, k)
                if layer.moe_config.has_bias:
                    share[f"{product}_bias"] = noise(rank.dtype, sizes.experts, n)

    def read(self, builder: Builder) -> tuple[Unpacked, Unpacked]:
        return self._stack("w13", builder), self._stack("w2", builder)

    def _stack(self, product: str, builder: Builder) -> Unpacked:
        return Unpacked(rounded(self._share[f"{product}_weight"], builder), self._share.get(f"{product}_bias"))

    def close(self) -> None:
        self._share.clear()


def _padded(tensor: Tensor, axis: int, shape: torch.Size, is_scale: bool) -> Tensor:
    """Zeros get the least of the real scales, so that they widen no row's range."""
    missing = list(tensor.shape)
    missing[axis] = shape[axis] - tensor.shape[axis]
    if missing[axis] <= 0:
        return tensor
    filler = (int(tensor.min()) if tensor.numel() else _SCALE_OF_ONE) if is_scale else 0
    return torch.cat([tensor, tensor.new_full(missing, filler)], axis)
