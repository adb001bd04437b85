"""The checks for the lab "The roofline"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import Budget, Case, Function, Out, Prediction, Race, TritonKernel, randn

_WEIGHTS = 4096 * 14336
_MEMORY, _COMPUTE = 2 * _WEIGHTS / 2000e3, 16 * _WEIGHTS / 300e6  # microseconds


def _cost_cases() -> Iterator[Case]:
    for m, n, k, size in ((3, 5, 7, 2), (1, 4096, 1024, 4), (2048, 2048, 64, 1)):
        inputs, output = (m * k + k * n) * size, m * n * size
        yield Case(
            f"M = {m}, N = {n}, K = {k}",
            {"M": m, "N": n, "K": k, "itemsize": size},
            returns=(2 * m * n * k, inputs + output),
            mistakes={
                "That counts the multiplications. What else does a sum need?": (m * n * k, None),
                "That counts what is read. Is anything written?": (None, inputs),
                "The output is written once and never read.": (None, inputs + 2 * output),
            },
        )


def _batched_cases() -> Iterator[Case]:
    for t, n, k, block in ((3, 5, 13, 16), (1, 1, 1, 16), (2, 3, 16, 16), (4, 6, 4000, 4096)):
        x, w = randn(t, k, seed="x"), randn(n, k, seed="w")
        right = (x.astype(float) @ w.T).astype(np.float32)
        sizes = {"T": t, "N": n, "K": k, "BLOCK": block}
        yield Case(
            f"T = {t}, N = {n}, K = {k}",
            {"x_ptr": x, "w_ptr": w, "out_ptr": Out(right), **sizes},
            grid=(n,),
            mistakes={
                "Every token got the first one's result. Where does row t of x start?": right[
                    [0] * t
                ],
                "`out` has a row for each token, of length N.": right.T.reshape(t, n),
            },
            budget=Budget(n * k * (1 + t), "loads", "Load the row of w once, before the loop."),
        )


def _batched_race() -> Race:
    import torch

    t, n, k = 4, 14336, 4096
    x, w, out = (torch.randn(shape, device="cuda") for shape in ((t, k), (n, k), (t, n)))

    def run(kernel: Any) -> Any:
        kernel[(n,)](x, w, out, t, n, k, k)
        return out

    peers = {"PyTorch, a token at a time": lambda: torch.stack([w @ token for token in x])}
    return Race(f"{t} tokens and {n:,} × {k:,} weights", run, peers, bytes=w.nbytes)


EXERCISES = {
    "clocks": Prediction(
        (_MEMORY, "memory"),
        within=0.03,
        hint="Work out bytes ÷ bandwidth and FLOPs ÷ peak. Which clock stops last?",
        mistakes={
            (_MEMORY / 2, "memory"): "How many bytes does each weight take?",
            (_MEMORY + _COMPUTE, "memory"): "The two clocks run at the same time. Do not add them.",
            (
                _COMPUTE,
                "compute",
            ): "That is the arithmetic. How long do the weights take to arrive?",
        },
    ),
    "cost": Function(_cost_cases, starter="a7ea766e"),
    "batched": TritonKernel(_batched_cases, draw="count", race=_batched_race),
}
