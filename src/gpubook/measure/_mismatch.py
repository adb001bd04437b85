"""Say where two arrays differ, and what the pattern of the difference suggests."""

import math
from typing import Any

import numpy as np

from gpubook.measure._arrays import library


def describe_mismatch(
    wrong: Any, got: Any, want: Any, start: int, shape: tuple[int, ...], how: str
) -> str:
    """Describe one stretch, from flat index `start`, of two arrays of `shape`."""
    wrong, got, want = (
        (array.cpu().numpy() if library(array) == "torch" else array).ravel()
        for array in (wrong, got, want)
    )
    places = np.flatnonzero(wrong)
    axes = np.unravel_index(places + start, shape or (1,))
    first = places[0]
    examined = (
        f"{wrong.size:,}" if wrong.size == math.prod(shape) else f"the first {start + wrong.size:,}"
    )
    region = ", ".join(_span(axis, size) for axis, size in zip(axes, shape or (1,), strict=True))
    lines = [
        f"{len(places):,} of {examined} values {how}.",
        f"They lie within [{region}] of shape {shape}.",
        f"The first is at {[int(axis[0]) for axis in axes]}: "
        f"it is {_number(got[first])} and should be {_number(want[first])}.",
    ]
    return "\n".join(lines + _clues(got[places].astype(float), want[places].astype(float)))


def _number(value: Any) -> str:
    return str(value) if isinstance(value, np.integer) else f"{value:.9g}"


def _span(indices: np.ndarray, size: int) -> str:
    low, high = int(indices.min()), int(indices.max())
    if (low, high) == (0, size - 1):
        return ":"
    return str(low) if low == high else f"{low}:{high + 1}"


def _clues(got: np.ndarray, want: np.ndarray) -> list[str]:
    if not got.any():
        return ["All of those are zero. Was that part of the output ever written?"]
    if not np.isfinite(got).all():
        return ["NaN and inf come from an overflow, 0/0, inf - inf or memory never written."]
    if len(got) >= 4 and want.all() and np.isfinite(want).all():
        ratios = got / want
        factor = np.median(ratios)
        if factor and np.median(abs(ratios / factor - 1)) < 0.01 < abs(factor - 1):
            return [f"They are {factor:.3g} times what they should be. Is a scale missing?"]
    return []
