"""Hold a sentence about speed against what was just measured."""

import math

from gpubook.notes import Note

_NOISE = 0.05  # how far a ratio of two timings drifts from one run to the next
_WORDS = {
    "holds": "Holds here",
    "close": "Too close to call here",
    "false": "Does not hold here",
    "unmeasured": "Not measured here",
}


def claim(
    text: str,
    value: float,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    unit: str = "×",
) -> None:
    """Show whether `value` is within the bounds, and so whether `text` is true on this machine.

    A false claim is shown as false and never raises: another GPU may well behave differently.
    """
    if at_least is None and at_most is None:
        raise ValueError("A claim needs a bound to be held to: give `at_least` or `at_most`.")
    value = float(value)
    low = -math.inf if at_least is None else at_least
    high = math.inf if at_most is None else at_most
    margin = _NOISE * abs(value) if math.isfinite(value) else 0.0
    if math.isnan(value):
        verdict = "unmeasured"
    elif low <= value - margin and value + margin <= high:
        verdict = "holds"
    elif low <= value + margin and value - margin <= high:
        verdict = "close"
    else:
        verdict = "false"

    line = f"{_WORDS[verdict]}: {text.rstrip('.')}."
    if verdict != "unmeasured":
        line += (
            f" Measured: {value:,.0f}{unit}."
            if abs(value) >= 100
            else f" Measured: {value:.3g}{unit}."
        )
    facts = {"kind": "claim", "text": text, "verdict": verdict}
    Note(line, f"gpubook-claim {verdict}", facts).show()
