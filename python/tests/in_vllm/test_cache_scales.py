"""The scales of an FP8 key-value cache reach attention as they do without the plugin."""

import json
import shutil
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("vllm")

import torch
from kinds import written
from on_rank import Request, method_of_latent_attention
from ranks import on_a_rank, serve
from safetensors.torch import load_file, save_file

SCHEME = {"type": "float", "num_bits": 8, "symmetric": True, "strategy": "tensor"}


def with_scales(kind: str, folder: Path, scales: dict[str, Any], **settings: Any) -> Path:
    shutil.copytree(written(kind), folder, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"].update(settings)
    (folder / "config.json").write_text(json.dumps(config))
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    for block in range(config["num_hidden_layers"]):
        tensors |= {f"model.layers.{block}.self_attn.{name}": torch.tensor(value) for name, value in scales.items()}
    save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize(
    ("scales", "wanted"), [({"kv_scale": 0.5}, ([0.5], [0.5])), ({"k_scale": 0.5, "v_scale": 0.25}, ([0.5], [0.25]))]
)
def test_one_scale_for_a_layer(tmp_path: Path, scales: dict[str, float], wanted: Any) -> None:
    (served,) = serve(Request(with_scales("awq", tmp_path, scales), {"kv_cache_dtype": "fp8"}))
    assert served.caches == [("fp8", *wanted)] * 2


def test_a_scheme_makes_the_cache_fp8(tmp_path: Path) -> None:
    folder = with_scales("compressed int4", tmp_path, {"k_scale": [0.5], "v_scale": [0.25]}, kv_cache_scheme=SCHEME)
    (served,) = serve(Request(folder))
    assert served.caches == [("fp8", [0.5], [0.25])] * 2


def test_each_rank_gets_the_scales_of_its_heads(tmp_path: Path) -> None:
    scales = {"k_scale": [0.5, 2.0], "v_scale": [0.25, 4.0]}
    folder = with_scales("compressed int4", tmp_path, scales, kv_cache_scheme=SCHEME | {"strategy": "attn_head"})
    first, second = serve(Request(folder), 2)
    assert (first.caches[0], second.caches[0]) == (("fp8", [0.5], [0.25]), ("fp8", [2.0], [4.0]))


def test_latent_attention_gets_the_method_too(tmp_path: Path) -> None:
    assert on_a_rank(method_of_latent_attention, with_scales("awq", tmp_path, {"k_scale": 0.5})) == "BaseKVCacheMethod"
