"""vLLM's routed experts on `moe`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from vllm.model_executor.layers.fused_moe import FusedMoEMethodBase

from tuna_torch import Weight
from tuna_torch.checkpoint.reader import naming
from tuna_torch.models.listing import Listing
from tuna_torch.models.targets import block_and_path
from tuna_torch.runtime.experts import Routed
from tuna_torch.runtime.gates import Gate, gate_of, gated, gelu_tanh
from tuna_torch.runtime.packer import Packed

from .adapted_experts import modular_kernel
from .builder import Builder
from .expert_sources import AlreadyCut, GptOssStacks, OneByOne, Sizes
from .headers import Checkpoint, Stored
from .options import SHARE_FORMATS
from .rank import Rank
from .saved import SAVED_WITH_ITS_GATE, describe_when_saved, restore
from .shares import Share

# What goes between the two products, by the values of vLLM's MoEActivation.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": Gate("silu").apply,
    "gelu": gated(functional.gelu),
    "gelu_tanh": Gate("gelu_tanh").apply,
    "swigluoai": Gate("swiglu_oai", alternates=True).apply,
    "silu_no_mul": functional.silu,
    "gelu_no_mul": functional.gelu,
    "gelu_tanh_no_mul": gelu_tanh,
    "relu2_no_mul": lambda x: functional.relu(x).square_(),
}
_OF_A_MODULAR_CALL = ("activation", "global_num_experts", "expert_map", "apply_router_weight_on_input")


def stored_experts(checkpoint: Checkpoint, prefix: str) -> Stored:
    """Lists the tensors of a block's routed experts, by what follows "experts.". Models differ in what precedes it."""
    block, _ = block_and_path(prefix)
    of_block = checkpoint.under([block] if block else [])
    return [(f".{name}".partition(".experts.")[2], header) for name, header in of_block if ".experts." in f".{name}"]


def why_unsupported(layer: Any) -> str | None:
    if layer.activation.value not in ACTIVATIONS or layer.swiglu_limit is not None:
        return f"tuna lacks its experts' activation, {layer.activation.value} with the limit {layer.swiglu_limit}"
    if layer.moe_config.has_bias != (layer.activation.value == "swigluoai"):
        return "tuna runs experts with biases, or with alternating gate and up rows, only as gpt-oss has them"
    return None


class TunaExpertsMethod(FusedMoEMethodBase):
    """Serves one block's experts. vLLM routes the tokens, runs any shared experts, and sums over the ranks."""

    def __init__(self, rank: Rank, prefix: str, stored: Stored, moe: Any) -> None:
        super().__init__(moe)
        self._rank = rank
        self._prefix = prefix
        self._stored = stored
        self.share: Share = {}

    def create_weights(
        self,
        layer: nn.Module,
        num_experts: int,
        hidden_size: int,
        intermediate_size_per_partition: int,
        params_dtype: torch.dtype,
        **extra_weight_attrs: Any,
    ) -> None:
        sizes = Sizes(num_experts, hidden_size, intermediate_size_per_partition)
        with naming(self._prefix):
            self._source = self._source_for(layer, sizes)
            if self._rank.has_adapters and (self._source.inner != sizes.inner or self.moe.experts_per_token > num_experts):
                raise ValueError("LoRA needs unpadded experts, and on each rank as many as a token picks: use fewer ranks")
        shape = {"n": hidden_size, "k": self._source.inner, "experts": num_experts}
        self._rank.expect(shape, functools.partial(self._list, layer))

    def _source_for(self, layer: Any, sizes: Sizes) -> AlreadyCut | GptOssStacks | OneByOne:
        if self._rank.load_format in SHARE_FORMATS:
            return AlreadyCut(self._rank, layer, self.share, sizes)
        return (GptOssStacks if self.moe.has_bias else OneByOne)(self._rank, layer, self._stored, sizes)

    def process_weights_after_loading(self, layer: Any) -> None:
        up, down = self._build(layer, self._rank.builder)
        self._source.close()
        layer.routed = Routed(up, down, ACTIVATIONS[layer.activation.value], layer.expert_map)
        if self._rank.has_adapters:
            self.moe_kernel = modular_kernel(layer, up.weight, down.weight)
        describe_when_saved(layer, self._prefix, self._rank.arch)
        self._rank.served([up.weight, down.weight])

    def _list(self, layer: Any, builder: Builder, listing: Listing) -> None:
        for product in self._build(layer, builder):
            # A token may pick every expert of the rank, but no more.
            listing.add([self._prefix], product.weight, min(self.moe.experts_per_token, product.weight.shape[0]))

    def _build(self, layer: Any, builder: Builder) -> tuple[Packed, Packed]:
        with naming(self._prefix):
            if packed := restore(self.share, builder.packer):
                return self._as_saved("up", packed, builder), self._as_saved("down", packed, builder)
            gate = None if self._rank.has_adapters else gate_of(ACTIVATIONS[layer.activation.value])
            return builder.pack_experts(*self._source.read(builder), gate)

    def _as_saved(self, product: str, packed: Mapping[str, Weight], builder: Builder) -> Packed:
        weight = packed[f"routed.{product}"]
        if weight.has_gate and self._rank.has_adapters:
            raise ValueError(SAVED_WITH_ITS_GATE)
        # Each table was saved with the row that Routed adds to it.
        tables = (self.share.get(f"routed.{product}_{table}") for table in ("bias", "factors"))
        return Packed(weight, *(None if table is None else table[:-1].to(builder.device) for table in tables))

    def maybe_make_prepare_finalize(self, *unused: Any, **also_unused: Any) -> None:
        return None  # vLLM then gathers the tokens of data-parallel ranks itself

    def get_fused_moe_quant_config(self, layer: nn.Module) -> None:
        return None  # it describes weights to vLLM's own kernels

    def apply(self, layer: Any, x: Tensor, topk_weights: Tensor, topk_ids: Tensor, *unused: Any, **also_unused: Any) -> Tensor:
        if self.moe_kernel is not None:
            options = {name: getattr(layer, name) for name in _OF_A_MODULAR_CALL}
            return self.moe_kernel.apply(x, layer.w13_weight, layer.w2_weight, topk_weights, topk_ids, **options)
        if layer.apply_router_weight_on_input:  # such models route a token to one expert
            return layer.routed(x * topk_weights.to(x.dtype), topk_ids, torch.ones_like(topk_weights))
        return layer.routed(x, topk_ids, topk_weights)
