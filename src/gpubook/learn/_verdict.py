"""What a check concludes about an answer, and how that is shown."""

import html
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from gpubook.learn._source import Source

State = Literal["untried", "wrong", "passed", "skipped"]

_HEADINGS: dict[State, tuple[str, str]] = {
    "untried": ("Not tried yet.", "#8a8f98"),
    "wrong": ("Not right yet.", "#d55e00"),
    "passed": ("Passed.", "#009e73"),
    "skipped": ("Not checked.", "#8a8f98"),
}


class Mistake(Exception):
    """Raised inside a check. Each argument is a paragraph: what happened, then a hint."""

    picture = ""


@dataclass(frozen=True)
class Verdict:
    """A state, paragraphs in which `backticks` mark code, and perhaps an `<img>`."""

    state: State
    paragraphs: tuple[str, ...]
    picture: str = ""

    @property
    def text(self) -> str:
        return f"{_HEADINGS[self.state][0]} " + "\n".join(self.paragraphs)

    def bundle(self) -> dict[str, Any]:
        """The verdict as a notebook output, styled inline so that it shows in any front end."""
        heading, colour = _HEADINGS[self.state]
        first, *rest = (_markup(paragraph) for paragraph in self.paragraphs)
        body = "".join(
            f'<p style="margin:.3em 0;white-space:pre-wrap;overflow-wrap:anywhere">{paragraph}</p>'
            for paragraph in [f"<strong>{heading}</strong> {first}", *rest]
        )
        style = f"border-left:4px solid {colour};background:{colour}1a;padding:.4em .9em"
        box = f'<div class="gpubook-verdict gpubook-{self.state}" style="{style}">{body}</div>'
        return {"text/html": box + self.picture, "text/plain": self.text}

    def solution_bundle(self, speed: str) -> dict[str, Any]:
        """The same for the book's own answer: folded and grey, so that it is nobody's pass."""
        title = "What the check says of the book's solution"
        body = "".join(f"<p>{_markup(paragraph)}</p>" for paragraph in self.paragraphs)
        fold = f"<details><summary>{title}</summary>{body}{self.picture}</details>"
        timed = f"<p>{_markup(speed)}</p>" if speed else ""
        return {
            "text/html": f'<div class="gpubook-solution-check">{fold}{timed}</div>',
            "text/plain": f"The book's solution was checked. {speed}".strip(),
        }


def _markup(paragraph: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(paragraph))


@contextmanager
def readers_code(answer: list[Source]) -> Iterator[None]:
    """Turn an exception into a Mistake that quotes the answer's last line to run."""
    try:
        yield
    except Mistake:
        raise
    except Exception as error:
        cause: BaseException = error
        while type(cause).__name__ == "InterpreterError" and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, Mistake):
            raise cause from None
        files = {source.file for source in answer}
        frames = traceback.extract_tb(cause.__traceback__)
        lines = [frame.line for frame in frames if frame.filename in files and frame.line]
        where = f" at `{lines[-1]}`" if lines else ""
        said = [f"Your code raised {type(cause).__name__}{where}.", str(cause).strip()[-1500:]]
        if re.search(r"_ptr\[\w", where):
            said.append("A pointer cannot be indexed. Add to it: `tl.load(x_ptr + offsets)`.")
        if re.search("illegal (memory|address)|misaligned address", str(cause), re.IGNORECASE):
            said.append(
                "A thread went far outside its array. CUDA refuses all further work after that, "
                "so mend the index and then restart the notebook's Python kernel."
            )
        raise Mistake(*filter(None, said)) from error
