"""The checks for the lab "Naive attention"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import gpubook
from gpubook import machine
from gpubook.learn.kit import (
    Budget,
    Case,
    Custom,
    Mistake,
    Out,
    Prediction,
    Race,
    TritonKernel,
    cdiv,
    randn,
)

# (heads, queries, keys, D, BM, BN). Only the last is also compiled.
_SHAPES = ((2, 5, 11, 4, 4, 4), (1, 1, 1, 4, 4, 4), (3, 8, 4, 8, 4, 2), (2, 19, 150, 64, 16, 32))
# (batch, heads, queries, keys, dtype, how many queries' scores and weights fit in the limit)
_SLICED = ((2, 3, 23, 10, "float32", 5.7), (1, 2, 12, 30, "float64", 4), (1, 1, 3, 7, "float32", 9))


def _mix_cases() -> Iterator[Case]:
    for heads, n_queries, n_keys, d, bm, bn in _SHAPES:
        terms = np.exp(randn(heads, n_queries, n_keys))
        weights = (terms / terms.sum(axis=2, keepdims=True)).astype(np.float16)
        v = randn(heads, n_keys, d, dtype=np.float16, seed="v")
        wide, last = weights.astype(np.float64), (n_keys - 1) // bn * bn
        yield Case(
            f"weights of {heads} × {n_queries} × {n_keys}",
            {"weights_ptr": weights, "v_ptr": v, "out_ptr": Out((wide @ v).astype(np.float32))}
            | {"n_queries": n_queries, "n_keys": n_keys, "D": d, "BM": bm, "BN": bn},
            grid=(cdiv(n_queries, bm), heads),
            mistakes={
                "Every head used the values of head 0. Move that pointer too.": wide @ v[0],
                "Every head used the weights of head 0. Move that pointer too.": wide[0] @ v,
                "Only the last tile of keys is there. Add each product to the accumulator.": (
                    wide[..., last:] @ v[:, last:]
                ),
                "Head 0 is right, but not the next. How large is one head's matrix of values?": (
                    wide @ _heads_apart(v, min(n_queries, n_keys))
                ),
            },
            scale=1,
            budget=Budget(
                weights.size + v.size * cdiv(n_queries, bm),
                "loads",
                "Each turn needs one tile of weights and one of values, loaded once.",
            ),
        )


def _heads_apart(v: np.ndarray, rows: int) -> np.ndarray:
    """The values as a kernel sees them if it takes the heads to start `rows` rows apart."""
    heads, n_keys, d = v.shape
    return v.reshape(-1, d)[rows * np.arange(heads)[:, None] + np.arange(n_keys)]


def _mix_race() -> Race:
    import torch

    heads, n, d, tile = 16, 2048, 64, 64
    dtype = torch.float16 if machine.missing("sm80") else torch.bfloat16
    weights = torch.randn(heads, n, n, device="cuda", dtype=dtype).softmax(dim=2)
    v, out = torch.randn(2, heads, n, d, device="cuda", dtype=dtype)

    def run(kernel: Any) -> Any:
        kernel[(n // tile, heads)](weights, v, out, n, n, d, tile, tile)
        return out

    peers = {"cuBLAS": lambda: weights @ v}
    return Race(f"{heads} heads of {n:,} tokens", run, peers, bytes=weights.nbytes + 2 * v.nbytes)


def _try_slices(answer: Any, shape: tuple[int, int, int, int], dtype: str, fit: float) -> None:
    import torch

    batch, heads, n_queries, n_keys = shape
    q, k, v = (
        torch.from_numpy(randn(batch, heads, n, 4, dtype=dtype, seed=name))
        for name, n in (("q", n_queries), ("k", n_keys), ("v", n_keys))
    )
    limit = int(fit * 2 * batch * heads * n_keys * q.itemsize)
    tried = f"The check tried {dtype} scores of shape {shape} and a limit of {limit:,} bytes."
    expected, held = torch.softmax(q @ k.mT / 2, dim=3) @ v, []

    def attend(q: Any, k: Any, v: Any) -> Any:
        if k.shape[2] != n_keys:
            raise Mistake(tried, "A softmax needs its whole row. Give every call all the keys.")
        scores = q @ k.mT / 2
        held.append(2 * scores.nbytes)
        return torch.softmax(scores, dim=3) @ v

    out = answer(attend, q, k, v, limit)
    if not isinstance(out, torch.Tensor):
        raise Mistake(tried, "Your function should return one tensor.")
    if not held:
        raise Mistake(tried, "Your function never called the `attend` that it was given.")
    if max(held) > limit:
        raise Mistake(
            tried,
            f"One call held {max(held):,} bytes.",
            "Count both squares, every text and head, and the bytes in a number. Round down.",
        )
    try:
        gpubook.check(out, expected)
    except AssertionError as error:
        hint = "Is every query in exactly one slice, and are the parts joined along the queries?"
        raise Mistake(tried, str(error).splitlines()[0], hint) from None
    if len(held) > (fewest := cdiv(n_queries, int(fit))):
        raise Mistake(
            tried,
            f"The values are right, but it took {len(held)} calls where {fewest} would do.",
            "Make each slice as large as the limit allows.",
        )


def _slices(answer: Any) -> str:
    if not callable(answer):
        raise Mistake("Pass `grade` the function itself, without calling it.")
    for batch, heads, n_queries, n_keys, dtype, fit in _SLICED:
        _try_slices(answer, (batch, heads, n_queries, n_keys), dtype, fit)
    return "Right, and within the limit, with a short last slice, an exact fit and a single slice."


EXERCISES = {
    "mix": TritonKernel(_mix_cases, draw="count", race=_mix_race),
    "accounts": Prediction(
        (8.0625, 4),
        within=0.02,
        hint="Find the size of one square for all 16 heads, then count the trips of both.",
        mistakes={
            (4.0625, 4): "Each square is written by one kernel and then read by the next.",
            (8.0625, 2): "The traffic is right. What must exist while the softmax is running?",
            (4.03, 2): "Did you count both the scores and the weights, at two bytes a number?",
            (0.504, 0.25): "That is for one head, and there are 16.",
        },
    ),
    "slices": Custom(_slices, needs=("torch",)),
}
