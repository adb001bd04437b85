"""Honours `# needs:` lines: a cell that cannot run here says so, and shows its recording."""

from typing import Any

from gpubook import machine
from gpubook.machine.needs import declared_needs
from gpubook.notes import Note
from gpubook.recorded import plain
from gpubook.running import replay

_seen: list[str] = []  # the cells that this kernel was given, which tell what page it is running


def honour_needs(shell: Any) -> None:
    if _skip_unmet not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_skip_unmet)


def _skip_unmet(lines: list[str]) -> list[str]:
    """Replace a cell that names something missing by a note that says so.

    A comment does this job, rather than a cell magic, so that the cell stays plain Python: it can
    be linted, highlighted, pasted into a script and read by `triton.jit`.
    """
    source = plain(lines)
    if _seen[-1:] != [source]:  # a kernel may transform a cell twice
        _seen.append(source)
    if lacks := machine.missing(*declared_needs(source)):
        return [f"__import__({__name__!r}, fromlist=['_']).show_skip({lacks!r}, {source!r})\n"]
    return lines


def show_skip(lacks: list[str], source: str) -> None:
    from IPython import get_ipython
    from IPython.display import display

    text = f"Skipped: this cell needs {' and '.join(lacks)}. The rest of the page goes on."
    Note(text, "gpubook-skip", {"kind": "skip", "missing": lacks}).show()
    request = getattr(get_ipython(), "parent_header", None) or {}
    if shown := replay.find(source, request.get("metadata", {}).get("cellId"), _seen):
        display(shown["data"], raw=True, metadata=shown["metadata"])
