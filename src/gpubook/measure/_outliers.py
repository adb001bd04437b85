"""Find where a reference splits into huge values and ordinary ones, which the huge would hide."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from gpubook.measure._precision import Precision, precision_of

# A gap is counted in empty powers of two.
_WIDE_GAP = 12  # a column that happens to cancel seldom falls this far below the others
_GAP_BELOW_A_FILL = 4
_LEAST_FILL = 6  # a mask fills with one number, of size 32 or more
_NO_CHANCE = 20  # n values fall a gap of g below the rest by chance about once in 2ᵍⁿ tries
_SMALLEST_NORMAL = -100  # nearer to float32's limit, a GPU may flush a value to zero


def ceilings(binades: Counter[int], precision: Precision) -> Iterator[float]:
    """Yield a size inside each gap, where `binades` counts the values by their power of two."""
    below, top = binades.total(), max(binades, default=0)
    for upper, lower in pairwise(sorted(binades, reverse=True)):
        below -= binades[upper]
        gap = upper - lower - 1
        is_fill = upper == top >= _LEAST_FILL
        if gap < (_GAP_BELOW_A_FILL if is_fill else _WIDE_GAP) or gap * below < _NO_CHANCE:
            continue
        if lower < _SMALLEST_NORMAL or _is_dust(lower, top, precision):
            return
        yield 2.0**lower


def _is_dust(lower: int, top: int, precision: Precision) -> bool:
    """Whether the small values may be zeros that carry the rounding of the large ones.

    Ratios cannot tell 1 beside 1e9 from 1e-9 beside 1, so the group further from 1 is the odd one.
    """
    rounding = min(precision.unit, precision_of("float32").unit)
    return 2.0 ** (lower - top) < rounding and lower + top < -10
