"""On PYTHONPATH, this lets vLLM's whole engine run on a GPU from its Python alone, with its Triton and PyTorch paths.

Its router, and two ops that only wrap an address in a tensor, are done here. The rest get a name and no code, since
vLLM's compiler passes mention them. A call of one fails, so a test that passes has not relied on them.
"""

from pathlib import Path
from types import ModuleType
from typing import Any

_EMPTY_MODULES = Path(__file__).resolve().parents[4] / "internal/enginetest/testdata/stand_ins/sitecustomize.py"
_NAMED_OPS = """rms_norm fused_add_rms_norm rotary_embedding fused_qk_norm_rope silu_and_mul silu_and_mul_quant
    silu_and_mul_per_block_quant static_scaled_fp8_quant dynamic_scaled_fp8_quant dynamic_per_token_scaled_fp8_quant
    rms_norm_static_fp8_quant fused_add_rms_norm_static_fp8_quant rms_norm_dynamic_per_token_quant"""
_VIEWED: list[Any] = []


def _at_the_address_of(tensor: Any, device: Any) -> Any:
    import torch

    memory = tensor.untyped_storage()
    unowned = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), device, memory.nbytes())
    view = torch.empty(0, dtype=tensor.dtype, device=device)
    return view.set_(unowned, tensor.storage_offset(), tensor.shape, tensor.stride())


def _seen_from_the_card(pinned: Any) -> Any:
    """A card reads pinned memory at the host's own address. As vLLM's op does, the view keeps that memory in use."""
    import torch

    _VIEWED.append(pinned)
    return _at_the_address_of(pinned, torch.device("cuda", 0))


def _route(gates: Any, ids: Any, unused: Any, scores: Any, renormalize: bool, *rest: Any) -> None:
    top, chosen = scores.float().softmax(-1).topk(ids.shape[1])
    gates.copy_(top / top.sum(-1, keepdim=True) if renormalize else top)
    ids.copy_(chosen)


def _define_ops() -> None:
    import torch

    torch.ops._moe_C.topk_softmax = _route
    for name in _NAMED_OPS.split():
        torch.library.define(f"_C::{name}", "(Tensor input) -> ()")
    torch.ops._C.weak_ref_tensor = lambda tensor: _at_the_address_of(tensor, tensor.device)
    torch.ops._C.get_cuda_view_from_cpu_tensor = _seen_from_the_card


def _autotune_one_config() -> None:
    """Triton would take minutes over Mamba's kernels, at each server's start."""
    from triton.runtime.autotuner import Autotuner

    prune = Autotuner.prune_configs
    Autotuner.prune_configs = lambda autotuner, keywords: prune(autotuner, keywords)[-1:]


def _install() -> None:
    shared: dict[str, Any] = {"__name__": "empty_modules"}
    exec(_EMPTY_MODULES.read_text(), shared)
    finder = shared["Finder"]
    shared["ABSENT"] += ("vllm.vllm_flash_attn._vllm_fa2_C",)
    fill = finder.exec_module

    def exec_module(self: Any, module: ModuleType) -> None:
        fill(self, module)
        if module.__name__ == "vllm._C_stable_libtorch":
            _define_ops()

    finder.exec_module = exec_module


_install()
_autotune_one_config()
