"""One batch size of gemm or moe, set up so that a call costs the host no more than nn.Linear does."""

import itertools
from collections.abc import Sequence

from torch import Tensor

from . import kernel as kernels
from .kernel import ALIGNMENT, DTYPES, Kernel

_WORKSPACE_ALIGNMENT = 256


class Product:
    """Does what `Kernel.__call__` does, less the checks of packed buffers, which `pack` made. `names` are theirs."""

    def __init__(self, kernel: Kernel, names: Sequence[str], **sizes: int) -> None:
        self._kernel = kernel
        self._names = names
        self._device = kernel.device
        self._launcher = kernel._launcher(**sizes)
        buffers = self._launcher.plan.buffers
        self._inputs = {b.name: (b, DTYPES[b.type], b.nbytes) for b in buffers if b.role == "input"}
        # One allocation, of x's type, holds all the workspaces.
        workspaces = [b for b in buffers if b.role == "workspace"]
        starts = [0, *itertools.accumulate(b.nbytes + -b.nbytes % _WORKSPACE_ALIGNMENT for b in workspaces)]
        self._workspace_elements = starts.pop() // self._inputs["x"][1].itemsize
        self._workspaces = [(b.name, start) for b, start in zip(workspaces, starts, strict=True)]

    def __call__(
        self, x: Tensor, packed: Sequence[Tensor], ids: Tensor | None, gates: Tensor | None, shape: Sequence[int]
    ) -> Tensor:
        """x may have any leading dimensions, and so may `shape`, which is the result's."""
        addresses = dict(zip(self._names, map(Tensor.data_ptr, packed), strict=True))
        addresses["x"] = self._address("x", x)
        if ids is not None:
            addresses["ids"] = self._address("ids", ids)
        if gates is not None:
            addresses["gates"] = self._address("gates", gates)
        # y has x's type. torch.empty, or a list of sizes, would take twice as long.
        y = x.new_empty(*shape)
        addresses["y"] = y.data_ptr()
        if self._workspaces:
            memory = x.new_empty(self._workspace_elements)
            first = memory.data_ptr()
            for name, start in self._workspaces:
                addresses[name] = first + start
        self._launcher(kernels.stream_of(self._device), addresses)
        return y

    def _address(self, name: str, tensor: Tensor) -> int:
        buffer, dtype, nbytes = self._inputs[name]
        address = tensor.data_ptr()
        is_dense = tensor.is_contiguous() and tensor.nbytes == nbytes and address % ALIGNMENT == 0
        if not (is_dense and tensor.dtype is dtype and tensor.device == self._device and tensor.shape[-1] == buffer.shape[-1]):
            self._kernel._checked(buffer, tensor.view(-1, tensor.size(-1)) if name == "x" else tensor)  # says why
        return address
