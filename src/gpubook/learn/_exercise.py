"""What every exercise has, and the kind whose check is a free-form function."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from gpubook import machine
from gpubook.learn._diagnose import check_bounds
from gpubook.learn._race import Race
from gpubook.learn._source import parts, sources
from gpubook.learn._traced import Trace
from gpubook.learn._verdict import Mistake, Verdict, readers_code


def can_compile() -> bool:
    """Whether Triton kernels run on a GPU here."""
    return not machine.missing("gpu") and not machine.interpreting()


def watching(answer: Any) -> AbstractContextManager[Trace]:
    """A block in which the Triton kernels of the answer's own page are interpreted and traced."""
    if machine.missing("triton"):
        return nullcontext(Trace())
    from gpubook.learn._interpreter import intercepted

    pages = [part.__globals__ for part in parts(answer) if not isinstance(part, str)]
    return intercepted(lambda kernel: any(kernel.__globals__ is page for page in pages))


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """What every kind has. docs/exercises.md describes the fields."""

    needs: tuple[str, ...] = ()
    starter: str = ""
    forbid: Mapping[str, str] = field(default_factory=dict)
    require: Mapping[str, str] = field(default_factory=dict)
    race: Callable[[], Race] | None = None

    def all_needs(self) -> tuple[str, ...]:
        return self.needs

    def can_race(self) -> bool:
        return can_compile()

    def check(self, answer: Any) -> Verdict:
        """Return a pass, or raise a Mistake."""
        code = "\n".join(source.code for source in sources(answer))
        for pattern, hint in self.forbid.items():
            if re.search(pattern, code):
                raise Mistake(hint)
        verdict = self.examine(answer)
        for pattern, hint in self.require.items():
            if code and not re.search(pattern, code):
                raise Mistake("The values are right, but the exercise asks for more.", hint)
        return verdict

    def examine(self, answer: Any) -> Verdict:
        """The part of `check` that differs from kind to kind."""
        raise NotImplementedError


@dataclass(frozen=True)
class Custom(Exercise):
    """Anything else. `test(answer)` raises a Mistake, or returns a sentence on what it tried."""

    test: Callable[[Any], str]
    traced: bool = False

    def examine(self, answer: Any) -> Verdict:
        with readers_code(sources(answer)):
            if self.traced:
                with watching(answer) as trace:
                    try:
                        said = self.test(answer)
                    finally:  # a stray access explains more than the wrong values that it causes
                        check_bounds(trace)
            if not self.traced or can_compile():
                said = self.test(answer)
        return Verdict("passed", (said,))
