"""Reads a reader's notebook as any editor may have saved it, and tells what its cells are."""

import json
import re
from typing import Any

from gpubook.recorded import Json, digest, mark_of, plain, shown, tags, text_of

Cell = dict[str, Any]
Notebook = dict[str, Any]

_GRADE = re.compile(r"""^[^#\n]*\bgrade\(\s*["']([\w/-]+)["']""", re.MULTILINE)
_ADDRESS = re.compile(r'^BOOK_ADDRESS = ".*"$', re.MULTILINE)
# Some editors drop an output's metadata, and then its first words have to tell.
_OPENINGS = {
    "Passed.": "passed",
    "Not right yet.": "wrong",
    "Not checked.": "skipped",
    "Skipped:": "skipped",
    "Not tried yet.": "untried",
}


def parse(content: bytes) -> Notebook:
    """Raise ValueError for what is no notebook. Breaches of the schema, as Colab's, are let be."""
    try:
        notebook = json.loads(content)
        notebook.setdefault("metadata", {}).keys()
        for cell in notebook["cells"]:
            cell.setdefault("metadata", {})
            source_digest(cell), outputs_digest(cell), set(tags(cell))
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"it is not a notebook ({type(error).__name__}: {error})") from error
    return notebook


def to_bytes(notebook: Notebook) -> bytes:
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")


def source_digest(cell: Json) -> str:
    return digest([cell["cell_type"], _ADDRESS.sub("", plain(cell["source"]))])[:10]


def outputs_digest(cell: Json) -> str:
    return digest([shown(output) for output in cell.get("outputs", [])])[:10]


def is_solution(cell: Json) -> bool:
    return bool(re.search(r"^[^#\n]*\bsolution\s*=\s*True", text_of(cell["source"]), re.MULTILINE))


def exercise_of(cell: Json) -> str | None:
    """The name of the exercise that a cell has checked, unless it holds the book's solution."""
    call = cell["cell_type"] == "code" and _GRADE.search(text_of(cell["source"]))
    return call[1] if call and not is_solution(cell) else None


def verdicts(cell: Json) -> dict[str, str]:
    """The state of each exercise in this cell, by what the cell last showed."""
    if cell["cell_type"] != "code" or is_solution(cell):
        return {}
    found, name = {}, exercise_of(cell)
    for output in cell.get("outputs", []):
        mark, text = mark_of(output), text_of(output.get("data", {}).get("text/plain", ""))
        if mark.get("kind") == "verdict" and mark.get("state") in _OPENINGS.values():
            found[str(mark.get("exercise"))] = mark["state"]
        elif name and output["output_type"] == "error":
            found.setdefault(name, "wrong")
        elif name and output["output_type"] == "display_data":
            found.update((name, x) for start, x in _OPENINGS.items() if text.startswith(start))
    return found


def is_attempt(cell: Json) -> bool:
    """Whether someone has had an answer checked in this cell. No page of the book has."""
    return bool({"passed", "wrong"} & set(verdicts(cell).values()))
