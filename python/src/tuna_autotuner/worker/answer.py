"""Compares outputs with the right answer on the device, by the same rules as for CUDA kernels."""

import math

import torch

from .faults import Fault, Rejected

TIGHTEST_DEFAULT = 1e-5
# Elements compared at a time, which bounds the memory that a comparison takes. float32 counts exactly up to this.
CHUNK = 1 << 24


def is_float(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def chunks(tensor: torch.Tensor) -> list[torch.Tensor]:
    real = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return list(real.detach().reshape(-1).split(CHUNK))


class Expected:
    """The right answer for one output."""

    def __init__(self, name: str, right: torch.Tensor, device: str, element_tolerances: float) -> None:
        self.name = name
        self.element_tolerances = element_tolerances
        self.right = right.detach().to(device, copy=True).contiguous()
        self.energy = 0.0  # the sum of the squares of the finite elements
        finite = 0
        for chunk in chunks(self.right):
            values = chunk.double()
            self.energy += float(values.nan_to_num(0.0, 0.0, 0.0).square().sum())
            finite += int(values.isfinite().sum())
        if finite == 0 and right.numel() > 0:
            advice = "a kernel that adds to its output needs it made by torch.zeros"
            raise Fault("input", f"the right answer has no finite value in {name}; {advice}")
        self.count = sum(chunk.numel() for chunk in chunks(self.right))
        self.all_finite = finite == self.count
        self.typical = math.sqrt(self.energy / max(finite, 1))

    def compare(self, got: torch.Tensor, tolerance: float) -> torch.Tensor:
        """Returns, on the device, a row for each chunk: the norm of its errors, and how many of its elements are near."""
        if got.shape != self.right.shape:
            raise Rejected("correctness", f"{self.name} has the shape {list(got.shape)}, not {list(self.right.shape)}", 1)
        pairs = zip(chunks(got.to(self.right.device)), chunks(self.right), strict=True)
        return torch.stack([figure for part, right in pairs for figure in self.figures(part, right, tolerance)]).view(-1, 2)

    def figures(self, got: torch.Tensor, right: torch.Tensor, tolerance: float) -> tuple[torch.Tensor, torch.Tensor]:
        if not is_float(got) and not is_float(right) and tolerance == 0:
            near = (got.long() == right.long()).sum(dtype=torch.float64)  # float64 cannot tell large integers apart
            return torch.linalg.vector_norm(got.double() - right.double()), near
        # A large output takes longer to compare than to compute, so this works in place, and in float32 where that holds
        # the values and the squares of their errors.
        single = is_float(got) and got.dtype != torch.float64 and 1e-10 < self.typical < 1e10
        error = got.to(torch.float32 if single else torch.float64, copy=True)
        right = right.to(error.dtype)
        if self.all_finite:
            error.sub_(right)
        else:
            error = (error - right).masked_fill_((error == right) | (error.isnan() & right.isnan()), 0)
            right = right.nan_to_num(0.0, 0.0, 0.0)
        norm = torch.linalg.vector_norm(error)
        limit = self.element_tolerances * tolerance
        return norm, error.abs_().sub_(right.abs(), alpha=limit).le_(limit * self.typical).sum()

    def judge(self, figures: list[list[float]], tolerance: float) -> float:
        """Returns the relative error for compare's figures, or raises what is wrong."""
        squares = sum(norm * norm for norm, _ in figures)
        far = self.count - sum(near for _, near in figures)
        error = 0.0 if squares == 0 else math.sqrt(squares / self.energy) if self.energy else math.inf
        count = f"{int(far)} of {self.count} elements"
        if not math.isfinite(error):
            raise Rejected("correctness", f"{self.name} is unwritten, NaN or wrong in {count}", 1)
        if far > 0:
            raise Rejected("correctness", f"{self.name} is wrong in {count} (relative error {error:.3g})", error)
        if error > tolerance:
            detail = f"{self.name} has a relative error of {error:.3g}, above the tolerance of {tolerance:g}"
            raise Rejected("correctness", detail, error)
        return error


def tolerances(outputs: list[torch.Tensor], written: list[float]) -> list[float]:
    """Returns each output's tolerance, given those that the manifest has written out: none, one, or one for each."""
    if len(written) == len(outputs) > 1:
        return written
    if len(written) > 1:
        raise Fault("input", f"the manifest has {len(written)} tolerances, and call returns {len(outputs)} tensors")
    if written:
        # A tolerance meant for values must not excuse the indices that come with them.
        mixed = any(is_float(output) for output in outputs)
        return [written[0] if is_float(output) or not mixed else 0.0 for output in outputs]
    return [max(TIGHTEST_DEFAULT, torch.finfo(output.dtype).eps) if is_float(output) else 0.0 for output in outputs]


class Answer:
    """The right answer for all of a call's outputs."""

    def __init__(self, outputs: list[torch.Tensor], written: list[float], device: str, element_tolerances: float) -> None:
        names = ["the output"] if len(outputs) == 1 else [f"output {i}" for i in range(len(outputs))]
        self.expected = [Expected(name, output, device, element_tolerances) for name, output in zip(names, outputs, strict=True)]
        self.written = written

    def compare(self, outputs: list[torch.Tensor]) -> "Comparison":
        """Queues a comparison, and does not wait for it."""
        if len(outputs) != len(self.expected):
            raise Rejected("correctness", f"it returns {len(outputs)} tensors, and the right answer has {len(self.expected)}", 1)
        allowed = tolerances(outputs, self.written)
        figures = [e.compare(output, tolerance) for e, output, tolerance in zip(self.expected, outputs, allowed, strict=True)]
        return Comparison(self.expected, figures, allowed)


class Comparison:
    def __init__(self, expected: list[Expected], figures: list[torch.Tensor], allowed: list[float]) -> None:
        self.parts = list(zip(expected, figures, allowed, strict=True))

    def judge(self) -> float:
        """Returns the largest relative error, or raises what is wrong."""
        return max(expected.judge(figures.tolist(), tolerance) for expected, figures, tolerance in self.parts)
