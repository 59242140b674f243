"""Packed weights, and the two products that take them."""

import functools
import hashlib
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from tuna_bundle import Bundle, Choice, Family

from .kernel import Kernel, require_contiguous
from .product import Product
from .quantized import Quantized

ACTS = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "q8_1"}
_REMEMBERED_CALLS = 8192


@dataclass(frozen=True)
class _Packing:
    family: Family
    problem: Mapping[str, Any]
    names: tuple[str, ...]
    act_quant_from: int


# An operator takes only tensors and plain values, so a weight goes by a key. Like layers have the
# same key, and so share a compiled graph.
_packings: dict[str, _Packing] = {}


@functools.cache
def _kernel(key: str, device: torch.device, keeps_16_bits: bool) -> Kernel:
    family = _packings[key].family
    problem = {**_packings[key].problem, "act_quant": "none"} if keeps_16_bits else _packings[key].problem
    kernel = Kernel(family.bundle, family.kernel, device, **problem)
    if kernel.family.arch != family.arch:
        raise ValueError(f"the weight was packed for sm_{family.arch}, and {device} is sm_{kernel.card.arch}: pack it there")
    return kernel


def _kernel_for(key: str, device: torch.device, m: int) -> Kernel:
    if key not in _packings:
        raise RuntimeError("this weight was packed in another process: pack one like it here, and use load_state_dict")
    return _kernel(key, device, m < _packings[key].act_quant_from)


def refuse_to_save(*arguments: Any, **options: Any) -> NoReturn:
    raise RuntimeError(
        "save_pretrained cannot save tuna's packed weights, since transformers would load random ones in their "
        "place. Keep the checkpoint and the bundle, or use torch.save(model.state_dict(), path)"
    )


class Weight(nn.Module):
    """What `pack` returns. Its buffers are bytes, so casting a model leaves them alone, and their
    names carry the layout's version, so a state dict of another layout does not load."""

    def __init__(self, kernel: Kernel, packed: Mapping[str, Tensor], act_quant_from: int = 0) -> None:
        super().__init__()
        family = kernel.family
        problem = kernel.problem
        identity = f"{family.bundle.digest} {family} {sorted(problem.items())} {act_quant_from}"
        self.key = hashlib.sha256(identity.encode()).hexdigest()[:16]
        _packings.setdefault(self.key, _Packing(family, problem, tuple(packed), act_quant_from))
        self.n: int = problem["n"]
        self.k: int = problem["k"]
        self.has_bias: bool = problem.get("bias", False)
        self.has_gate: bool = problem.get("gate", "none") != "none"
        self.columns = self.n // 2 if self.has_gate else self.n
        """Of a product."""
        self.mode: str | None = family.attributes.get("mode")
        experts = [] if self.mode is None else [problem["experts"]]
        self.shape = torch.Size([*experts, self.n, self.k])
        """That of the weight before it was quantised."""
        self.dtype = next(dtype for dtype, act in ACTS.items() if act == family.attributes["act"])
        """That of the activations, to which models cast what they pass to a layer."""
        sizes = {name: problem[name] for name in family.dimensions if name in problem}
        of_small_batches = _kernel_for(self.key, kernel.device, 1).family if act_quant_from else family
        self.tuned = family.tuned(kernel.card, sizes) and of_small_batches.tuned(kernel.card, sizes)
        """Whether the bundle has a winner for this shape on this card, at any batch size."""
        self.description = f"{family}, {' '.join(f'{name}={size}' for name, size in sizes.items())}"
        self._names = [f"{name}_v{family.layout}" for name in packed]
        for name, tensor in zip(self._names, packed.values(), strict=True):
            self.register_buffer(name, tensor)

    def packed(self) -> list[Tensor]:
        return [self._buffers[name] for name in self._names]  # getattr is ten times slower

    @property
    def device(self) -> torch.device:
        return self.packed()[0].device

    def _save_to_state_dict(self, *arguments: Any) -> None:
        # A weight cannot tell which model holds it, so it looks at who is asking.
        if any(frame.f_code.co_name == "save_pretrained" for frame, _ in traceback.walk_stack(None)):
            refuse_to_save()
        super()._save_to_state_dict(*arguments)

    def choose(self, **sizes: int) -> Choice:
        """Says which config runs a batch of `m` (and for experts, `top_k`), and why."""
        return _kernel_for(self.key, self.device, sizes.get("m", 0)).choose(**sizes)

    def extra_repr(self) -> str:
        return self.description


