"""The checks for the lab "Online softmax"."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import (
    Budget,
    Case,
    Function,
    Out,
    Prediction,
    Race,
    TritonKernel,
    cdiv,
    randn,
)

_RACE_ROWS, _RACE_WIDTH, _RACE_BLOCK = 512, 128_256, 4096
_EMPTY = "When both tops are −∞, their difference is NaN. Subtract something else in that case."


def _summary(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The top of each row, and its terms."""
    top = scores.astype(np.float64).max(axis=-1)
    return top, np.exp(scores - np.where(top == -np.inf, 0, top)[..., None])


def _piece_summaries(x: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """The tops and totals, each (rows, pieces)."""
    whole = np.pad(x, ((0, 0), (0, -x.shape[1] % block)), constant_values=-np.inf)
    tops, terms = _summary(whole.reshape(len(x), -1, block))
    return tops, terms.sum(axis=-1)


def _rows() -> Iterator[tuple[str, np.ndarray, int, str]]:
    """Labels, scores, block sizes and hints."""
    hint = "Before two totals are added, both must be measured against the same top."
    yield "3 rows of 21", randn(3, 21) + np.arange(21, dtype=np.float32) / 8, 8, hint
    yield "a single score", randn(1, 1), 8, ""
    cliffs = randn(2, 16) + np.array([[300, 0], [0, 300]], np.float32).repeat(8, axis=1)
    hint = "The top must be the largest score of all the pieces so far, or `exp` overflows."
    yield "pieces that lie far apart", cliffs, 8, hint
    masked = randn(2, 30)
    masked[0, :17] = masked[1, 8:] = -np.inf
    hint = "A piece that is all −∞ has a top of −∞, and subtracting that from itself gives NaN."
    yield "whole pieces of −∞", masked, 8, hint
    low = randn(2, 2500) - 1000
    low[0, :1100] = -np.inf
    hint = "These terms all underflow unless the top is a real score. Can yours be a stand-in?"
    yield "long rows near −1,000", low, 1024, hint


def _two_walks_cases() -> Iterator[Case]:
    for label, x, block, hint in _rows():
        terms = _summary(x)[1]
        tops, totals = _piece_summaries(x, block)
        with np.errstate(invalid="ignore"):
            unshrunk = totals * np.exp(tops - np.maximum.accumulate(tops, axis=1))
        right = terms / terms.sum(axis=1, keepdims=True)
        yield Case(
            label,
            {"x_ptr": x, "out_ptr": Out(right.astype(np.float32))}
            | {"width": x.shape[1], "BLOCK": block},
            grid=(len(x),),
            mistakes={
                "The total never shrinks when the top rises. Is the old top still there when "
                "you work out `shrink`?": terms / np.nansum(unshrunk, axis=1, keepdims=True)
            },
            hint=hint,
            budget=Budget(2 * x.size, "loads", "Find the top and the total in the same walk."),
        )


def _two_walks_race() -> Race:
    import torch

    x, out = torch.randn(2, _RACE_ROWS, _RACE_WIDTH, device="cuda")

    def run(kernel: Any) -> Any:
        kernel[(_RACE_ROWS,)](x, out, _RACE_WIDTH, _RACE_BLOCK, num_warps=8)
        return out

    peers = {"torch.softmax": lambda: torch.softmax(x, dim=1)}
    return Race(f"{_RACE_ROWS} rows of {_RACE_WIDTH:,}", run, peers, bytes=2 * x.nbytes)


def _merge_case(label: str, scores: np.ndarray, d: int, hint: str) -> Case:
    values = randn(scores.shape[1], d, dtype=np.float64, seed="v")

    def summarise(keys: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        top, terms = _summary(scores[:, keys])
        return top, terms.sum(axis=1), terms @ values[keys]

    a, b, (top, total, acc) = map(summarise, (slice(4), slice(4, None), slice(None)))
    names = ("top_a", "total_a", "acc_a", "top_b", "total_b", "acc_b")
    return Case(
        label,
        dict(zip(names, (*a, *b), strict=True)),
        returns=(top, total, acc),
        mistakes={
            "The totals are measured against different tops.": (top, a[1] + b[1], None),
            "`acc` needs the same shrinks as `total`.": (top, total, a[2] + b[2]),
            "Do not divide yet: the result may be merged again.": (
                (top, total, acc / np.maximum(total, 1)[:, None])
            ),
        },
        hint=hint,
        precision="float32",
    )


def _merge_cases() -> Iterator[Case]:
    scores = 2 * randn(6, 9, dtype=np.float64)
    hint = "Each query has its own top, and either side may be the one that has to shrink."
    yield _merge_case("6 queries with d = 3", scores, 3, hint)
    yield _merge_case("6 queries with d = 6", scores, 6, "A shrink belongs to a row of `acc`.")
    far = scores + np.array([[2000], [-2000]] * 3)
    yield _merge_case("tops near ±2,000", far, 3, "Take `exp` only of a difference of tops.")
    empty = scores.copy()
    empty[0, :4] = empty[1, 4:] = empty[2] = -np.inf
    hint = f"{_EMPTY} The top that you return stays −∞."
    yield _merge_case("queries that saw nothing", empty, 3, hint)


def _finish_cases() -> Iterator[Case]:
    for label, x, block, hint in _rows():
        terms, (tops, totals) = _summary(x)[1], _piece_summaries(x, block)
        right, pieces = terms / terms.sum(axis=1, keepdims=True), cdiv(x.shape[1], block)
        yield Case(
            label,
            {"x_ptr": x, "tops_ptr": tops.astype(np.float32)}
            | {"totals_ptr": totals.astype(np.float32), "out_ptr": Out(right.astype(np.float32))}
            | {"width": x.shape[1], "pieces": pieces}
            | {"BLOCK": block, "PIECES": 1 << (pieces - 1).bit_length()},
            grid=(pieces, len(x)),
            mistakes={
                "The totals were added as they stand, but each has a top of its own.": (
                    terms / totals.sum(axis=1, keepdims=True)
                )
            },
            hint=hint,
        )


EXERCISES = {
    "by_hand": Prediction(
        (7, 3 + 10 * math.exp(-2)),
        within=0.005,
        hint="Write each summary as total × exp(top), then give both the same exponent.",
        mistakes={
            (7, 13): "The two totals are measured against different tops.",
            (7, 10 + 3 * math.exp(-2)): "You shrank the side that already had the larger top.",
            (7, 3 + 10 * math.exp(2)): "A shrink is never more than 1. Check its sign.",
        },
    ),
    "two_walks": TritonKernel(_two_walks_cases, draw="count", race=_two_walks_race),
    "merge": Function(_merge_cases),
    "finish": TritonKernel(_finish_cases, draw="count", starter="65616c4b"),
}
