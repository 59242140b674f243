"""Checks a checkpoint's scales, since one bad number spoils every answer and raises nothing."""

import torch
from torch import Tensor

_HALF_ROUNDING = 2**-11
_FAINT_ROW = 1 / 16  # of the median row


def check_finite(name: str, scales: Tensor) -> None:
    if not scales.isfinite().all():
        raise ValueError(f"{name} has infinities or NaNs")


def in_float16(scales: Tensor) -> Tensor:
    """Casts scales[groups, n], unless that would change a row by more than float16's own rounding.

    Below 6e-5, float16 has fewer bits. A row far fainter than the rest may lose those, as it adds nothing to an answer.
    """
    if not scales.is_floating_point() or not scales.half().isfinite().all():
        raise ValueError("scales must be floating-point numbers that fit in float16")
    if scales.dtype == torch.float16:
        return scales
    cast = scales.half()
    sizes = torch.linalg.vector_norm(scales.float(), dim=0)
    changes = torch.linalg.vector_norm(scales.float() - cast.float(), dim=0)
    if (changes > _HALF_ROUNDING * sizes.clamp(min=_FAINT_ROW * sizes.median())).any():
        raise ValueError(f"its scales are too small for float16, in which int4 keeps them: the median is {scales.median():.2g}")
    return cast
