"""Small checkpoints with what servers add to a model: drafts, and adapters of experts. Each has a twin in 16 bits."""

import json
from pathlib import Path

import pytest
import torch
from expert_checkpoints import write_int4_mixtral
from safetensors.torch import load_file, save_file
from small_models import ARCHITECTURES, small
from unusual import FP8, fp8, write


def make_the_last_block_a_draft(folder: Path, block: str, norms: list[str], projection: str, **settings) -> dict:
    """transformers builds no such block, so it is an ordinary one with the tensors that a draft adds."""
    stored = load_file(folder / "model.safetensors")
    tensors = {name.replace("model.layers.2.", f"{block}."): tensor.clone() for name, tensor in stored.items()}
    width = len(tensors["model.norm.weight"])
    tensors |= {f"{block}.{norm}.weight": torch.ones(width).half() for norm in norms}
    mixing = torch.randn(width, 2 * width, generator=torch.Generator().manual_seed(0)) / width**0.5
    tensors[f"{block}.{projection}.weight"] = mixing.half()
    config = json.loads((folder / "config.json").read_text())
    config.pop("layer_types", None)
    (folder / "config.json").write_text(json.dumps({**config, "num_hidden_layers": 2, "num_nextn_predict_layers": 1, **settings}))
    return tensors


def deepseek(root: Path, dense_blocks: int = 3) -> tuple[Path, Path]:
    model = small("deepseek_v3", **{**ARCHITECTURES["deepseek_v3"], "first_k_dense_replace": dense_blocks}, num_hidden_layers=3)
    folders = write(model, root, "_proj|_proj_with_mqa", fp8, FP8)
    for folder in folders:
        norms = ["enorm", "hnorm", "shared_head.norm"]
        tensors = make_the_last_block_a_draft(folder, "model.layers.2", norms, "eh_proj", architectures=["DeepseekV3ForCausalLM"])
        tensors["model.layers.2.shared_head.head.weight"] = tensors["lm_head.weight"].clone()
        tensors["model.layers.2.embed_tokens.weight"] = tensors["model.embed_tokens.weight"].clone()
        save_file(tensors, folder / "model.safetensors")
    return folders


def mimo(root: Path) -> tuple[Path, Path]:
    """vLLM numbers this draft's block otherwise than the checkpoint does."""
    folders = write(small("qwen2", num_hidden_layers=3), root, "_proj", fp8, FP8)
    for folder in folders:
        norms = ["token_layernorm", "hidden_layernorm", "final_layernorm"]
        tensors = make_the_last_block_a_draft(
            folder, "model.mtp_layers.0", norms, "input_proj", architectures=["MiMoForCausalLM"]
        )
        save_file(tensors, folder / "model.safetensors")
    return folders


def eagle(root: Path) -> tuple[Path, Path]:
    """EAGLE's checkpoints have no "model." before their names."""
    folders = write(small("llama", num_hidden_layers=1), root, "_proj", fp8, FP8)
    for folder in folders:
        stored = load_file(folder / "model.safetensors")
        tensors = {name.removeprefix("model."): t.clone() for name, t in stored.items() if ".input_layernorm" not in name}
        del tensors["lm_head.weight"]
        width = len(tensors.pop("norm.weight"))
        tensors["fc.weight"] = (torch.randn(width, 2 * width, generator=torch.Generator().manual_seed(0)) / width**0.5).half()
        save_file(tensors, folder / "model.safetensors")
    return folders


def adapt_experts(root):
    """Writes an adapter for each expert's three matrices, and adds its products to the 16-bit checkpoint."""
    peft = pytest.importorskip("peft")
    write_int4_mixtral(root / "quantised", root / "plain")
    merged = load_file(root / "plain/model.safetensors")
    adapter = {}
    for name in [name for name in merged if "experts" in name]:
        n, k = merged[name].shape
        factors = {"A": torch.randn(8, k) / k**0.5, "B": torch.randn(n, 8) / 4}
        adapter |= {f"base_model.model.{name.removesuffix('weight')}lora_{key}.weight": f.half() for key, f in factors.items()}
        merged[name] += (factors["B"] @ factors["A"]).half()
    save_file(merged, root / "plain/model.safetensors")
    peft.LoraConfig(r=8, lora_alpha=8, target_modules=["w1", "w2", "w3"]).save_pretrained(root / "adapter")
    save_file(adapter, root / "adapter/adapter_model.safetensors")
