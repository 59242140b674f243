"""What from_pretrained runs as one launch, and that it does so only where the model computes just that."""

from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("transformers")

import torch
from listed import bundle_of, load
from samples import error
from small_models import ARCHITECTURES, INT4, TOKENS, small
from torch import nn
from torch.nn import functional

import tuna_torch as tuna
from tuna_torch.models import fused
from tuna_torch.runtime import gates


def saved(model_type: str, folder: Path, **settings: Any) -> Path:
    small(model_type, **ARCHITECTURES[model_type], **settings).save_pretrained(folder)
    return folder


def products(model: Any) -> list[str]:
    """Lists the first block's weights, each with what its kernel does besides."""
    weights = [module for module in model.model.layers[0].modules() if isinstance(module, tuna.Weight)]
    return sorted(f"{w.n}{' bias' * w.has_bias}{' gate' * w.has_gate}" for w in weights)


@pytest.mark.parametrize(
    ("model_type", "settings", "wanted"),
    [
        ("qwen2", {}, ["128", "128", "256 bias", "512 gate"]),
        ("qwen2", {"hidden_act": "gelu"}, ["128", "128", "256", "256", "256 bias"]),
        ("gemma3_text", {}, ["128", "128", "256", "512 gate"]),
        ("mixtral", {}, ["128", "128", "256", "512 gate"]),
        ("gpt_oss", {}, ["128 bias", "128 bias", "256 bias", "512 bias gate"]),
    ],
)
def test_a_block_takes_few_products(model_type: str, settings: dict[str, Any], wanted: list[str], tmp_path: Path) -> None:
    assert products(load(saved(model_type, tmp_path, **settings), **INT4)) == wanted


def test_a_gate_with_any_difference_is_not_the_kernels() -> None:
    class MLP(nn.Module):
        def __init__(self, compute: Any) -> None:
            super().__init__()
            self.gate_proj, self.up_proj, self.down_proj = (nn.Linear(4, 4) for _ in range(3))
            self.compute = compute

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return self.compute(self.gate_proj, self.up_proj, self.down_proj, x)

    assert gates.gate_of_mlp(MLP(lambda g, u, d, x: d(functional.silu(g(x)) * u(x)))) == ("silu", False)
    for compute in (
        lambda g, u, d, x: d(functional.silu(u(x)) * g(x)),
        lambda g, u, d, x: d(functional.silu(g(x).clamp(max=1000)) * u(x)),
        lambda g, u, d, x: d(functional.silu(g(x)) * u(x)) * 0.999,
        lambda g, u, d, x: d(functional.silu(g(x))) * u(x) / 2,
        lambda g, u, d, x: d(functional.gelu(g(x)) * u(x)),
        lambda g, u, d, x: d(functional.silu(g(x)) * u(x)) + x,
    ):
        assert gates.gate_of_mlp(MLP(compute)) is None


def test_joined_layers_are_right_in_any_order(tmp_path: Path) -> None:
    folder = saved("qwen2", tmp_path)
    joined, apart = (load(folder, unfused, **INT4).model.layers[0].self_attn for unfused in (False, True))
    x, other = torch.randn(2, 3, 128).half().unbind()
    assert (joined.k_proj.weight.shape, joined.k_proj.weight.dtype) == ((64, 128), torch.float16)
    for name, given in ("q", x), ("v", other), ("k", x), ("k", x), ("q", other), ("q", x), ("change", x), ("v", x):
        if name == "change":
            x *= 2
        else:
            assert error(getattr(joined, f"{name}_proj")(given), getattr(apart, f"{name}_proj")(given)) < 1e-3


@pytest.mark.parametrize("model_type", ["qwen2", "qwen3_moe"])
def test_the_model_compiles_as_one_graph(model_type: str, tmp_path: Path) -> None:
    model = load(saved(model_type, tmp_path), **INT4)
    graphs = []

    def backend(graph: Any, inputs: Any) -> Any:
        graphs.append(graph)
        return graph

    with torch.no_grad():
        assert torch.equal(torch.compile(model, backend=backend, fullgraph=True)(TOKENS).logits, model(TOKENS).logits)
    assert sum("multiply" in str(node.target) for node in graphs[0].graph.nodes) == 8


@pytest.mark.parametrize("renormalises", [True, False])
def test_only_a_router_that_renormalises_is_shortened(renormalises: bool) -> None:
    router = small("qwen3_moe", **ARCHITECTURES["qwen3_moe"], norm_topk_prob=renormalises).model.layers[0].mlp.gate.float()
    x = torch.randn(9, 128)

    def by_expert() -> torch.Tensor:
        logits, scores, ids = router(x)
        return torch.zeros_like(logits).scatter(1, ids, scores)

    before = by_expert()
    fused.shorten_router(router)
    assert ("forward" in vars(router)) == renormalises
    assert error(by_expert(), before) < 1e-6


def test_only_large_batches_have_8_bit_activations(tmp_path: Path) -> None:
    folder = saved("llama", tmp_path)
    bundle = bundle_of(tuna.problems(folder, act_quant="fp8", **INT4), tmp_path)
    exact, rounded = (tuna.from_pretrained(folder, bundle, act_quant=kind, device="cpu") for kind in (None, "FP8"))
    tokens = torch.randint(256, (1, 256))
    with torch.no_grad():
        assert torch.equal(rounded(tokens[:, :255]).logits, exact(tokens[:, :255]).logits)
        assert 0.01 < error(rounded(tokens).logits, exact(tokens).logits) < 0.2
    with pytest.raises(tuna.NotInBundleError, match="give `tuna shapes` --act-quant int8"):
        tuna.from_pretrained(folder, bundle, act_quant="int8", device="cpu")


def test_q_k_and_v_are_joined_though_each_has_the_output_layers_shape(tmp_path: Path) -> None:
    assert products(load(saved("llama", tmp_path, num_key_value_heads=4))) == ["128", "128", "384", "512 gate"]
