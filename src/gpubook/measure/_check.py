"""Compare a result with its reference, allowing for rounding and for nothing else.

A fixed tolerance such as 0.01 accepts all zeros when the true values are about 0.001, as
attention's often are. So every tolerance here is relative, to the value and to its neighbours.
Values far below the rest, as scores do beside a mask of −1e9, are then judged on their own.
"""

import math
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpubook.measure._arrays import as_array, is_several, library, on_gpu, type_name, widen
from gpubook.measure._mismatch import describe_mismatch
from gpubook.measure._outliers import ceilings
from gpubook.measure._precision import Precision, is_whole, precision_of

_EACH = 4.0  # units of error allowed in any one value
_OVERALL = 1.5  # units allowed over the whole array, where luck averages out
_SHORT_ROW = 16  # fewer values than this do not tell a row's typical size
_LEAST_EXPONENT = -1074  # of a float64
_CHUNK = 2**24  # values widened to float64 at a time


@dataclass(frozen=True)
class Match:
    """A passed check. `error` is ‖actual − expected‖ / ‖expected‖."""

    error: float
    precision: str | None

    def __repr__(self) -> str:
        if self.precision is None or self.error == 0:
            return "Matches the reference exactly."
        return (
            f"Matches the reference: relative error {self.error:.1e}, normal for {self.precision}."
        )


def check(actual: Any, expected: Any, *, dtype: Any = None, scale: float | None = None) -> Match:
    """Raise `AssertionError`, saying where and how, unless `actual` is `expected` up to rounding.

    Both may be NumPy, CuPy or torch arrays; compute `expected` in float64. The tolerance follows
    the coarser of their types, or `dtype` if the work was done in a still coarser one (such as
    "tf32"). Where large terms cancel to leave small results, give the terms' size as `scale`.
    Tuples, lists or dictionaries of arrays are checked one by one, and the worst match returned.
    """
    if is_several(actual) and (is_several(expected) or isinstance(expected, tuple | list)):
        matches = _check_each(actual, expected, dtype, scale)
        return max(matches, key=lambda match: match.error, default=Match(0.0, None))
    if is_several(actual) != is_several(expected):
        actual, expected = _stacked(actual, "actual"), _stacked(expected, "expected")
    try:
        return _check_array(actual, expected, dtype, scale)
    except AssertionError as error:
        if dtype is None and not hasattr(actual, "dtype"):
            _suggest_a_type(error, actual, expected, scale)
        raise


def _check_each(actual: Any, expected: Any, dtype: Any, scale: float | None) -> Iterator[Match]:
    got, want = (x if isinstance(x, dict) else dict(enumerate(x)) for x in (actual, expected))
    if got.keys() != want.keys():
        raise AssertionError(f"The results are {list(got)}, but should be {list(want)}.")
    for key in want:
        if got[key] is None and want[key] is None:  # as autograd gives for an unused input
            continue
        try:
            yield check(got[key], want[key], dtype=dtype, scale=scale)
        except AssertionError as error:
            raise AssertionError(f"Result [{key!r}]: {error}") from None


def _stacked(value: Any, name: str) -> Any:
    """A list of like arrays stands for one array, when it is compared with one."""
    if not is_several(value):
        return value
    if isinstance(value, dict) or len({getattr(x, "shape", None) for x in value}) > 1:
        raise AssertionError(f"`{name}` holds {len(value)} results, and the other side just one.")
    return sys.modules[library(value[0])].stack(list(value))


def _suggest_a_type(error: AssertionError, actual: Any, expected: Any, scale: float | None) -> None:
    """A Python number, such as `.item()` gives, has forgotten the type it was computed in."""
    for name in ("float32", "float16", "bfloat16"):
        try:
            _check_array(actual, expected, name, scale)
        except AssertionError:
            continue
        raise AssertionError(
            f"{error}\nPlain Python numbers are held to float64's precision. If this was computed "
            f'in {name}, pass dtype="{name}", and it matches.'
        ) from None


def _check_array(actual: Any, expected: Any, dtype: Any, scale: float | None) -> Match:
    actual, expected = as_array(actual, "actual"), as_array(expected, "expected")
    shape = tuple(expected.shape)
    if tuple(actual.shape) != shape:
        raise AssertionError(f"The shape is {tuple(actual.shape)}, but should be {shape}.")
    if scale is not None and not 0 <= scale < math.inf:
        raise ValueError(f"`scale` must be a finite size, 0 or more, not {scale}.")
    types = [t for t in (actual.dtype, expected.dtype, dtype) if t is not None and not is_whole(t)]
    precision = max(map(precision_of, types), key=lambda p: p.unit, default=None)
    if 0 in shape:
        return Match(0.0, None)

    columns = shape[-1] if shape and shape[-1] >= _SHORT_ROW else 1
    pair = _Pair(actual.reshape(-1, columns), expected.reshape(-1, columns), shape)
    if precision is None:
        for start, got, want in pair.chunks(whole=True):
            pair.reject_any(got != want, start, got, want, "differ")
        return Match(0.0, None)
    with np.errstate(all="ignore"):
        error = _compare(pair, precision, scale or 0.0)
        for ceiling in ceilings(_binades(pair), precision):
            try:
                _compare(replace(pair, ceiling=ceiling), precision, scale or 0.0)
            except AssertionError as mismatch:
                raise AssertionError(
                    f"{mismatch}\nValues below {ceiling:.0e} were judged apart from the far larger "
                    "ones. If large terms cancelled to leave them, give the terms' size as `scale`."
                ) from None
    return Match(error, precision.name)


