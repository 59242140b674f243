"""A GGUF file, with its tensors named and ordered as the same model's folder would have them."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import torch
from torch import Tensor

from tuna_autotuner.hub import gguf_shards

from ..weights.formats import GGML_FORMATS
from .folder import Tensors
from .gguf_config import config_of
from .reader import GGML_BLOCKS

_OUTSIDE_BLOCKS = {"token_embd": "model.embed_tokens", "output_norm": "model.norm", "output": "lm_head"}
_IN_BLOCKS = {
    "attn_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    "attn_output": "self_attn.o_proj",
    **{f"attn_{part}": f"self_attn.{part}_proj" for part in "qkv"},
    **{f"attn_{part}_norm": f"self_attn.{part}_norm" for part in "qk"},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}
_EXPERTS = ("ffn_gate_exps", "ffn_up_exps", "ffn_down_exps")
_OF_MIXTURES = {
    "qwen3_moe": {
        "ffn_gate_inp": "mlp.gate",
        **{f"ffn_{part}_exps": f"mlp.experts.{{}}.{part}_proj" for part in ("gate", "up", "down")},
    },
    "mixtral": {
        "ffn_gate_inp": "block_sparse_moe.gate",
        **{part: f"block_sparse_moe.experts.{{}}.w{number}" for part, number in zip(_EXPERTS, "132", strict=True)},
    },
    "gpt_oss": {
        "post_attention_norm": "post_attention_layernorm",
        "attn_sinks": "self_attn.sinks",
        "ffn_gate_inp": "mlp.router",
        "ffn_gate_exps": "mlp.experts.gate_up_proj",
        "ffn_up_exps": "mlp.experts.gate_up_proj",
        "ffn_down_exps": "mlp.experts.down_proj",
    },
}
_NAME = re.compile(r"(?:blk\.(\d+)\.)?(\w+)\.(weight|bias)")
_UNQUANTISED = ("f32", "f16", "bf16")


@dataclass(frozen=True)
class _Entry:
    """`data` is mapped from the file. llama.cpp interleaves the halves of each of `heads` heads' rows, unless that is 0."""

    data: Any
    type: Any
    is_kept: bool
    heads: int = 0

    def tensor(self, as_outline: bool) -> Tensor:
        if self.is_kept:
            tensor = torch.tensor(self.data)
        elif as_outline:
            return torch.zeros(()).expand(self.shape_of_values())
        else:
            tensor = torch.tensor(gguf.dequantize(self.data, self.type))
        return tensor.unflatten(0, (self.heads, -1, 2)).transpose(1, 2).flatten(0, 2) if self.heads else tensor

    def shape_of_values(self) -> torch.Size:
        is_in_bytes = self.data.dtype.itemsize == 1
        return torch.Size(gguf.quant_shape_from_byte_shape(self.data.shape, self.type) if is_in_bytes else self.data.shape)


class GgufFile(Tensors):
    """Q4_0, Q8_0 and MXFP4 matrices keep their blocks, and the rest come as values. With `outlines`, those are all zeros."""

    def __init__(self, path: Path, outlines: bool) -> None:
        self._outlines = outlines
        try:
            readers = [gguf.GGUFReader(shard) for shard in gguf_shards(str(path))]
            self._stored = {tensor.name: tensor for reader in readers for tensor in reader.tensors}
            self.config = config_of(readers[0].fields, self._stored)
        except (IndexError, KeyError, ValueError) as error:
            raise ValueError(f"{path} cannot be read as a model, and may be damaged or cut short: {error}") from error
        self._entries: defaultdict[str, list[_Entry]] = defaultdict(list)
        for stored_name in sorted(self._stored.keys() - {"rope_freqs.weight"}):  # so gate comes before up
            for name, entry in self._entries_of(stored_name):
                self._entries[name].append(entry)
        is_quantized = any(_type_name(tensor.tensor_type) not in _UNQUANTISED for tensor in self._stored.values())
        self.settings = {"quant_method": "gguf"} if is_quantized else {}
        super().__init__(path, self._entries)

    def is_plain(self, name: str) -> bool:
        return name in self  # a kept one has another name

    def peek(self, name: str) -> Tensor:
        entries = self._entries[name]
        parts = [entry.tensor(self._outlines) for entry in entries]
        if self.config["model_type"] != "gpt_oss" or ".experts." not in name:
            return parts[0]
        # gpt-oss keeps its experts in one tensor, with gate and up rows in turns. Only its 16-bit weights have k first.
        if self._outlines and not entries[0].is_kept:
            experts, rows, *columns = parts[0].shape
            stack = torch.zeros(()).expand(experts, rows * len(parts), *columns)
        else:
            stack = torch.stack(parts, 2).flatten(1, 2)
        return stack.mT if name.endswith("_proj") else stack

    def describe_widened(self) -> str:
        """Says how much of a quantised file is of types that have no kernel, or is "" if none is."""
        sizes: Counter[str] = Counter()
        for entry in itertools.chain.from_iterable(self._entries.values()):
            if entry.data.ndim > 1:
                sizes["" if entry.is_kept else entry.type.name] += entry.shape_of_values().numel()
        types = sorted(filter(None, sizes))
        if not (self.settings and types):
            return ""
        return f"{1 - sizes[''] / sizes.total():.0%} of its weights run in 16 bits, having the types {', '.join(types)}"

    def _entries_of(self, name: str) -> Iterator[tuple[str, _Entry]]:
        tensor = self._stored[name]
        block, part, suffix = match.groups() if (match := _NAME.fullmatch(name)) else (None, name, "")
        modules = _OUTSIDE_BLOCKS if block is None else {**_IN_BLOCKS, **_OF_MIXTURES.get(self.config["model_type"], {})}
        if part not in modules:
            raise ValueError(f"the GGUF file has {name}, which tuna does not know how to apply")
        module = modules[part] if block is None else f"model.layers.{block}.{modules[part]}"
        is_kept = suffix == "weight" and self._is_kept(block, part, tensor)
        last = GGML_BLOCKS + _type_name(tensor.tensor_type) if is_kept else suffix
        if self.config["model_type"] == "gpt_oss" and part in (*_EXPERTS, "attn_sinks"):  # these are no modules' weights
            yield module if last == "weight" else f"{module}_{last}", _Entry(tensor.data, tensor.tensor_type, is_kept)
        elif part in _EXPERTS:
            for expert, data in enumerate(tensor.data):
                yield f"{module.format(expert)}.{last}", _Entry(data, tensor.tensor_type, is_kept)
        else:
            yield f"{module}.{last}", _Entry(tensor.data, tensor.tensor_type, is_kept, self._interleaved_heads(part))

    def _is_kept(self, block: str | None, part: str, tensor: Any) -> bool:
        """A block's experts run on the kernels only if both products can, and the gate and the up rows are of one type."""
        if part not in _EXPERTS:
            return tensor.data.ndim == 2 and _has_kernel(tensor)
        gate, up, down = (self._stored.get(f"blk.{block}.{other}.weight", tensor) for other in _EXPERTS)
        return gate.tensor_type == up.tensor_type and _has_kernel(up) and _has_kernel(down)

    def _interleaved_heads(self, part: str) -> int:
        heads = {"attn_q": "num_attention_heads", "attn_k": "num_key_value_heads"}
        return self.config[heads[part]] if part in heads and self.config["model_type"] in ("llama", "mixtral") else 0


def _type_name(type_: Any) -> str:
    return type_.name.lower()


def _has_kernel(tensor: Any) -> bool:
    return _type_name(tensor.tensor_type) in GGML_FORMATS
