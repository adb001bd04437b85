"""Find where a reference splits into huge values and ordinary ones, which the huge would hide."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from gpubook.measure._precision import Precision, precision_of

_GAP = 4  # empty powers of two between the groups
_NO_CHANCE = 20  # n values fall a gap of g below the rest by chance about once in 2ᵍⁿ tries
_SMALLEST_NORMAL = -100  # nearer to float32's limit, a GPU may flush a value to zero


def ceilings(binades: Counter[int], precision: Precision) -> Iterator[float]:
    """Yield a size inside each gap, where `binades` counts the values by their power of two."""
    below = binades.total()
    for upper, lower in pairwise(sorted(binades, reverse=True)):
        below -= binades[upper]
        gap = upper - lower - 1
        if gap < _GAP or gap * below < _NO_CHANCE:
            continue
        if lower < _SMALLEST_NORMAL or _is_dust(lower, max(binades), precision):
            return
        yield 2.0**lower


def _is_dust(lower: int, top: int, precision: Precision) -> bool:
    """Whether the small values may be zeros that carry the rounding of the large ones.

    Ratios cannot tell 1 beside 1e9 from 1e-9 beside 1, so the group further from 1 is the odd one.
    """
    rounding = min(precision.unit, precision_of("float32").unit)
    return 2.0 ** (lower - top) < rounding and lower + top < -10
