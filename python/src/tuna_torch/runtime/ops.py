"""Packed weights, and the two products that take them."""

import traceback
from collections.abc import Mapping
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from tuna_bundle import Bundle, Choice

from ..weights.blocks import in_blocks, scales_repeat
from ..weights.quantized import Quantized
from .kernel import Kernel, require_contiguous
from .packings import InBundle, multiply_for, packing_of, register

ACTS = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "q8_1"}


def refuse_to_save() -> NoReturn:
    raise RuntimeError(
        "save_pretrained cannot save tuna's packed weights, since transformers would load random ones in their "
        "place. Keep the checkpoint and the bundle, or use torch.save(model.state_dict(), path)"
    )


class Weight(nn.Module):
    """What `pack` returns. Its buffers are bytes, so casting a model leaves them alone, and their
    names carry the layout's version, so a state dict of another layout does not load."""

    def __init__(
        self, key: str, problem: Mapping[str, Any], buffers: Mapping[str, Tensor], tuned: bool, description: str
    ) -> None:
        super().__init__()
        self.key = key
        self.problem = dict(problem)
        """What it asks of a bundle, less the sizes of a call."""
        self.n: int = problem["n"]
        self.k: int = problem["k"]
        self.has_bias: bool = problem.get("bias", False)
        self.has_gate: bool = problem.get("gate", "none") != "none"
        self.columns = self.n // 2 if self.has_gate else self.n
        """Of a product."""
        self.mode: str | None = problem.get("mode", "sum") if "experts" in problem else None
        experts = [] if self.mode is None else [problem["experts"]]
        self.shape = torch.Size([*experts, self.n, self.k])
        """That of the weight before it was quantised."""
        self.dtype = next(dtype for dtype, act in ACTS.items() if act == problem.get("act", "fp16"))
        """That of the activations, to which models cast what they pass to a layer."""
        self.tuned = tuned
        """Whether the bundle has a winner for this shape on this card, at any batch size."""
        self.description = description
        self._names = list(buffers)
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def packed(self) -> list[Tensor]:
        return [self._buffers[name] for name in self._names]  # getattr is ten times slower

    @property
    def device(self) -> torch.device:
        return self.packed()[0].device

    def _save_to_state_dict(self, *arguments: Any) -> None:
        # tuna marks the models that it is given whole. A weight that was put in by hand cannot tell which model holds
        # it, so it looks at who is asking.
        if any(frame.f_code.co_name == "save_pretrained" for frame, _ in traceback.walk_stack(None)):
            refuse_to_save()
        super()._save_to_state_dict(*arguments)

    def choose(self, **sizes: int) -> Choice:
        """Says which config runs a batch of `m` (and for experts, `top_k`), and why."""
        return packing_of(self.key).choose(self.device, **sizes)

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

    `attributes` are the rest of what was tuned, such as `act`, `gate` and `act_quant`, and for experts `mode`.
    `bias` is [n] or [experts, n], and the kernel adds it. Batches below `act_quant_from` keep 16-bit activations.
    """
    device = device or (weight.tensors["weight"].device if weight.tensors["weight"].is_cuda else "cuda")
    weight = as_tuned(weight, bundle)
    name, problem = problem_of(weight, bias, attributes)
    kernel = Kernel(bundle, name, device, **problem)
    tensors = dict(weight.tensors) if bias is None else {**weight.tensors, "biases": bias.detach().float()}
    # A copy is contiguous and aligned, whatever view of a checkpoint it came from.
    stored = {name: t.to(kernel.device, copy=True, memory_format=torch.contiguous_format) for name, t in tensors.items()}
    return _in_bundle(kernel, kernel.pack(stored, **_any_batch(kernel)), act_quant_from)


def from_packed(kernel: Kernel, buffers: Mapping[str, Tensor], act_quant_from: int) -> Weight:
    """Takes the buffers of a `Weight` that was saved."""
    family = kernel.family
    plan = family.packing(kernel.card, {**kernel.problem, **_any_batch(kernel)})
    sizes = {buffer.name: buffer.nbytes for buffer in plan.buffers if buffer.role == "packed"}
    if {name: t.nbytes for name, t in buffers.items()} != {f"{name}_v{family.layout}": size for name, size in sizes.items()}:
        raise ValueError(f"its saved buffers are not those of {family}: save it again as it is to be served")
    packed = {name: buffers[f"{name}_v{family.layout}"].to(kernel.device, copy=True) for name in sizes}
    return _in_bundle(kernel, packed, act_quant_from)


def _any_batch(kernel: Kernel) -> dict[str, int]:
    return {"m": 1, "top_k": 1} if "experts" in kernel.problem else {"m": 1}


def _in_bundle(kernel: Kernel, packed: Mapping[str, Tensor], act_quant_from: int) -> Weight:
    family = kernel.family
    packing = InBundle(family, kernel.problem, tuple(packed), act_quant_from)
    sizes = {name: kernel.problem[name] for name in family.dimensions if name in kernel.problem}
    of_small_batches = packing.kernel(kernel.device, 1).family if act_quant_from else family
    tuned = family.tuned(kernel.card, sizes) and of_small_batches.tuned(kernel.card, sizes)
    description = f"{family}, {' '.join(f'{name}={size}' for name, size in sizes.items())}"
    buffers = {f"{name}_v{family.layout}": tensor for name, tensor in packed.items()}
    return Weight(register(packing), kernel.problem, buffers, tuned, description)


def as_tuned(weight: Quantized, bundle: Bundle | None) -> Quantized:
    """FP8 in blocks runs as such, unless the bundle has only code for scales by row."""
    if bundle is None:
        return in_blocks(weight) if weight.repeats_blocks else weight
    kernel = "gemm" if weight.experts is None else "moe"
    of_fp8 = [f.attributes for f in bundle.families if f.kernel == kernel and f.attributes["format"] == "fp8"]
    has_blocks = {attributes.get("block_rows", 1) > 1 for attributes in of_fp8 if attributes["group"]}
    is_in_blocks = weight.repeats_blocks or (has_blocks == {True} and scales_repeat(weight))
    return in_blocks(weight) if is_in_blocks and True in has_blocks else weight


def problem_of(weight: Quantized, bias: Tensor | None, attributes: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Returns the kernel and the problem that `pack` asks a bundle for."""
    problem = {**weight.attributes, **attributes, "n": weight.n, "k": weight.k}
    if bias is not None:
        problem["bias"] = True
    return ("gemm", problem) if weight.experts is None else ("moe", {**problem, "experts": weight.experts})


def _launch(x: Tensor, packed: list[Tensor], ids: Tensor | None, gates: Tensor | None, key: str, shape: list[int]) -> Tensor:
    m, top_k = (x.numel() // x.shape[-1], None) if ids is None else ids.shape
    if m == 0:
        return x.new_empty(shape)
    return multiply_for(key, packed[0].device, m, top_k)(x, packed, ids, gates, shape)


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
