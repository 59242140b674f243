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
from .quantized import Quantized

ACTS = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "q8_1"}


@dataclass(frozen=True)
class _Packing:
    family: Family
    problem: Mapping[str, Any]
    names: tuple[str, ...]


# An operator takes only tensors and plain values, so a weight goes by a key. Like layers have the
# same key, and so share a compiled graph.
_packings: dict[str, _Packing] = {}


@functools.cache
def _kernel(key: str, device: torch.device) -> Kernel:
    if key not in _packings:
        raise RuntimeError("this weight was packed in another process: pack one like it here, and use load_state_dict")
    family = _packings[key].family
    kernel = Kernel(family.bundle, family.kernel, device, **_packings[key].problem)
    if kernel.family is not family:
        raise ValueError(f"the weight was packed for sm_{family.arch}, and {device} is sm_{kernel.card.arch}: pack it there")
    return kernel


def refuse_to_save(*arguments: Any, **options: Any) -> NoReturn:
    raise RuntimeError(
        "save_pretrained cannot save tuna's packed weights, since transformers would load random ones in their "
        "place. Keep the checkpoint and the bundle, or use torch.save(model.state_dict(), path)"
    )


class Weight(nn.Module):
    """What `pack` returns. Its buffers are bytes, so casting a model leaves them alone, and their
    names carry the layout's version, so a state dict of another layout does not load."""

    def __init__(self, kernel: Kernel, packed: Mapping[str, Tensor]) -> None:
        super().__init__()
        family = kernel.family
        problem = kernel.problem
        self.key = hashlib.sha256(f"{family.bundle.digest} {family} {sorted(problem.items())}".encode()).hexdigest()[:16]
        _packings.setdefault(self.key, _Packing(family, problem, tuple(packed)))
        self.n: int = problem["n"]
        self.k: int = problem["k"]
        self.mode: str | None = family.attributes.get("mode")
        experts = [] if self.mode is None else [problem["experts"]]
        self.shape = torch.Size([*experts, self.n, self.k])
        """That of the weight before it was quantised."""
        self.dtype = next(dtype for dtype, act in ACTS.items() if act == family.attributes["act"])
        """That of the activations, to which models cast what they pass to a layer."""
        sizes = {name: problem[name] for name in family.dimensions if name in problem}
        self.tuned = family.tuned(kernel.card, sizes)
        """Whether the bundle has a winner for this shape on this card, at any batch size."""
        self.description = f"{family}, {' '.join(f'{name}={size}' for name, size in sizes.items())}"
        self._names = [f"{name}_v{family.layout}" for name in packed]
        for name, tensor in zip(self._names, packed.values(), strict=True):
            self.register_buffer(name, tensor)

    def packed(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names]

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
        return _kernel(self.key, self.device).choose(**sizes)

    def extra_repr(self) -> str:
        return self.description


def pack(bundle: Bundle, weight: Quantized, device: torch.device | str | None = None, **attributes: Any) -> Weight:
    """Rearranges a weight for the bundle's kernels, on `device`, else its own GPU, else the current one.

    `attributes` are the rest of what was tuned: `act`, and for experts `mode` and `routing`.
    """
    problem = {**weight.attributes, **attributes, "n": weight.n, "k": weight.k}
    device = device or (weight.tensors["weight"].device if weight.tensors["weight"].is_cuda else "cuda")
    if weight.experts is None:
        kernel = Kernel(bundle, "gemm", device, **problem)
        any_batch = {"m": 1}
    else:
        kernel = Kernel(bundle, "moe", device, **problem, experts=weight.experts)
        any_batch = {"m": 1, "top_k": 1}
    # A copy is contiguous and aligned, whatever view of a checkpoint it came from.
    stored = {name: t.to(kernel.device, copy=True, memory_format=torch.contiguous_format) for name, t in weight.tensors.items()}
    return Weight(kernel, kernel.pack(stored, **any_batch))


def _launch(x: Tensor, packed: list[Tensor], ids: Tensor | None, gates: Tensor | None, key: str, rows: int, n: int) -> Tensor:
    kernel = _kernel(key, packed[0].device)
    tensors = dict(zip(_packings[key].names, packed, strict=True), x=x)
    if ids is None:
        return kernel(tensors, m=rows)["y"]
    tensors.update({"ids": ids} if gates is None else {"ids": ids, "gates": gates})
    return kernel(tensors, m=ids.shape[0], top_k=ids.shape[1])["y"]


_operator = torch.library.custom_op("tuna::multiply", _launch, mutates_args=())


@_operator.register_fake
def _(x: Tensor, packed: list[Tensor], ids: Tensor | None, gates: Tensor | None, key: str, rows: int, n: int) -> Tensor:
    return x.new_empty((rows, n))


def _multiply(x: Tensor, weight: Weight, ids: Tensor | None, gates: Tensor | None, rows: int) -> Tensor:
    # The dispatcher is needed only to be traced, or to refuse a backward pass.
    run = _operator if torch.compiler.is_compiling() or x.requires_grad else _launch
    return run(x, weight.packed(), ids, gates, weight.key, rows, weight.n)


def _as_rows(x: Tensor, weight: Weight) -> Tensor:
    if x.dim() == 0 or x.shape[-1] != weight.k:
        raise ValueError(f"x has shape {list(x.shape)}, and its last size must be the weight's k, {weight.k}")
    require_contiguous("x", x)
    return x.view(-1, weight.k)


def matmul(x: Tensor, weight: Weight) -> Tensor:
    """Returns x[..., k] times the transpose of weight[n, k], in x's dtype."""
    if weight.mode is not None:
        raise ValueError("this weight is a stack of experts: use moe")
    rows = _as_rows(x, weight)
    return _multiply(rows, weight, None, None, rows.shape[0]).view(*x.shape[:-1], weight.n)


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
    if weight.mode == "up":
        return _multiply(_as_rows(x, weight), weight, ids, None, m * top_k).view(m, top_k, weight.n)
    return _multiply(_as_rows(x, weight), weight, ids, gates, m)
