import triton
import triton.language as tl


@triton.jit
def span(start, LENGTH: tl.constexpr, BROKEN: tl.constexpr):
    if BROKEN:
        return tl.arange(0, LENGTH + 1)
    else:
        return start + tl.arange(0, LENGTH)
