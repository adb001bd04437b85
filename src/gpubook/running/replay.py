"""Finds what a cell gave on the GPU that recorded the book, and frames it as a recording."""

import json
import re
from collections.abc import Sequence
from functools import cache
from html import escape
from typing import Any

from gpubook import recorded
from gpubook.recorded import Json, plain, text_of

_FRAME = "border:1px dashed #8a8f98;border-radius:4px;padding:.4em .9em;overflow-x:auto"


def find(source: str, cell_id: str | None, seen: Sequence[str]) -> dict[str, Any] | None:
    """The recording of the book's cell with this text. `seen` are the cells run up to it."""
    found = [
        (_fit(sources, index, seen) | (cell.get("id") == cell_id) << 30, notebook, cell)
        for notebook, sources in _pages()
        for index, cell in enumerate(notebook["cells"])
        if sources[index] == source
    ]
    found.sort(key=lambda match: -match[0])
    if not found or (found[1:] and found[0][0] == found[1][0]):
        return None  # better nothing than another cell's result
    _, notebook, cell = found[0]
    return framed(notebook, cell)


def framed(notebook: Json, cell: Json) -> dict[str, Any] | None:
    """One output that holds all of a cell's, if they are a GPU's recorded results."""
    stamp = notebook["metadata"].get("gpubook") or {}
    has_result = cell.get("outputs") and not recorded.is_skipped(cell)
    if not (has_result and stamp.get("gpu")) or "exercise" in recorded.tags(cell):
        return None
    if stamp.get("outputs") != recorded.output_hash(notebook):
        return None  # someone has run or edited the page since
    label = (
        f"A recording, not your result: this cell gave the following on {stamp['device']}, "
        f"on {stamp['date']}."
    )
    html, text = zip(*map(_forms, cell["outputs"]), strict=True)
    heading = f"<p><strong>{escape(label)}</strong></p>"
    data = {
        "text/html": f'<div class="gpubook-replay" style="{_FRAME}">{heading}{"".join(html)}</div>',
        "text/plain": "\n".join([label, *text]),
    }
    return {
        "output_type": "display_data",
        "data": data,
        "metadata": {"gpubook": {"kind": "replay"}},
    }


def _forms(output: Json) -> tuple[str, str]:
    """An output as HTML and as text."""
    data = output.get("data", {})
    text = text_of(output.get("text") or data.get("text/plain", ""))
    if output["output_type"] == "error":
        text = f"{output['ename']}: {output['evalue']}"
    if "text/html" in data:
        html = text_of(data["text/html"])
    elif "image/png" in data:
        html = f'<img alt="A recorded plot" src="data:image/png;base64,{plain(data["image/png"])}">'
    else:
        html = f"<pre>{escape(text)}</pre>"
    if recorded.mark_of(output).get("kind") == "claim":
        html, text = (re.sub(" here:", " there:", form, count=1) for form in (html, text))
    return html, text


def _fit(sources: list[str], index: int, seen: Sequence[str]) -> int:
    """How well the kernel's past suits this place: the same page, and the same cell before."""
    before = next((source for source in reversed(sources[:index]) if source), None)
    return 2 * len(set(sources) & set(seen)) + (list(seen[-2:-1]) == [before])


@cache
def _pages() -> list[tuple[Json, list[str]]]:
    """Each of the book's notebooks, with the text of its code cells."""
    root, pages = recorded.book_folder(), []
    if root is None:
        return []
    for pattern in ("book/*/*.ipynb", "notebooks/*/*.ipynb"):
        for path in root.glob(pattern):
            try:
                notebook = json.loads(path.read_bytes())
                cells = notebook["cells"]
                code = [plain(c["source"]) if c["cell_type"] == "code" else "" for c in cells]
            except (ValueError, KeyError, TypeError):  # a damaged page costs only its recordings
                continue
            pages.append((notebook, code))
    return pages
