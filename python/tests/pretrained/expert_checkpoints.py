"""Checkpoints whose experts are random codes, laid out as the published ones are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from safetensors.torch import load_file, save_file
from small_models import TWO_OF_FOUR, set_quantization, small
from torch import Tensor

Drawn = tuple[dict[str, Tensor], Tensor]  # one matrix as it is stored, and its values


def write_gpt_oss(folder: Path, **sizes: int) -> None:
    small("gpt_oss", torch.bfloat16, **TWO_OF_FOUR, **sizes).save_pretrained(folder)
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj") and "experts" in name]:
        experts, k, n = tensors.pop(name).shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, n, k // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(122, 125, (experts, n, k // 32), dtype=torch.uint8)
    save_file(tensors, folder / "model.safetensors")
    kept = ["model.layers.*.self_attn", "model.layers.*.mlp.router"]
    set_quantization(folder, quant_method="mxfp4", modules_to_not_convert=kept)


def write_int4_mixtral(folder: Path, plain_folder: Path) -> None:
    compressors = pytest.importorskip("compressed_tensors.compressors")

    def draw(n: int, k: int) -> Drawn:
        codes, zeros = (torch.randint(-8, 8, shape, dtype=torch.int8) for shape in ((n, k), (n, k // 32)))
        scales = (torch.rand(n, k // 32) / 50).half()
        pack = compressors.pack_to_int32
        stored = {"packed": pack(codes, 4), "scale": scales, "zero_point": pack(zeros, 4, 0)}
        return stored, (codes - zeros.repeat_interleave(32, 1)) * scales.repeat_interleave(32, 1)

    _write_mixtral(folder, plain_folder, draw, "pack-quantized", type="int", symmetric=False, group_size=32)


def write_nvfp4_mixtral(folder: Path, plain_folder: Path) -> None:
    """Each of an expert's three matrices has its own global scale."""
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])

    def draw(n: int, k: int) -> Drawn:
        codes = torch.randint(16, (n, k))
        scales = (torch.rand(n, k // 16) * 400).to(torch.float8_e4m3fn)
        divisor = 4000 + 8000 * torch.rand(1)
        stored = {"packed": (codes[:, 0::2] + 16 * codes[:, 1::2]).byte(), "scale": scales, "global_scale": divisor}
        return stored, (torch.cat([levels, -levels])[codes] * scales.float().repeat_interleave(16, 1) / divisor).half()

    _write_mixtral(folder, plain_folder, draw, "nvfp4-pack-quantized", type="float", strategy="tensor_group", group_size=16)


def _write_mixtral(folder: Path, plain_folder: Path, draw: Callable[[int, int], Drawn], format: str, **weights: Any) -> None:
    """Writes Mixtral as compressed-tensors packs it, and the same values in 16 bits."""
    model = small("mixtral", **TWO_OF_FOUR)
    model.save_pretrained(folder)
    model.config.save_pretrained(plain_folder)
    tensors = load_file(folder / "model.safetensors")
    plain = dict(tensors)
    for name in [name for name in tensors if "experts" in name]:
        stored, plain[name] = draw(*tensors.pop(name).shape)
        tensors |= {f"{name}_{part}": tensor.contiguous() for part, tensor in stored.items()}
    save_file(plain, plain_folder / "model.safetensors")
    save_file(tensors, folder / "model.safetensors")
    group = {"targets": ["re:.*experts.*"], "weights": {"num_bits": 4, **weights}}
    set_quantization(folder, quant_method="compressed-tensors", format=format, config_groups={"group_0": group})
