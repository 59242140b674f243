"""One small model in each kind of checkpoint.

The quantisation tools and vLLM cannot share an environment, so `python -m kinds FOLDER` writes them all, and tests
read them from $TUNA_CHECKPOINTS.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pytest
import torch
import writers
from small_models import small, tokenizer

Writer = Callable[[Path, Path], writers.Weights]

KEPT: dict[str, Writer] = {
    "gptq": partial(writers.gptqmodel, bits=4, group_size=32, desc_act=False, dynamic={r"-:.*1\.mlp\.down_proj": {}}),
    "gptq act-order zeros": partial(writers.gptqmodel, bits=4, group_size=32, desc_act=True, sym=False),
    "gptq v2": partial(writers.gptqmodel, bits=4, group_size=64, desc_act=False, sym=False, format="gptq_v2"),
    "gptq 8 by row": partial(writers.gptqmodel, bits=8, group_size=-1, desc_act=False, act_group_aware=False),
    "awq": partial(writers.auto_round, format="auto_awq", bits=4, group_size=32, sym=False),
    "auto-round": partial(writers.auto_round, format="auto_round", bits=4, group_size=32, sym=True),
    "auto-round zeros": partial(writers.auto_round, format="auto_round", bits=4, group_size=32, sym=False),
    "auto-round v2": partial(writers.auto_round, format="auto_round:gptqmodel", bits=4, group_size=32, sym=False),
    "auto-round as awq": partial(writers.auto_round, format="auto_round:auto_awq", bits=4, group_size=32, sym=True),
    "auto-round mxfp4": partial(writers.auto_round, format="auto_round", scheme="MXFP4"),
    "compressed int4": partial(writers.compressed_tensors, preset="W4A16", group_size=64),
    "compressed int4 zeros": partial(writers.compressed_tensors, preset="W4A16_ASYM", group_size=32),
    "compressed int8": partial(writers.compressed_tensors, preset="W8A16", strategy="channel", group_size=None),
    "compressed w8a8": partial(writers.compressed_tensors, preset="W8A8"),
    "compressed nvfp4": partial(writers.compressed_tensors, preset="NVFP4A16"),
    "compressed mxfp4": partial(writers.compressed_tensors, preset="MXFP4A16"),
    "modelopt nvfp4": partial(writers.modelopt, preset="NVFP4_DEFAULT_CFG"),
    "bitsandbytes nf4": partial(writers.bitsandbytes, load_in_4bit=True, bnb_4bit_quant_type="nf4"),
    "bitsandbytes fp4 nested": partial(writers.bitsandbytes, load_in_4bit=True, bnb_4bit_use_double_quant=True),
    "bitsandbytes int8": partial(writers.bitsandbytes, load_in_8bit=True),
    "gptq 8": partial(writers.gptqmodel, bits=8, group_size=32, desc_act=True, sym=False),
    "compressed int8 grouped": partial(
        writers.compressed_tensors, preset="W8A16", strategy="group", group_size=32, symmetric=False
    ),
    "compressed fp8 by row": partial(writers.compressed_tensors, preset="FP8_DYNAMIC"),
    "compressed fp8 by block": partial(writers.compressed_tensors, preset="FP8_BLOCK"),
    "fp8": partial(writers.auto_round, format="fp8", scheme="FP8_BLOCK"),
    "modelopt fp8": partial(writers.modelopt, preset="FP8_DEFAULT_CFG"),
}
WITHOUT_KERNEL: dict[str, Writer] = {
    "compressed fp8 by small block": partial(writers.compressed_tensors, preset="FP8_BLOCK", block_structure=[32, 32]),
}


def written(kind: str) -> Path:
    """Returns the folder of a kind's checkpoint. The kind "dense" is the model before it was quantised."""
    if "TUNA_CHECKPOINTS" not in os.environ:
        pytest.skip("needs the tools' checkpoints: run make test-python")
    return Path(os.environ["TUNA_CHECKPOINTS"], kind, "model").resolve()


def weights_of(kind: str) -> writers.Weights:
    """Returns the quantised layers' weights, as the tool that wrote them dequantises them."""
    return torch.load(written(kind).with_name("weights.pt"))


def write_all(root: Path) -> None:
    dense = root / "dense" / "model"
    small("qwen2").save_pretrained(dense)
    tokenizer().save_pretrained(dense)
    for kind, write in {**KEPT, **WITHOUT_KERNEL}.items():
        (root / kind).mkdir()
        os.chdir(root / kind)  # some tools leave logs there
        weights = write(dense, root / kind / "model")
        torch.save({name: weight.detach().clone() for name, weight in weights.items()}, root / kind / "weights.pt")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]).absolute())
