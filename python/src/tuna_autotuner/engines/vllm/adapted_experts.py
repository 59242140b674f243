"""Routed experts with LoRA. vLLM adds adapters only to a "modular kernel", and has Triton kernels for the adapters' products."""

from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.layers.fused_moe.all2all_utils import maybe_make_prepare_finalize
from vllm.model_executor.layers.fused_moe.config import FUSED_MOE_UNQUANTIZED_CONFIG
from vllm.model_executor.layers.fused_moe.experts.lora_experts_mixin import LoRAExpertsMixin
from vllm.model_executor.layers.fused_moe.modular_kernel import FusedMoEActivationFormat, FusedMoEExpertsModular, FusedMoEKernel
from vllm.model_executor.layers.fused_moe.topk_weight_and_reduce import TopKWeightAndReduceNoOP

from tuna_torch import Weight
from tuna_torch.runtime.experts import Routed


def modular_kernel(layer: Any, up: Weight, down: Weight) -> Any:
    # vLLM reads only the shapes and the device of these.
    one = torch.empty((), dtype=up.dtype, device=up.device)
    layer.w13_weight = one.expand(up.shape)
    layer.w2_weight = one.expand(down.shape)
    exchange = maybe_make_prepare_finalize(layer.moe_config, FUSED_MOE_UNQUANTIZED_CONFIG, allow_new_interface=True)
    return FusedMoEKernel(exchange, AdaptedExperts(layer.moe_config, layer.routed))


def _always(*unused: Any) -> bool:
    return True


class AdaptedExperts(LoRAExpertsMixin, FusedMoEExpertsModular):
    # vLLM asks these only to choose among its own kernels.
    _supports_current_device = _supports_no_act_and_mul = _supports_quant_scheme = staticmethod(_always)
    _supports_activation = _supports_parallel_config = staticmethod(_always)

    def __init__(self, moe: Any, routed: Routed) -> None:
        super().__init__(moe, FUSED_MOE_UNQUANTIZED_CONFIG)
        self._routed = routed

    @staticmethod
    def activation_format() -> Any:
        return FusedMoEActivationFormat.Standard

    def finalize_weight_and_reduce_impl(self) -> Any:
        return TopKWeightAndReduceNoOP()

    def workspace_shapes(self, tokens: int, rows: int, hidden: int, *unused: Any) -> tuple[tuple[int, ...], ...]:
        """The last is the output's. The products allocate for themselves."""
        return (0,), (0,), (tokens, hidden)

    def apply(
        self,
        output: Tensor,
        hidden_states: Tensor,
        w1: Tensor,
        w2: Tensor,
        topk_weights: Tensor,
        topk_ids: Tensor,
        expert_map: Tensor | None,
        apply_router_weight_on_input: bool,
        **unused: Any,
    ) -> None:
        if apply_router_weight_on_input:  # which vLLM has done by now
            topk_weights = torch.ones_like(topk_weights)
        adapters = self._lora_context
        if adapters is None:  # the server adapts only other layers
            output.copy_(self._routed(hidden_states, topk_ids, topk_weights))
            return
        tokens, top_k = topk_ids.shape
        sizes = {"w1": w1, "w2": w2, "topk_weights": topk_weights, "num_tokens": tokens, "top_k_num": top_k}
        ids, gates = self._routed.on_this_rank(topk_ids, topk_weights)
        inner = self._routed.first_product(hidden_states, ids)
        order = self.apply_w13_lora(adapters, y=inner, x=hidden_states, topk_ids=topk_ids, expert_map=expert_map, **sizes)
        inner = self._routed.activate(inner).contiguous()
        added = inner.new_zeros(tokens, top_k, output.shape[1])
        names = ("sorted_token_ids_lora", "expert_ids_lora", "num_tokens_post_padded_lora", "token_lora_mapping")
        self.apply_w2_lora(adapters, y=added, x=inner.flatten(0, 1), **dict(zip(names, order, strict=True)), **sizes)
        torch.add(self._routed.second_product(inner, ids, gates), added.sum(1), out=output)
