"""The kernel and its launcher, as production imports them. Nothing here knows of tuna."""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def matmul_kernel(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP_M: tl.constexpr,
) -> None:
    # Programs that run together take GROUP_M rows of tiles, so that they find each other's operands in L2.
    tiles_n = tl.cdiv(n, BLOCK_N)
    program = tl.program_id(0)
    tile_m, tile_n = tl.swizzle2d(program // tiles_n, program % tiles_n, tl.cdiv(m, BLOCK_M), tiles_n, GROUP_M)
    rows = tile_m * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tile_n * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]

    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)
        a_tile = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0.0)
        b_tile = tl.load(b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0.0)
        sums = tl.dot(a_tile, b_tile, sums)
    tl.store(c + rows * n + columns, sums, mask=(rows < m) & (columns < n))


def matmul(a: torch.Tensor, b: torch.Tensor, config: dict[str, Any]) -> torch.Tensor:
    """Returns a @ b, for contiguous matrices of under 2**31 elements."""
    m, k = a.shape
    n = b.shape[1]
    c = torch.empty(m, n, dtype=a.dtype, device=a.device)
    tiles = triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"])
    matmul_kernel[(tiles,)](a, b, c, m, n, k, **config)
    return c
