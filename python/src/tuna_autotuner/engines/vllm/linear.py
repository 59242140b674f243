"""vLLM's linear layers on `gemm`."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from vllm.model_executor.layers.linear import LinearMethodBase, register_weight_loader_v2_supported_method
from vllm.model_executor.parameter import ModelWeightParameter

from tuna_torch import Quantized, Weight, matmul
from tuna_torch.checkpoint.reader import naming
from tuna_torch.models.listing import Listing
from tuna_torch.runtime.gates import Gate
from tuna_torch.weights.slicing import fuse, take_columns, take_rows

from .builder import Builder
from .headers import Stored
from .inbox import Inbox
from .rank import Rank
from .saved import SAVED_WITH_ITS_GATE, describe_when_saved, restore
from .shares import Share, noise, rounded


@register_weight_loader_v2_supported_method
class TunaLinearMethod(LinearMethodBase):
    """Serves one layer. Once that is loaded, its `weight` is a `Pieces`."""

    def __init__(self, rank: Rank, prefix: str, stored: Stored) -> None:
        self._rank = rank
        self._prefix = prefix
        self._stored = stored
        self.share: Share = {}
        self._gate: Gate | None = None
        self._on_fusing: Callable[[], None] = lambda: None

    def create_weights(
        self,
        layer: nn.Module,
        input_size_per_partition: int,
        output_partition_sizes: list[int],
        input_size: int,
        output_size: int,
        params_dtype: torch.dtype,
        **extra_weight_attrs: Any,
    ) -> None:
        self._n = sum(output_partition_sizes)
        self._k = input_size_per_partition
        self._whole_k = input_size
        self._vllm_loader: Callable[..., None] = extra_weight_attrs["weight_loader"]
        self._inbox = Inbox(layer, self._stored, params_dtype)
        self._inbox.open(self._receive)
        if self._rank.load_format == "dummy":
            self.share["weight"] = noise(params_dtype, self._n, self._k)
        self._rank.expect({"n": self._n, "k": self._k}, functools.partial(self._list, layer))

    def _receive(self, name: str, param: nn.Parameter, loaded_weight: Tensor, loaded_shard_id: Hashable = None) -> None:
        self._rank.receive(self._prefix, loaded_weight)
        self._inbox.parts[loaded_shard_id][name] = loaded_weight

    def offer_gate(self, gate: Gate, on_fusing: Callable[[], None]) -> None:
        """`on_fusing` is called if the kernel takes the gate, and must remove the model's own."""
        self._gate = gate
        self._on_fusing = on_fusing

    def process_weights_after_loading(self, layer: Any) -> None:
        pieces = self._build(layer, self._rank.builder)
        self._inbox.close()
        self.share.clear()
        layer.weight = pieces
        describe_when_saved(layer, self._prefix, self._rank.arch)
        if pieces.packed()[0].has_gate:
            self._on_fusing()
        self._rank.served(pieces.packed())

    def apply(self, layer: nn.Module, x: Tensor, bias: Tensor | None = None) -> Tensor:
        y = layer.weight(x)
        return y if bias is None else y.add_(bias)

    def _list(self, layer: Any, builder: Builder, listing: Listing) -> None:
        if self._inbox.was_passed_over:
            return
        for weight in self._build(layer, builder).packed():
            listing.add([self._prefix], weight)

    def _build(self, layer: Any, builder: Builder) -> "Pieces":
        with naming(self._prefix):
            if self.share:
                return self._from_share(builder)
            parts = {shard: builder.read(tensors, self._whole_k) for shard, tensors in self._inbox.received().items()}
            return _pieces(self._shares(layer, parts), builder, self._gate)

    def _from_share(self, builder: Builder) -> "Pieces":
        packed = restore(self.share, builder.packer)
        if not packed:
            return _pieces([rounded(self.share["weight"], builder)], builder, self._gate)
        if self._gate is None and any(weight.has_gate for weight in packed.values()):
            raise ValueError(SAVED_WITH_ITS_GATE)
        on_card = {
            name: tensor.to(builder.device) for name, tensor in self.share.items() if name.endswith((".weight", "factors"))
        }
        dense = {name.removesuffix(".weight"): _dense(tensor) for name, tensor in on_card.items() if name.endswith(".weight")}
        pieces = {**packed, **dense}
        return Pieces([pieces[name] for name in sorted(pieces)], on_card.get("weight.factors"))

    def _shares(self, layer: Any, parts: dict[Hashable, Quantized | Tensor]) -> list[Quantized | Tensor]:
        """Returns what this rank holds of each part, in the order of the layer's rows."""
        if self._k < self._whole_k:
            (whole,) = parts.values()
            columns = self._load_numbers(layer, None, whole_shape=(1, self._whole_k), shape=(1, self._k))
            assert isinstance(whole, Quantized)
            return [take_columns(whole, int(columns[0]), self._k)]
        shares = {}
        filled = torch.zeros(self._n, dtype=torch.int64)
        for shard, part in parts.items():
            whole_n = len(part) if isinstance(part, Tensor) else part.n
            numbers = self._load_numbers(layer, shard, whole_shape=(whole_n, 1), shape=(self._n, 1))
            places = (numbers >= 0).nonzero().flatten()
            filled[places] += 1
            shares[int(places[0])] = part[numbers[places]] if isinstance(part, Tensor) else take_rows(part, numbers[places])
        if not (filled == 1).all():
            raise ValueError(f"the checkpoint gives {int((filled == 1).sum())} of its {self._n} rows")
        return [shares[place] for place in sorted(shares)]

    def _load_numbers(self, layer: Any, shard: Hashable, whole_shape: tuple[int, int], shape: tuple[int, int]) -> Tensor:
        """Has vLLM's loader cut a stand-in whose values are its row or column numbers. The places that it skips get -1.

        So the split is always vLLM's own, with its copies of key-value heads and each model's exceptions.
        """
        share = ModelWeightParameter(data=torch.full(shape, -1), input_dim=1, output_dim=0, weight_loader=self._vllm_loader)
        share.tp_rank = layer.tp_rank
        share.tp_size = layer.tp_size
        whole = torch.arange(max(whole_shape)).view(whole_shape)
        self._vllm_loader(share, whole, *([] if shard is None else [shard]))
        return share.data.flatten()


