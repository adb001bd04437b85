"""Tries an answer on each of its cases in turn, and stops at the first mistake."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from gpubook.learn._cases import Case
from gpubook.learn._diagnose import UNITS, Outcome, check_budget, diagnose
from gpubook.learn._exercise import Exercise, can_compile
from gpubook.learn._source import sources
from gpubook.learn._traced import Trace
from gpubook.learn._verdict import Mistake, Verdict, readers_code


@dataclass(frozen=True)
class Called(Exercise):
    """Code that is called on each of several cases. A subclass says how."""

    cases: Callable[[], Iterable[Case]]
    _: KW_ONLY
    draw: Literal["program", "count"] | None = None

    def _accept(self, answer: Any) -> None:
        """Raise a Mistake if the answer is not the kind of thing that was asked for."""
        raise NotImplementedError

    def _call(self, answer: Any, case: Case, compiled: bool) -> Outcome:
        raise NotImplementedError

    def examine(self, answer: Any) -> Verdict:
        self._accept(answer)
        cases = list(self.cases())
        traces: dict[str, Trace] = {}
        for case in cases:
            traces[case.label], said = self._attempt(answer, case)
            if said:
                if any(not self._attempt(answer, swapped)[1] for swapped in _stride_swaps(case)):
                    said = (said[0], _SWAPPED)
                raise self._failure(case, said, traces[case.label])
        for case in cases:
            try:
                check_budget(case, traces[case.label])
            except Mistake as mistake:
                raise self._failure(case, mistake.args, traces[case.label]) from mistake

        # Only now is a Triton kernel known to stay inside its arrays, and safe to compile and run.
        last = cases[-1]
        compiled = bool(traces[last.label]._regions) and can_compile()
        if compiled and (said := self._attempt(answer, last, compiled=True)[1]):
            raise Mistake(
                f"With {last.label}, it passes in the interpreter but not on the GPU.", *said
            )

        said = (f"Right with {'; '.join(case.label for case in cases)}.",)
        for case in [case for case in cases if case.budget][:1]:
            assert case.budget
            spent = getattr(traces[case.label], case.budget.unit)
            said += (
                f"With {case.label}: {spent:,} {UNITS[case.budget.unit]}, "
                f"within the budget of {case.budget.limit:,}.",
            )
        return Verdict("passed", said, self._picture(traces[cases[0].label]))

    def _attempt(
        self, answer: Any, case: Case, compiled: bool = False
    ) -> tuple[Trace, tuple[str, ...]]:
        """Make one call. Return its trace, and what was wrong with it, if anything."""
        found = sources(answer)
        trace = Trace()
        try:
            with readers_code(found):
                outcome = self._call(answer, case, compiled)
            trace = outcome.trace
            diagnose(case, outcome, "\n".join(source.code for source in found))
        except Mistake as mistake:
            return trace, mistake.args
        return trace, ()

    def _failure(self, case: Case, said: tuple[str, ...], trace: Trace) -> Mistake:
        mistake = Mistake(f"The check tried {case.label}.", *said)
        mistake.picture = self._picture(trace)
        return mistake

    def _picture(self, trace: Trace) -> str:
        if self.draw is None or not any(region.accesses for region in trace._regions):
            return ""
        return replace(trace, _by=self.draw)._repr_html_()


_SWAPPED = (
    "Your strides look swapped: the code is right if the check passes them the other way round. "
    "Which stride moves down a row, and which along it?"
)


def _stride_swaps(case: Case) -> list[Case]:
    """The case with two neighbouring strides exchanged, and with every such pair exchanged."""
    pairs = [(a, b) for a, b in itertools.pairwise(case.args) if "stride" in a and "stride" in b]
    swaps = [{a: case.args[b], b: case.args[a]} for a, b in pairs]
    if len(swaps) > 1:
        everything: dict[str, Any] = {}
        for swap in swaps:
            if not everything.keys() & swap.keys():
                everything |= swap
        swaps.append(everything)
    return [replace(case, args={**case.args, **swap}) for swap in swaps]
