"""Runs any kernel of a bundle on tensors."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tuna_bundle import GPU, Buffer, Bundle, Choice, Device, Launcher

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "bool": torch.bool,
}
ALIGNMENT = 16
_REMEMBERED_SIZES = 1024

_open_device = functools.cache(Device)


def locate(device: torch.device | str) -> torch.device:
    """Returns a GPU with its index spelt out."""
    device = torch.device(device)
    if device.type != "cuda":
        raise ValueError(f"tuna's kernels run on a CUDA device, not on {device}")
    if not torch.cuda.is_available():
        raise RuntimeError(f"tuna's kernels need an NVIDIA GPU, and PyTorch {torch.__version__} finds none")
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def stream_of(device: torch.device) -> int:
    """Returns the current stream's handle. torch.cuda.current_stream would take as long as a launch."""
    return torch._C._cuda_getCurrentRawStream(device.index)


def card_of(device: torch.device) -> GPU:
    return _open_device(device.index or 0).card


class Kernel:
    """A bundle's kernel on one GPU. `problem` has its attributes, and any sizes that never change."""

    def __init__(self, bundle: Bundle, name: str, device: torch.device | str = "cuda", **problem: Any) -> None:
        self.device = locate(device)
        self.problem = problem
        self._gpu = _open_device(self.device.index or 0)
        self.card = self._gpu.card
        self.family = bundle.family(name, self.card.arch, problem)
        self._launcher = functools.lru_cache(_REMEMBERED_SIZES)(self._load)

    def choose(self, **sizes: int) -> Choice:
        """Says which config a call with these sizes runs, and why."""
        return self.family.choose(self.card, self._whole(sizes))

    def pack(self, stored: Mapping[str, Tensor], **sizes: int) -> dict[str, Tensor]:
        """Runs the manifest's `prepare` launches, and returns the packed buffers as bytes."""
        plan = self.family.packing(self.card, self._whole(sizes))
        packed = {
            b.name: torch.zeros(b.nbytes, dtype=torch.uint8, device=self.device) for b in plan.buffers if b.role == "packed"
        }
        self._run(Launcher(self._gpu, self.family.bundle, plan), {**stored, **packed})
        return packed

    def __call__(self, tensors: Mapping[str, Tensor], **sizes: int) -> dict[str, Tensor]:
        """Launches on the current stream, and returns the outputs. Those not among `tensors` are allocated."""
        return self._run(self._launcher(**sizes), tensors)

    def _whole(self, sizes: Mapping[str, int]) -> dict[str, Any]:
        if unknown := sizes.keys() - self.family.dimensions:
            raise TypeError(f"{self.family.kernel} has the dimensions {', '.join(self.family.dimensions)}, and no {min(unknown)}")
        return {**self.problem, **sizes}

    def _load(self, **sizes: int) -> Launcher:
        return Launcher(self._gpu, self.family.bundle, self.choose(**sizes).plan)

    def _run(self, launcher: Launcher, given: Mapping[str, Tensor]) -> dict[str, Tensor]:
        tensors = {}
        for buffer in launcher.plan.buffers:
            if buffer.name in given:
                tensors[buffer.name] = self._checked(buffer, given[buffer.name])
            elif buffer.role in ("output", "workspace"):
                tensors[buffer.name] = torch.empty(buffer.shape, dtype=DTYPES[buffer.type], device=self.device)
            elif buffer.role != "counters":
                raise ValueError(f"{self.family} needs {buffer.name}: {DTYPES[buffer.type]} of shape {list(buffer.shape)}")
        launcher(stream_of(self.device), {name: t.data_ptr() for name, t in tensors.items()})
        return {b.name: tensors[b.name] for b in launcher.plan.buffers if b.role in ("output", "inout")}

    def _checked(self, buffer: Buffer, tensor: Tensor) -> Tensor:
        name = buffer.name
        dtype, shape = (torch.uint8, (buffer.nbytes,)) if buffer.role == "packed" else (DTYPES[buffer.type], buffer.shape)
        if tensor.device != self.device:
            raise ValueError(f"{name} is on {tensor.device}, and must be on {self.device}")
        if tensor.dtype != dtype:
            raise TypeError(f"{name} is {tensor.dtype}, and {self.family} takes {dtype}")
        if tensor.shape != shape:
            raise ValueError(f"{name} has shape {list(tensor.shape)}, and must have {list(shape)}")
        require_contiguous(name, tensor)
        if tensor.data_ptr() % ALIGNMENT:
            raise ValueError(f"{name} must start at a multiple of {ALIGNMENT} bytes: pass {name}.clone()")
        return tensor


def require_contiguous(name: str, tensor: Tensor) -> None:
    if not tensor.is_contiguous():
        raise ValueError(f"{name} has strides {list(tensor.stride())}, and must be contiguous: pass {name}.contiguous()")