def pack(
    bundle: Bundle,
    weight: Quantized,
    device: torch.device | str | None = None,
    *,
    bias: Tensor | None = None,
    act_quant_from: int = 0,
    **attributes: Any,
) -> Weight:
    """Rearranges a weight for the bundle's kernels, on `device`, else its own GPU, else the current one.

    `attributes` are the rest of what was tuned: `act`, `gate` and `act_quant`, and for experts `mode` and `routing`.
    `bias` is [n] or [experts, n], and the kernel adds it. Batches below `act_quant_from` keep 16-bit activations.
    """
    device = device or (weight.tensors["weight"].device if weight.tensors["weight"].is_cuda else "cuda")
    name, problem = problem_of(weight, bias, attributes)
    kernel = Kernel(bundle, name, device, **problem)
    tensors = dict(weight.tensors) if bias is None else {**weight.tensors, "biases": bias.detach().float()}
    # A copy is contiguous and aligned, whatever view of a checkpoint it came from.
    stored = {name: t.to(kernel.device, copy=True, memory_format=torch.contiguous_format) for name, t in tensors.items()}
    any_batch = {"m": 1} if weight.experts is None else {"m": 1, "top_k": 1}
    return Weight(kernel, kernel.pack(stored, **any_batch), act_quant_from)


def problem_of(weight: Quantized, bias: Tensor | None, attributes: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Returns the kernel and the problem that `pack` asks a bundle for."""
    problem = {**weight.attributes, **attributes, "n": weight.n, "k": weight.k}
    if bias is not None:
        problem["bias"] = True
    return ("gemm", problem) if weight.experts is None else ("moe", {**problem, "experts": weight.experts})


@functools.lru_cache(_REMEMBERED_CALLS)
def _product(key: str, device: torch.device, m: int, top_k: int | None) -> Product:
    sizes = {"m": m} if top_k is None else {"m": m, "top_k": top_k}
    return Product(_kernel_for(key, device, m), _packings[key].names, **sizes)


def _launch(x: Tensor, packed: list[Tensor], ids: Tensor | None, gates: Tensor | None, key: str, shape: list[int]) -> Tensor:
    m, top_k = (x.numel() // x.shape[-1], None) if ids is None else ids.shape
    if m == 0:
        return x.new_empty(shape)
    return _product(key, packed[0].device, m, top_k)(x, packed, ids, gates, shape)


_operator = torch.library.custom_op("tuna::multiply", _launch, mutates_args=())


@_operator.register_fake
def _(x: Tensor, packed: list[Tensor], ids: Tensor | None, gates: Tensor | None, key: str, shape: list[int]) -> Tensor:
    return x.new_empty(shape)


def _multiply(x: Tensor, weight: Weight, ids: Tensor | None, gates: Tensor | None, shape: list[int]) -> Tensor:
    if x.ndim == 0 or x.shape[-1] != weight.k:
        raise ValueError(f"x has shape {list(x.shape)}, and its last size must be the weight's k, {weight.k}")
    require_contiguous("x", x)
    # The dispatcher is needed only to be traced, or to refuse a backward pass.
    run = _operator if torch.compiler.is_compiling() or x.requires_grad else _launch
    return run(x, weight.packed(), ids, gates, weight.key, shape)


def matmul(x: Tensor, weight: Weight) -> Tensor:
    """Returns x[..., k] times the transpose of weight[n, k], in x's dtype. With a gate, it has n / 2 columns."""
    if weight.mode is not None:
        raise ValueError("this weight is a stack of experts: use moe")
    shape = [*x.shape]
    shape[-1:] = [weight.columns]  # slicing a torch.Size is slow
    return _multiply(x, weight, None, None, shape)


def moe(x: Tensor, weight: Weight, ids: Tensor, gates: Tensor | None = None) -> Tensor:
    """Multiplies each token by the experts in ids[m, top_k], which is int32. An id that is no expert's gives zeros.

    By the mode that the weight was packed for, with float32 gates[m, top_k]:
      sum   x[m, k] gives the gated sum, [m, n]
      up    x[m, k] gives each product, [m, top_k, n], and takes no gates
      down  x[m, top_k, k] gives the gated sum, [m, n]
    """
    if weight.mode is None:
        raise ValueError("this weight is not a stack of experts: use matmul")
    if ids.dim() != 2:
        raise ValueError(f"ids has shape {list(ids.shape)}, and must have [m, top_k]")
    if (gates is None) != (weight.mode == "up"):
        raise ValueError(f"mode {weight.mode} takes {'gates' if gates is None else 'no gates'}")
    m, top_k = ids.shape
    return _multiply(x, weight, ids, gates, [m, top_k, weight.columns] if gates is None else [m, weight.columns])