class Pieces(nn.Module):
    """A layer's weight: one piece, or one for each part if their formats differ. `factors` are `fuse`'s, for each row."""

    def __init__(self, pieces: Sequence[Weight | nn.Linear], factors: Tensor | None) -> None:
        super().__init__()
        self.pieces = nn.ModuleList(pieces)
        self.register_buffer("factors", factors)
        # Latent attention reads these from a layer's weight.
        packed = self.packed()[0]
        self.dtype = packed.dtype
        self.device = packed.device

    def packed(self) -> list[Weight]:
        return [piece for piece in self.pieces if isinstance(piece, Weight)]

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous()
        products = [matmul(x, piece) if isinstance(piece, Weight) else piece(x) for piece in self.pieces]
        y = products[0] if len(products) == 1 else torch.cat(products, dim=-1)
        return y if self.factors is None else y.mul_(self.factors)


def _pieces(shares: Sequence[Quantized | Tensor], builder: Builder, gate: Gate | None) -> Pieces:
    quantized = [share for share in shares if isinstance(share, Quantized)]
    if len(quantized) < len(shares) or any(share.attributes != quantized[0].attributes for share in quantized):
        return Pieces([_dense(share) if isinstance(share, Tensor) else builder.pack(share) for share in shares], None)
    fused, factors = fuse(quantized)
    if gate and (factors == 1).all() and (gated := builder.pack_gated(fused, gate)):
        return Pieces([gated], None)
    by_row = factors.repeat_interleave(torch.tensor([share.n for share in quantized]))
    return Pieces([builder.pack(fused)], None if (factors == 1).all() else by_row.to(builder.device))


def _dense(values: Tensor) -> nn.Linear:
    layer = nn.Linear(values.shape[1], values.shape[0], bias=False, device="meta")
    layer.weight = nn.Parameter(values, requires_grad=False)
    return layer
