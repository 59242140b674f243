"""Builds a transformers model around packed weights."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from tuna_bundle import Bundle

from .folder import Folder, quantization_settings
from .layers import BuiltExperts, Linear, SixteenBitWarning
from .methods import Reader, naming
from .ops import ACTS, Weight, pack, refuse_to_save
from .sources import Source
from .targets import IN_BLOCK, is_worth_rounding, pick_format

# tuna keeps the key-value cache in 16 bits.
_OF_THE_CACHE = re.compile(r"\.([qkv]|prob)_(scale|zero_point)$")


def load(path: Path, bundle: Bundle, device: torch.device, dtype: Any, strict: bool, asked: Mapping[str, Any]) -> Any:
    folder = Folder(path)
    settings = quantization_settings(path)
    reader = Reader(settings)
    target = pick_format(bundle, asked, "format=, group= and zeros=") if asked or not settings else None
    config = _config(path)
    dtype = dtype or (torch.float16 if (config.get_text_config().dtype or config.dtype) == torch.float16 else torch.bfloat16)
    if dtype not in (torch.float16, torch.bfloat16):
        raise TypeError(f"dtype is {dtype!r}, and must be torch.float16 or torch.bfloat16")
    with torch.device("meta"):
        outline = _model_class(config)(config)

    packer = _Packer(outline, Source(outline, folder, reader, target, device), bundle, dtype)
    packer.pack_all()
    if not packer.weights:
        raise ValueError(f"{path} has no layer that tuna can run")
    model = _load_the_rest(outline, folder, packer.weights, dtype, is_quantized=bool(settings))
    _put_in(model, packer.weights, strict)
    # The weights would refuse too, but only once config.json had been written without its quantization_config.
    model.save_pretrained = refuse_to_save
    if (path / "generation_config.json").is_file():
        model.generation_config = transformers.GenerationConfig.from_pretrained(path)
    if packer.left:
        listing = ", ".join(f"{name} ({count})" for name, count in packer.left.items())
        warnings.warn(f"besides embeddings, routers and the head, these stay in 16 bits: {listing}", SixteenBitWarning, 3)
    return model.to(device)


def _config(path: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(path, trust_remote_code=False)
    # Otherwise transformers would put in the method's own layers.
    for part in config, config.get_text_config():
        vars(part).pop("quantization_config", None)
    return config


def _model_class(config: Any) -> Any:
    for name in config.architectures or []:
        named = getattr(transformers, name, None)
        if isinstance(named, type) and issubclass(named, transformers.PreTrainedModel):
            return named
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ValueError(f"transformers has no class for the architectures {config.architectures}")
    return transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]


class _Packer:
    """Reads and packs a model's weights. Only one is ever held unpacked."""

    def __init__(self, outline: Any, source: Source, bundle: Bundle, dtype: torch.dtype) -> None:
        self.outline = outline
        self.source = source
        self.bundle = bundle
        self.act = ACTS[dtype]
        self.weights: dict[str, Weight] = {}  # by the name of the parameter
        self.left: Counter[str] = Counter()
        text_model = outline if outline.config.is_encoder_decoder else outline.get_decoder()
        self._of_text = {id(parameter) for parameter in text_model.parameters()}

    def pack_all(self) -> None:
        for name, module in self.outline.named_modules():
            if type(module) in (nn.Linear, Conv1D):
                self._pack_linear(name, module)
            elif BuiltExperts.suits(module):
                self._pack_experts(name, module)
        for name, parameter in self.outline.named_parameters():
            if name not in self.weights and _is_block_matrix(name, parameter):
                self.left[re.sub(r"\.\d+\.", ".*.", name.removesuffix(".weight"))] += 1

    def _may_round(self, name: str, parameter: Tensor, k: int) -> bool:
        return _is_block_matrix(name, parameter) and id(parameter) in self._of_text and k % 32 == 0

    def _pack_linear(self, name: str, layer: Any) -> None:
        transposed = isinstance(layer, Conv1D)
        n, k = reversed(layer.weight.shape) if transposed else layer.weight.shape
        may_round = self._may_round(name, layer.weight, k)
        with naming(name):
            weight = self.source.linear(name, n, k, transposed=transposed, has_bias=layer.bias is not None, may_round=may_round)
        if weight is not None:
            self.weights[f"{name}.weight"] = pack(self.bundle, weight, self.source.device, act=self.act)

    def _pack_experts(self, name: str, experts: Any) -> None:
        names = {mode: f"{name}.{attribute}" for mode, attribute in BuiltExperts.stacks(experts).items()}
        stacks = {mode: self.outline.get_parameter(names[mode]) for mode in names}
        shapes = {mode: (stack.mT if experts.is_transposed else stack).shape for mode, stack in stacks.items()}
        may_round = all(self._may_round(names[mode], stacks[mode], shapes[mode][2]) for mode in stacks)
        for mode, stack_name in names.items():
            with naming(stack_name):
                weight = self.source.experts(stack_name, *shapes[mode], transposed=experts.is_transposed, may_round=may_round)
            if weight is not None:
                self.weights[stack_name] = pack(self.bundle, weight, self.source.device, act=self.act, mode=mode)
        if (names["up"] in self.weights) != (names["down"] in self.weights):
            raise ValueError(f"{name}: only one of its two products is quantised; pass format= to quantise both")


def _is_block_matrix(name: str, parameter: Tensor) -> bool:
    return parameter.dim() >= 2 and not name.endswith("bias") and is_worth_rounding(name, *parameter.shape[-2:])


def _load_the_rest(outline: Any, folder: Folder, packed: Mapping[str, Weight], dtype: torch.dtype, is_quantized: bool) -> Any:
    """Has transformers load the tensors that were not packed, with its own renaming, tying and checks."""
    tensors = {name: folder.peek(name) for name in sorted(folder.unread) if not _OF_THE_CACHE.search(name)}
    # It would cast 8-bit codes as if they were values. Without them, it reports their weight as missing.
    tensors = {name: t for name, t in tensors.items() if t.dtype.itemsize > 1 or t.dtype == torch.bool}
    for name in packed:  # a view of one number, so that the dense weight takes no memory
        tensors[name] = torch.zeros((), dtype=dtype).expand(outline.get_parameter(name).shape)
    model, report = type(outline).from_pretrained(
        None, config=outline.config, state_dict=tensors, dtype=dtype, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"{folder.path} lacks {min(report['missing_keys'])}, or has it quantised where tuna cannot run it")
    blocks = dict(model.named_modules())
    for name in sorted(report["unexpected_keys"]):
        in_block = IN_BLOCK.fullmatch(name)
        if is_quantized and in_block and in_block[1] in blocks:  # such as AWQ's scales for an activation
            raise ValueError(f"{folder.path} has {name}, and tuna does not know how to apply it")
    return model


def _put_in(model: Any, packed: Mapping[str, Weight], strict: bool) -> None:
    for name, module in list(model.named_modules()):
        if f"{name}.weight" in packed:
            model.set_submodule(name, Linear(packed[f"{name}.weight"], module.bias, strict=strict).eval())
        elif f"{name}.down_proj" in packed:
            up, down = (packed[f"{name}.{attribute}"] for attribute in BuiltExperts.stacks(module).values())
            model.set_submodule(name, BuiltExperts(module, up, down, strict=strict).eval())
