"""The exercise whose answer is a number or a choice."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from gpubook.learn._exercise import Exercise
from gpubook.learn._verdict import Mistake, Verdict


@dataclass(frozen=True)
class Prediction(Exercise):
    """A number, a choice or a tuple of them. `value` may be a function that works it out."""

    value: Any
    _: KW_ONLY
    hint: str
    mistakes: Mapping[Any, str] = field(default_factory=dict)
    within: float = 1e-9

    def examine(self, answer: Any) -> Verdict:
        value = self.value() if callable(self.value) else self.value
        if getattr(answer, "ndim", None) in (0, 1):
            answer = answer.tolist()
        if self._same(answer, value):
            return Verdict("passed", ("That is right.",))
        if _form(answer) != _form(value):
            raise Mistake(f"The answer should be {_form(value)}, and `{answer!r:.80}` is not.")
        hints = (hint for wrong, hint in self.mistakes.items() if self._same(answer, wrong))
        raise Mistake(f"It is not `{answer!r}`.", next(hints, self.hint))

    def _same(self, given: Any, value: Any) -> bool:
        if _form(given) != _form(value):
            return False
        if isinstance(value, tuple | list):
            return all(map(self._same, given, value))
        if isinstance(value, str):
            return given.strip().casefold() == value.casefold()
        if isinstance(value, numbers.Real):
            return given == value or (
                math.isfinite(value) and abs(given - value) <= self.within * abs(float(value))
            )
        return bool(given == value)


def _form(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"{len(value)} values"
    if isinstance(value, bool | np.bool_):
        return "True or False"
    if isinstance(value, numbers.Real):
        return "a number"
    return "a string" if isinstance(value, str) else f"a {type(value).__name__}"
