"""The checks for the lab "Quantization fundamentals"."""

from collections.abc import Callable, Iterator

import numpy as np

from gpubook.learn.kit import Case, Function, randn


def _zero_point_cases() -> Iterator[Case]:
    for label, x, bits, hint in (
        ("the picture's values", np.array([-1, 0, 0.8, 2.7, 4.6, 6]), 3, ""),
        ("values of both signs", randn(5, 9, dtype=float) + 0.7, 4, ""),
        ("positive values", abs(randn(20, dtype=float)) + 2, 8, "The range must include 0."),
        ("negative values", -abs(randn(7, dtype=float)) - 1, 4, "The range must include 0."),
        ("two ties", np.array([-1.5, 1.5]), 2, "Both roundings went up. Does the code still fit?"),
    ):
        low, high, top = min(x.min(), 0), max(x.max(), 0), 2**bits - 1
        scale = (high - low) / top
        zero = np.rint(-low / scale)
        codes = (np.rint(x / scale) + zero).clip(0, top)
        mistakes = {
            "How many steps are there between the first code and the last?": (
                None,
                (high - low) / (top + 1),
                None,
            ),
            "The zero point is a code, so it is a whole number.": (None, scale, -low / scale),
        }
        if np.isclose(zero, -low / scale):  # then a zero point that was not rounded is right
            mistakes.popitem()
        yield Case(
            f"{label}, in {bits} bits",
            {"x": x, "bits": bits},
            returns=(codes, scale, zero),
            mistakes=mistakes,
            hint=hint or "The lowest value should get code 0, and the value 0 the zero point.",
            precision="float32",
        )


def _rounded(groups: np.ndarray, peaks: np.ndarray, top: int, whole: Callable) -> np.ndarray:
    scales = np.where(peaks == 0, 1, peaks) / top
    return whole(groups / scales) * scales


def _group_cases() -> Iterator[Case]:
    pruned = randn(3, 32)
    pruned[1, 8:16] = 0
    for label, w, top, size, hint in (
        ("4 × 24 weights", randn(4, 24), 7, 8, ""),
        ("tiny weights, by channel", randn(5, 18) / 10**6, 127, 18, "Is your least scale too big?"),
        ("a group of zeros", pruned, 7, 8, "What is the scale of that group?"),
    ):
        groups = w.reshape(-1, size)
        sizes, signed = abs(groups).max(1, keepdims=True), groups.max(1, keepdims=True)
        wrong = {
            "The scales are right, but every weight moves towards zero.": (sizes, np.trunc),
            "The rounding is right, but some codes fall below −top.": (signed, np.rint),
            "Both the scales and the rounding are still wrong.": (signed, np.trunc),
        }
        yield Case(
            label,
            {"w": w, "top": top, "size": size},
            returns=_rounded(groups, sizes, top, np.rint).reshape(w.shape),
            mistakes={
                said: _rounded(groups, peaks, top, whole).reshape(w.shape)
                for said, (peaks, whole) in wrong.items()
            },
            hint=hint,
        )


def _limit_cases() -> Iterator[Case]:
    normal, limits = randn(4000, dtype=float), np.linspace(0.5, 6, 56)
    for label, x, top in (
        ("normal values and top = 7", normal, 7),
        ("normal values and top = 127", normal, 127),
        ("a matrix with long tails and top = 3", (normal * abs(normal) / 2).reshape(40, 100), 3),
    ):
        scales = limits[:, None] / top
        codes = np.rint(x.ravel() / scales)
        errors = abs(codes.clip(-top, top) * scales - x.ravel())
        best = (errors**2).sum(1).argmin()
        yield Case(
            label,
            {"x": x, "top": top, "limits": limits},
            returns=limits[best],
            mistakes={
                "The smallest limit wins unless you count what clipping costs.": limits[0],
                "That is the best limit's position. Return the limit.": float(best),
                "That is the scale. Return the limit.": limits[best] / top,
                "That has the least absolute error. Square the errors.": limits[
                    errors.sum(1).argmin()
                ],
            },
            hint="Compare with x as it was before clipping, and clip at both ends.",
        )


EXERCISES = {
    "zero_point": Function(_zero_point_cases),
    "groups": Function(_group_cases, starter="46b9db99"),
    "limit": Function(_limit_cases),
}