@dataclass(frozen=True)
class _Pair:
    """The two arrays as rows, and the shape that they came in."""

    actual: Any
    expected: Any
    shape: tuple[int, ...]
    ceiling: float | None = None  # places where the reference is this large are left out

    def chunks(self, *, whole: bool = False) -> Any:
        """Yield (index of the first value, actual rows, expected rows), a few rows at a time."""
        arrays = (self.actual, self.expected)
        types = ["int64" if whole else "float64"] * 2
        to_gpu = "torch" in sys.modules and any(map(on_gpu, arrays))
        if whole and "uint64" in (names := [type_name(array.dtype) for array in arrays]):
            # No one type holds both, and only NumPy compares the two exactly.
            types, to_gpu = [name if name == "uint64" else "int64" for name in names], False
        count, columns = self.expected.shape
        step = max(1, _CHUNK // columns)
        for row in range(0, count, step):
            got, want = (
                widen(array[row : row + step], dtype, to_gpu=to_gpu)
                for array, dtype in zip(arrays, types, strict=True)
            )
            yield row * columns, got, want

    def left_out(self, want: Any) -> Any:
        return abs(want) >= self.ceiling if self.ceiling else want != want

    def reject_any(self, wrong: Any, start: int, got: Any, want: Any, how: str) -> None:
        if wrong.any():
            raise AssertionError(describe_mismatch(wrong, got, want, start, self.shape, how))


def _compare(pair: _Pair, precision: Precision, scale: float) -> float:
    """Return the relative error, or raise if it, or that of any one value, is too large."""
    largest, typical, count = _sizes(pair)
    # All sizes below are in units of the largest value, so that no square overflows or vanishes.
    floor, step = scale / largest, precision.step / largest
    # A row that should be zero still carries the rounding of the sums that cancelled in it.
    dust = min(precision.unit, precision_of("float32").unit) * typical
    squared_error, all_zero = 0.0, True
    for start, got, want in pair.chunks():
        pair.reject_any(got != got, start, got, want, "are NaN")
        size, error, out = abs(want) / largest, abs(got - want) / largest, pair.left_out(want)
        size[out | (abs(want) == math.inf)], error[out | (got == want)] = 0, 0
        members = (~out).sum(1)
        around = ((size**2).sum(1) / members)[:, None] ** 0.5
        around[members < _SHORT_ROW] = typical
        allowed = _EACH * (precision.unit * (size + around + floor) + dust) + step
        how = f"are too far off for {precision.name} rounding"
        pair.reject_any(~(error <= allowed), start, got, want, how)
        squared_error += float((error**2).sum())
        all_zero = all_zero and not ((got != 0) & ~out).any()

    error = math.sqrt(squared_error / count)
    if all_zero and typical > floor:
        raise AssertionError(f"The result is all zeros, but should reach {largest:.3g}.")
    allowed = _OVERALL * precision.unit * (typical + floor) + step
    if error > allowed:
        raise AssertionError(
            f"No single value is far off, but the relative error over the whole array is "
            f"{error / typical:.1e}, where {precision.name} rounding explains "
            f"{allowed / typical:.1e}. Look for a slightly wrong constant, or a sum kept in too "
            "narrow a type."
        )
    return error / typical if typical else 0.0


def _sizes(pair: _Pair) -> tuple[float, float, int]:
    """Return the reference's largest finite size, its root mean square as a share of that, and
    the number of its values."""
    parts, count = [], 0
    for start, got, want in pair.chunks():
        pair.reject_any(want != want, start, got, want, "are NaN in the reference itself")
        size, out = abs(want), pair.left_out(want)
        size[out | (size == math.inf)] = 0
        count += int((~out).sum())
        if peak := float(size.max()):
            parts.append((peak, float(((size / peak) ** 2).sum())))
    largest = max((peak for peak, _ in parts), default=1.0)
    squares = sum(total * (peak / largest) ** 2 for peak, total in parts)
    return largest, math.sqrt(squares / count), count


def _binades(pair: _Pair) -> Counter[int]:
    """Count the reference's values by e, where 2ᵉ⁻¹ ≤ |value| < 2ᵉ. Zero and infinity have none."""
    counts: Counter[int] = Counter()
    for _, _, want in pair.chunks():
        xp = sys.modules[library(want)]
        exponents = xp.frexp(want[(want != 0) & (abs(want) < math.inf)])[1]
        found = xp.bincount(exponents - _LEAST_EXPONENT).tolist()
        counts.update({index + _LEAST_EXPONENT: n for index, n in enumerate(found) if n})
    return counts
