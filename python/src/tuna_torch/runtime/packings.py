"""How a packed weight is multiplied: by a bundle's kernels, or by PyTorch."""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from tuna_bundle import Choice, Family

from .kernel import Kernel
from .product import Product

Multiply = Callable[[Tensor, Sequence[Tensor], Tensor | None, Tensor | None, Sequence[int]], Tensor]
"""Takes x, the packed buffers, the experts' ids and gates, and the result's shape."""

_REMEMBERED_CALLS = 8192


class Packing(Protocol):
    """What the weights of like layers share."""

    def __str__(self) -> str:
        """Tells it from every other."""

    def multiply(self, device: torch.device, m: int, top_k: int | None) -> Multiply: ...

    def choose(self, device: torch.device, **sizes: int) -> Choice: ...


# An operator takes only tensors and plain values, so a weight goes by a key. Like layers have the
# same key, and so share a compiled graph.
_packings: dict[str, Packing] = {}


def register(packing: Packing) -> str:
    key = hashlib.sha256(str(packing).encode()).hexdigest()[:16]
    _packings.setdefault(key, packing)
    return key


def packing_of(key: str) -> Packing:
    if key not in _packings:
        raise RuntimeError("this weight was packed in another process: pack one like it here, and use load_state_dict")
    return _packings[key]


@functools.lru_cache(_REMEMBERED_CALLS)
def multiply_for(key: str, device: torch.device, m: int, top_k: int | None) -> Multiply:
    return packing_of(key).multiply(device, m, top_k)


@dataclass(frozen=True, eq=False)
class InBundle:
    """`names` are the packed buffers'. Batches below `act_quant_from` keep 16-bit activations."""

    family: Family
    problem: Mapping[str, Any]
    names: tuple[str, ...]
    act_quant_from: int

    def __str__(self) -> str:
        return f"{self.family.bundle.digest} {self.family} {sorted(self.problem.items())} {self.act_quant_from}"

    def multiply(self, device: torch.device, m: int, top_k: int | None) -> Multiply:
        sizes = {"m": m} if top_k is None else {"m": m, "top_k": top_k}
        return Product(self.kernel(device, m), self.names, **sizes)

    def choose(self, device: torch.device, **sizes: int) -> Choice:
        return self.kernel(device, sizes.get("m", 0)).choose(**sizes)

    def kernel(self, device: torch.device, m: int) -> Kernel:
        return _kernel(register(self), device, m < self.act_quant_from)


@functools.cache
def _kernel(key: str, device: torch.device, keeps_16_bits: bool) -> Kernel:
    packing = _packings[key]
    assert isinstance(packing, InBundle)
    family = packing.family
    left_out = ("act_quant", "fold_scales") if keeps_16_bits else ()
    problem = {name: value for name, value in packing.problem.items() if name not in left_out}
    kernel = Kernel(family.bundle, family.kernel, device, **problem)
    if kernel.family.arch != family.arch:
        raise ValueError(f"the weight was packed for sm_{family.arch}, and {device} is sm_{kernel.card.arch}: pack it there")
    return kernel
