"""Decides what replaces each of a model's modules, and packs its weights. Only a few are ever held unpacked."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from . import llama4
from .fused import GatedMLP, Joined, Part, shorten_router
from .gates import gate_of_experts, gate_of_mlp, inputs_of_mlp
from .layers import Linear, require_tuned
from .methods import naming
from .packer import Packed, Packer, Unpacked
from .routed import Routed
from .rows import join_rows
from .sources import Source
from .targets import is_worth_rounding

_SELF_ATTENTION = ("self_attn", "self_attention", "mixer")
_QKV = ("q_proj", "k_proj", "v_proj")


class Replacements:
    """Made from an outline of the model on the meta device, and then put in the model itself."""

    def __init__(self, outline: Any, source: Source, packer: Packer, strict: bool) -> None:
        self._outline = outline.eval()
        self._source = source
        self._packer = packer
        self._strict = strict
        text_model = outline if outline.config.is_encoder_decoder else outline.get_decoder()
        self._of_text = {id(parameter) for parameter in text_model.parameters()}
        self.parameters: set[str] = set()
        """The names of those that are packed."""
        self._read: dict[str, Unpacked | None] = {}  # for a fusion that may not come about
        self._layers: dict[str, nn.Module] = {}
        self._gated: dict[str, Linear] = {}
        self._experts: dict[str, tuple[Packed, Packed]] = {}
        for name, module in outline.named_modules():
            self._replace(name, module)

    def left_in_16_bits(self) -> Counter[str]:
        left = (n for n, p in self._outline.named_parameters() if n not in self.parameters and _is_block_matrix(n, p))
        return Counter(re.sub(r"\.\d+\.", ".*.", name.removesuffix(".weight")) for name in left)

    def put_in(self, model: Any) -> None:
        for name, layer in self._layers.items():
            model.set_submodule(name, layer)
        for name, layer in self._gated.items():
            model.set_submodule(name, GatedMLP(layer, model.get_submodule(name).down_proj))
        for name, (up, down) in self._experts.items():
            model.set_submodule(name, _BuiltExperts(model.get_submodule(name), up, down))
            block = name.rpartition(".")[0]
            for sibling in model.get_submodule(block).children():
                shorten_router(sibling)
            llama4.route_sparsely(model, block)
        model.eval()

    def _replace(self, name: str, module: Any) -> None:
        llama4.give_common_interface(module)
        if type(module) in (nn.Linear, Conv1D):
            self._replace_linear(name)
        elif _are_common_experts(module):
            self._replace_experts(name, module)
        elif inputs_of_mlp(module):
            self._fuse_gate(name, module)
        elif name.rpartition(".")[2] in _SELF_ATTENTION and all(type(getattr(module, part, None)) is nn.Linear for part in _QKV):
            self._join([f"{name}.{part}" for part in _QKV])

    def _replace_linear(self, name: str) -> None:
        if f"{name}.weight" not in self.parameters and (layer := self._linear(name)):
            self._layers[name] = self._as_linear(self._packer.pack(layer), [name])

    def _fuse_gate(self, name: str, mlp: nn.Module) -> None:
        names = [f"{name}.{part}" for part in inputs_of_mlp(mlp)]
        layer = self._joined(names)
        if packed := layer and self._packer.pack_gated(layer, gate_of_mlp(mlp)):
            self._gated[name] = self._as_linear(packed, names)

    def _join(self, names: Sequence[str]) -> None:
        """Leaves the layers apart if that is how they were tuned."""
        layer = self._joined(names)
        has_parts = all(self._packer.has_shape(part) for name in names if (part := self._linear(name)))
        if layer and self._packer.has_shape(layer) and not has_parts:
            sizes = [self._outline.get_submodule(name).out_features for name in names]
            joined = Joined(self._as_linear(self._packer.pack(layer), names), sizes)
            self._layers |= {name: Part(joined, index) for index, name in enumerate(names)}

    def _as_linear(self, packed: Packed, names: Sequence[str]) -> Linear:
        for name in names:
            self.parameters.add(f"{name}.weight")
            del self._read[name]
        return Linear(packed.weight, packed.bias, strict=self._strict)

    def _joined(self, names: Sequence[str]) -> Unpacked | None:
        """Returns None for layers that one product cannot serve."""
        parts = [part for name in names if (part := self._linear(name))]
        biases = [part.bias for part in parts if part.bias is not None]
        if len(parts) < len(names) or len(biases) not in (0, len(parts)) or len({part.weight.k for part in parts}) > 1:
            return None
        try:
            return Unpacked(join_rows([part.weight for part in parts]), torch.cat(biases) if biases else None)
        except ValueError:
            return None

    def _linear(self, name: str) -> Unpacked | None:
        if name not in self._read:
            layer = self._outline.get_submodule(name)
            transposed = isinstance(layer, Conv1D)
            n, k = reversed(layer.weight.shape) if transposed else layer.weight.shape
            options = {"has_bias": layer.bias is not None, "may_round": self._may_round(name, layer.weight, k)}
            with naming(name):
                self._read[name] = self._source.linear(name, n, k, transposed=transposed, **options)
        return self._read[name]

    def _replace_experts(self, name: str, experts: Any) -> None:
        names = [f"{name}.{attribute}" for attribute in _stacks(experts)]
        stacks = [self._outline.get_parameter(stack_name) for stack_name in names]
        shapes = [(stack.mT if experts.is_transposed else stack).shape for stack in stacks]
        may_round = all(self._may_round(names[i], stacks[i], shapes[i][2]) for i in (0, 1))

        def read(index: int) -> Unpacked | None:
            options = {"transposed": experts.is_transposed, "has_bias": experts.has_bias, "may_round": may_round}
            with naming(names[index]):
                return self._source.experts(names[index], *shapes[index], **options)

        up, down = read(0), read(1)
        if up is None and down is None:
            return
        if up is None or down is None:
            raise ValueError(f"{name}: only one of its two products is quantised; pass format= to quantise both")
        self._experts[name] = self._packer.pack_experts(up, down, gate_of_experts(experts))
        self.parameters.update(names)
        for packed in self._experts[name]:
            require_tuned(packed.weight, self._strict)

    def _may_round(self, name: str, parameter: Tensor, k: int) -> bool:
        return _is_block_matrix(name, parameter) and id(parameter) in self._of_text and k % 32 == 0


class _BuiltExperts(Routed):
    """Keeps the module that transformers built, without its weights, for a gate that the kernels lack."""

    def __init__(self, built: Any, up: Packed, down: Packed) -> None:
        llama4.give_common_interface(built)
        super().__init__(up, down, built._apply_gate if built.has_gate else built.act_fn)
        for name in _stacks(built):
            delattr(built, name)
            if built.has_bias:
                delattr(built, f"{name}_bias")
        self.built = built


def _are_common_experts(module: nn.Module) -> bool:
    """Reports whether a module follows transformers' common interface for experts."""
    return all(hasattr(module, name) for name in ("has_gate", "has_bias", "is_transposed", "down_proj"))


def _stacks(experts: Any) -> tuple[str, str]:
    return "gate_up_proj" if experts.has_gate else "up_proj", "down_proj"


def _is_block_matrix(name: str, parameter: Tensor) -> bool:
    return parameter.dim() >= 2 and not name.endswith("bias") and is_worth_rounding(name, *parameter.shape[-2:])
