"""The checks for the lab "A stable softmax"."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpubook.learn.kit import Budget, Case, Out, Prediction, Race, TritonKernel, cdiv, randn

_RACE_ROWS, _RACE_WIDTH, _RACE_TILE = 2**17, 256, 8
_PADDING = "The lanes past the end of a row took a share of the weight. What do they hold?"


def _scores(rows: int, width: int) -> np.ndarray:
    return 2 * randn(rows, width, dtype=np.float16)


def _log_softmax(x: np.ndarray) -> np.ndarray:
    wide = x.astype(np.float64)
    return wide - np.logaddexp.reduce(wide, axis=1, keepdims=True)


def _log_softmax_with_zeros(x: np.ndarray) -> np.ndarray:
    """What comes of padding each row with scores of zero."""
    width = x.shape[1]
    return _log_softmax(np.pad(x, ((0, 0), (0, _block(width) - width))))[:, :width]


def _block(width: int) -> int:
    return 1 << (width - 1).bit_length()


def _case(label: str, arrays: dict[str, Any], **more: Any) -> Case:
    rows, width = arrays["x_ptr"].shape
    sizes = {"rows": rows, "width": width, "ROWS": 4, "BLOCK": _block(width)}
    return Case(label, arrays | sizes, grid=(cdiv(rows, 4),), **more)


def _ordinary() -> Iterator[tuple[str, np.ndarray, str]]:
    """Labels, scores and hints: a ragged tile, a single score and an exact fit."""
    for rows, width in ((6, 11), (1, 1), (8, 4)):
        yield f"{rows} × {width} scores", _scores(rows, width), ""


def _extreme() -> Iterator[tuple[str, np.ndarray, str]]:
    yield "scores near 1,000", _scores(5, 20) + 1000, "exp(1000) overflows. Slide the row first."
    apart = _scores(9, 100) + np.array([[1000], [-1000], [0]] * 3, np.float16)
    hint = "All the terms of a low row underflow unless it slides by a top of its very own."
    yield "rows that lie far apart", apart, hint


def _rows_cases() -> Iterator[Case]:
    for label, x, hint in (*_ordinary(), *_extreme()):
        weights = np.exp(_log_softmax(x))
        yield _case(
            label,
            {"x_ptr": x, "out_ptr": Out(weights.astype(np.float16))},
            mistakes={
                _PADDING: np.exp(_log_softmax_with_zeros(x)),
                "Those are the terms. Each has still to be divided by its row's total.": (
                    weights / weights.max(axis=1, keepdims=True)
                ),
            },
            hint=hint or "Each row needs its own top and its own total. Check both axes.",
            budget=Budget(x.size, "loads", "Load the tile once, name it, and use the name again."),
        )


def _rows_race() -> Race:
    import torch

    x, out = torch.randn(2, _RACE_ROWS, _RACE_WIDTH, device="cuda", dtype=torch.float16)

    def run(kernel: Any) -> Any:
        kernel[(_RACE_ROWS // _RACE_TILE,)](x, out, *x.shape, _RACE_TILE, _RACE_WIDTH)
        return out

    peers = {"torch.softmax": lambda: torch.softmax(x, dim=1)}
    return Race(f"{_RACE_ROWS:,} rows of {_RACE_WIDTH}", run, peers, bytes=2 * x.nbytes)


def _masked_case(label: str, x: np.ndarray, lengths: list[int], hint: str) -> Case:
    weights, evenly = np.zeros(x.shape), np.zeros(x.shape)
    for row, length in enumerate(lengths):
        if length:
            weights[row, :length] = np.exp(_log_softmax(x[None, row, :length]))
        else:
            evenly[row] = 1 / _block(x.shape[1])
    return _case(
        label,
        {"x_ptr": x, "lengths_ptr": np.array(lengths, np.int32)}
        | {"out_ptr": Out(weights.astype(np.float16))},
        mistakes={
            "An empty row got equal weights. A finite penalty is only a shift.": weights + evenly
        },
        hint=hint,
        budget=Budget(x.size + len(x), "loads", "Each score and each length needs one load."),
    )


def _masked_cases() -> Iterator[Case]:
    hint = "A row of length 3 sees columns 0, 1 and 2. Hide the rest before you find the top."
    yield _masked_case("lengths from 1 to 11", _scores(6, 11), [1, 2, 3, 11, 7, 8], hint)
    yield _masked_case("a single score", _scores(1, 1), [1], hint)
    hint = "An empty row can make a NaN in two places: the subtraction and the division."
    yield _masked_case("empty rows", _scores(5, 8), [3, 0, 8, 1, 0], hint)
    hint = "Even so low a row must slide by its own top, and must beat the hidden scores."
    yield _masked_case("scores near −30,000", _scores(3, 6) - 30_000, [2, 6, 5], hint)
    x, lengths = _scores(9, 100), [100, 0, 1, 64, 65, 99, 0, 17, 50]
    x[np.arange(100) >= np.array(lengths)[:, None]] = np.nan
    hint = "Arithmetic cannot remove a NaN. Replace the hidden scores."
    yield _masked_case("NaN in the hidden places", x, lengths, hint)


def _masked_race() -> Race:
    import torch

    x, out = torch.randn(2, _RACE_ROWS, _RACE_WIDTH, device="cuda", dtype=torch.float16)
    lengths = torch.arange(_RACE_ROWS, device="cuda", dtype=torch.int32) % (_RACE_WIDTH + 1)
    hidden = torch.arange(_RACE_WIDTH, device="cuda") >= lengths[:, None]

    def run(kernel: Any) -> Any:
        kernel[(_RACE_ROWS // _RACE_TILE,)](x, lengths, out, *x.shape, _RACE_TILE, _RACE_WIDTH)
        return out

    def three_steps() -> Any:
        return torch.softmax(x.masked_fill(hidden, -torch.inf), dim=1).nan_to_num()

    peers = {"PyTorch's three steps": three_steps}
    return Race(f"{_RACE_ROWS:,} rows of {_RACE_WIDTH}", run, peers, bytes=2 * x.nbytes)


def _log_cases() -> Iterator[Case]:
    hint = "A term that underflows is 0, and log(0) is −∞. Need the logarithm see the term at all?"
    wide = ("scores hundreds apart", 50 * _scores(5, 20), hint)
    for label, x, hint in (*_ordinary(), wide, *_extreme()):
        yield _case(
            label,
            {"x_ptr": x, "out_ptr": Out(_log_softmax(x).astype(np.float32))},
            mistakes={_PADDING: _log_softmax_with_zeros(x)},
            hint=hint,
            scale=10,
        )


EXERCISES = {
    "rows": TritonKernel(_rows_cases, draw="program", race=_rows_race),
    "billion": Prediction(
        (0, 0.25),
        within=0.01,
        hint="Write down the four scores of each row as float32 holds them, then subtract the top.",
        mistakes={
            (0, 0): "The first is right. But with a finite top, the weights must add up to one.",
            (0, 0.644): "That would be so with exact numbers. How many digits does a float32 keep?",
        },
    ),
    "masked": TritonKernel(_masked_cases, draw="program", race=_masked_race),
    "log": TritonKernel(_log_cases, starter="f244c1f5"),
}
