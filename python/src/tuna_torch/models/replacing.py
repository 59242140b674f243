"""Decides what replaces each of a model's modules, and packs its weights. Only a few are ever held unpacked."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from ..checkpoint.reader import naming
from ..runtime.experts import Routed
from ..runtime.gates import gate_of_experts, gate_of_mlp, inputs_of_mlp
from ..runtime.layers import Linear, require_tuned
from ..runtime.packer import Packed, Packer, Unpacked
from ..weights.formats import K_MULTIPLE
from ..weights.quantized import Values
from ..weights.slicing import join_rows
from . import llama4
from .conversion import Target, convert
from .fused import GatedMLP, Joined, Part, shorten_router
from .listing import Listing
from .outline import choices_of
from .reading import ModelReader
from .targets import block_and_path, is_block_matrix, of_language_model

_SELF_ATTENTION = ("self_attn", "self_attention", "mixer")
_QKV = ("q_proj", "k_proj", "v_proj")


class Replacements:
    """Made from an outline of the model on the meta device, and then put in the model itself."""

    def __init__(self, outline: Any, weights: ModelReader, packer: Packer, strict: bool) -> None:
        self._outline = outline
        self._weights = weights
        self._packer = packer
        self._strict = strict
        self._of_language_model = of_language_model(outline)
        self._linear_shapes = {module.weight.shape for module in outline.modules() if type(module) is nn.Linear}
        self.listing = Listing()
        self.parameters: set[str] = set()
        """The names of those that are packed."""
        self.widened: dict[str, Tensor] = {}
        """The values of the quantised parameters that are not packed."""
        self._read: dict[str, Unpacked | None] = {}  # for a fusion that may not come about
        self._layers: dict[str, nn.Module] = {}
        self._gated: dict[str, Linear] = {}
        self._experts: dict[str, tuple[Packed, Packed]] = {}
        for name, module in outline.named_modules():
            self._replace(name, module)
        for name, parameter in outline.named_parameters():
            if name not in self.parameters:
                self._leave(name, parameter)

    def _leave(self, name: str, parameter: Tensor) -> None:
        owner = name.removesuffix(".weight")
        if owner != name and parameter.dim() == 2:
            module = self._outline.get_submodule(owner)
            n, k = _sizes(module)
            if self._weights.is_quantized(owner, n):
                with naming(owner):
                    values = self._weights.widened(owner, n, has_bias=getattr(module, "bias", None) is not None)
                    if values.shape != (n, k):
                        raise ValueError(f"it is stored with shape {list(values.shape)}, and the model has {[n, k]}")
                self.widened[name] = (values.T if isinstance(module, Conv1D) else values).to(self._packer.dtype)
        if name in self.widened or is_block_matrix(name, parameter):
            self.listing.leave(owner)

    def round_head(self, model: Any, target: Target) -> None:
        """It takes the values from the loaded model, since a head that is tied to the embedding has none of its own."""
        head = model.get_output_embeddings()
        name = next((name for name, module in model.named_modules() if module is head), "")
        if type(head) is not nn.Linear or name in self._layers or head.in_features % K_MULTIPLE:
            return
        with naming(name):
            weight = convert(Values(head.weight.data), target, self._packer.device, "")
        packed = self._packer.pack(Unpacked(weight, head.bias))
        self.listing.add([name], packed.weight)
        self._layers[name] = Linear(packed.weight, packed.bias, strict=self._strict)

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
        elif self._packer.unfused:
            return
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
        layer = self._joined(names)
        parts = [part for name in names if (part := self._linear(name))]
        if layer and self._packer.joins(layer, parts, (layer.weight.n, layer.weight.k) in self._linear_shapes):
            sizes = [self._outline.get_submodule(name).out_features for name in names]
            joined = Joined(self._as_linear(self._packer.pack(layer), names), sizes)
            self._layers |= {name: Part(joined, index) for index, name in enumerate(names)}

    def _as_linear(self, packed: Packed, names: Sequence[str]) -> Linear:
        for name in names:
            self.parameters.add(f"{name}.weight")
            del self._read[name]
        self.listing.add(names, packed.weight)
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
            n, k = _sizes(layer)
            may_round = self._may_round(f"{name}.weight", k)
            # The head is packed only if it is stored quantised.
            is_head = layer is self._outline.get_output_embeddings() and k % K_MULTIPLE == 0
            options = {"transposed": isinstance(layer, Conv1D), "has_bias": layer.bias is not None, "may_round": may_round}
            with naming(name):
                self._read[name] = self._weights.linear(name, n, k, **options) if may_round or is_head else None
        return self._read[name]

    def _replace_experts(self, name: str, experts: Any) -> None:
        names = [f"{name}.{attribute}" for attribute in _stacks(experts)]
        stacks = [self._outline.get_parameter(stack_name) for stack_name in names]
        shapes = [(stack.mT if experts.is_transposed else stack).shape for stack in stacks]
        may_round = all(self._may_round(names[i], shapes[i][2]) for i in (0, 1))

        def read(index: int) -> Unpacked | None:
            options = {"transposed": experts.is_transposed, "has_bias": experts.has_bias, "may_round": may_round}
            with naming(names[index]):
                return self._weights.experts(names[index], *shapes[index], **options)

        up, down = read(0), read(1)
        if up is None and down is None:
            return
        if up is None or down is None:
            raise ValueError(f"{name}: only one of its two products is quantised; give a format to quantise both")
        self._experts[name] = self._packer.pack_experts(up, down, gate_of_experts(experts))
        self.parameters.update(names)
        top_k = 1 if llama4.takes_one_choice(experts) else choices_of(self._outline, block_and_path(name)[0])
        for stack_name, packed in zip(names, self._experts[name], strict=True):
            self.listing.add([stack_name], require_tuned(packed.weight, self._strict), top_k)

    def _may_round(self, name: str, k: int) -> bool:
        return name in self._of_language_model and k % K_MULTIPLE == 0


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


def _sizes(layer: Any) -> tuple[int, int]:
    rows, columns = layer.weight.shape
    return (columns, rows) if isinstance(layer, Conv1D) else (rows, columns)


def _are_common_experts(module: nn.Module) -> bool:
    """Reports whether a module follows transformers' common interface for experts."""
    return all(hasattr(module, name) for name in ("has_gate", "has_bias", "is_transposed", "down_proj"))


def _stacks(experts: Any) -> tuple[str, str]:
    return "gate_up_proj" if experts.has_gate else "up_proj", "down_proj"
