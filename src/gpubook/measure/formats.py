"""Write a figure or a time as the book's tables and verdicts show it."""

import math
from numbers import Integral, Real


def as_text(value: object) -> str:
    """Write a number to about three digits, and a missing one as a dash."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral) or 100 <= abs(float(value)) < 1e9:
        return f"{round(value):,}"
    return f"{float(value):.3g}"


def as_duration(seconds: float) -> str:
    """Write a time in whichever of s, ms and µs suits it."""
    size, unit = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{as_text(seconds / size)} {unit}"
