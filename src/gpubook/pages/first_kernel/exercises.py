"""The checks for the lab "Your first Triton kernel"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import Budget, Case, Out, Prediction, Race, TritonKernel, cdiv, randn

# (n, BLOCK): a ragged end, an exact fit, less than one block, and a block of a realistic size.
_SIZES = ((21, 8), (16, 8), (1, 8), (2500, 1024))
_RACE_SIZE, _RACE_BLOCK = 2**25, 1024


def _add_cases() -> Iterator[Case]:
    for n, block in _SIZES:
        x, y = randn(n, seed="x"), randn(n, seed="y")
        yield Case(
            f"n = {n}",
            {"x_ptr": x, "y_ptr": y, "out_ptr": Out(x + y), "n": n, "BLOCK": block},
            grid=(cdiv(n, block),),
            mistakes={"That is x + x. Which pointer does the second load use?": x + x},
            budget=Budget(2 * n, "loads", "Each input element needs loading just once."),
        )


def _add_race() -> Race:
    import torch

    n = _RACE_SIZE
    x, y, out = torch.randn(3, n, device="cuda")

    def run(kernel: Any) -> Any:
        kernel[(cdiv(n, _RACE_BLOCK),)](x, y, out, n, _RACE_BLOCK)
        return out

    return Race(f"{n:,} floats", run, {"PyTorch": lambda: x + y}, bytes=3 * 4 * n)


def _reverse_cases() -> Iterator[Case]:
    for n, block in _SIZES:
        x = randn(n)
        by_block = np.concatenate([x[start : start + block][::-1] for start in range(0, n, block)])
        yield Case(
            f"n = {n}",
            {"x_ptr": x, "out_ptr": Out(x[::-1].copy()), "n": n, "BLOCK": block},
            grid=(cdiv(n, block),),
            mistakes={
                "That is a plain copy. Only one of the two addresses should run backwards.": x,
                "Each block is reversed, but the blocks are still in their old order.": by_block,
            },
        )


def _swiglu_cases() -> Iterator[Case]:
    for n, block in _SIZES:
        gate, up = 3 * randn(n, seed="gate"), randn(n, seed="up")
        gate[1:3] = [100, -100][: n - 1]  # exp(100) overflows float32
        g, u = gate.astype(np.float64), up.astype(np.float64)
        right = (g / (1 + np.exp(-g)) * u).astype(np.float32)
        yield Case(
            f"n = {n}",
            {"gate_ptr": gate, "up_ptr": up, "out_ptr": Out(right), "n": n, "BLOCK": block},
            grid=(cdiv(n, block),),
            mistakes={
                "That is sigmoid(gate) × up. SiLU has one more factor.": u / (1 + np.exp(-g)),
                "Check the sign inside the exponential.": g / (1 + np.exp(g)) * u,
                "SiLU belongs on the gate, and you applied it to `up`.": u / (1 + np.exp(-u)) * g,
                "That is silu(gate). It has still to be multiplied by `up`.": g / (1 + np.exp(-g)),
            },
            budget=Budget(2 * n, "loads", "Load each input once, name it, and use the name again."),
        )


def _swiglu_race() -> Race:
    import torch

    n = _RACE_SIZE
    gate, up, out = torch.randn(3, n, device="cuda")

    def run(kernel: Any) -> Any:
        kernel[(cdiv(n, _RACE_BLOCK),)](gate, up, out, n, _RACE_BLOCK)
        return out

    peers = {"PyTorch's two kernels": lambda: torch.nn.functional.silu(gate) * up}
    return Race(f"{n:,} floats", run, peers)


EXERCISES = {
    "grid": Prediction(
        (8, 24),
        hint="How many whole blocks fit, and what happens to the elements that are left over?",
        mistakes={
            (7, 104): "Seven programs cover 896 elements. Who handles the rest?",
            (7, 24): "Seven programs cover 896 elements. Who handles the rest?",
            (8, 104): "Eight is right. But 104 lanes of the last program work: how many do not?",
        },
    ),
    "add": TritonKernel(_add_cases, draw="program", race=_add_race),
    "reverse": TritonKernel(_reverse_cases, draw="program", starter="6ce5ce09"),
    "swiglu": TritonKernel(_swiglu_cases, draw="count", race=_swiglu_race),
}
