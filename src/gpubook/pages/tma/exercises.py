"""The checks for the lab "TMA"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook import machine
from gpubook.learn.kit import (
    Budget,
    Case,
    Descriptor,
    Out,
    Prediction,
    Race,
    TritonKernel,
    cdiv,
    padded,
    randn,
)

_LONG = 1024


def _best_cases() -> Iterator[Case]:
    for rows, width, negative, block in (
        (6, 20, False, (4, 8)),
        (1, 16, True, (4, 8)),
        (7, 13, True, (4, 8)),
        (40, 300, True, (16, 128)),
    ):
        x = -0.5 - abs(randn(rows, width)) if negative else 0.5 + abs(randn(rows, width))
        x[0, -1] = x[0].max() + 0.25  # only a walk that reaches the last column finds this
        best, (band, place) = x.max(axis=1), np.divmod(np.arange(rows), block[0])
        yield Case(
            f"{rows} × {width} {'negative' if negative else 'positive'} scores",
            {
                "X": Descriptor(padded(x, -width % 4), block),
                "out_ptr": Out(best),
                "rows": rows,
                "width": width,
                "BM": block[0],
                "BN": block[1],
            },
            grid=(cdiv(rows, block[0]),),
            mistakes={
                "Only the first program has the right rows. A corner counts elements.": best[
                    band + place
                ],
                "No score is zero. What does a tile hold beyond the edge?": np.maximum(best, 0),
            },
            precision="exact",
        )


def _real_blocks() -> tuple[int, int, int]:
    """Tiles that suit the GPU. Before compute capability 8.0, large ones are slow to compile."""
    return (64, 64, 32) if machine.missing("sm80") else (128, 128, 64)


def _linear_cases() -> Iterator[Case]:
    for m, n, k, (block_m, block_n, block_k) in (
        (20, 24, 24, (16, 16, 16)),
        (1, 40, 16, (16, 32, 16)),
        (16, 16, _LONG, (16, 16, 16)),
        (150, 136, 80, _real_blocks()),
    ):
        x, w = randn(m, k, dtype=np.float16, seed="x"), randn(n, k, dtype=np.float16, seed="w")
        if k == _LONG:  # sums that climb and then cancel show up a float16 accumulator
            x, w = abs(x), abs(w)
            w[:, k // 2 :] *= -1
        a, b = x.astype(np.float64), w.astype(np.float64)
        last = (cdiv(k, block_k) - 1) * block_k
        grid = (cdiv(m, block_m), cdiv(n, block_n))
        yield Case(
            f"M, N, K = {m}, {n}, {k}",
            {
                "X": Descriptor(x, (block_m, block_k)),
                "W": Descriptor(w, (block_n, block_k)),
                "Out": Descriptor(Out((a @ b.T).astype(np.float16)), (block_m, block_n)),
                "K": k,
                "BM": block_m,
                "BN": block_n,
                "BK": block_k,
            },
            grid=grid,
            mistakes={
                "That is only the last step along K. Add the steps up.": a[:, last:] @ b.T[last:],
                "The last, partial tile along K is missing.": a[:, :last] @ b.T[:last],
            },
            hint="A tile of `W` has its corner at [n, k], and is transposed after loading. "
            "Are the sums kept in float32?",
            budget=Budget(
                x.size * grid[1] + w.size * grid[0], "loads", "Load each tile once in a step."
            ),
        )


def _linear_race() -> Race:
    import torch
    from triton.tools.tensor_descriptor import TensorDescriptor

    size, (block_m, block_n, block_k) = 4096, _real_blocks()
    x, w, out = torch.randn(3, size, size, device="cuda", dtype=torch.float16)
    tiles = ((x, [block_m, block_k]), (w, [block_n, block_k]), (out, [block_m, block_n]))
    descriptors = [TensorDescriptor.from_tensor(tensor, block) for tensor, block in tiles]

    def run(kernel: Any) -> Any:
        kernel[(size // block_m, size // block_n)](*descriptors, size, block_m, block_n, block_k)
        return out

    return Race(f"M = N = K = {size:,}", run, {"cuBLAS": lambda: x @ w.T}, flops=2 * size**3)


EXERCISES = {
    "stride": Prediction(
        (50264, 47),
        hint="Round the width up to a whole number of 16-byte pieces, and then of tiles.",
        mistakes={
            (50272, 47): "The zeros are right. The rule is 16 bytes, not 16 elements.",
            (50264, 40): "The stride is right. But the edge is set by the shape, not the stride.",
            (50264, 81): "The stride is right. That many columns hold scores: how many do not?",
        },
    ),
    "best": TritonKernel(_best_cases, draw="count", starter="f468842a"),
    "linear": TritonKernel(_linear_cases, draw="count", race=_linear_race),
}
