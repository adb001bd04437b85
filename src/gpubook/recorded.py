"""Reads the results that a page's notebook stores. It needs only the standard library."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

Json = Mapping[str, Any]


def book_folder() -> Path | None:
    """The book that came with this package: a wheel's copy, or the checkout around it."""
    package = Path(__file__).resolve().parent
    folders = (package / "_book", package.parents[1])
    return next((folder for folder in folders if (folder / "_toc.yml").is_file()), None)


def text_of(stored: Any) -> str:
    """A notebook's file keeps a text as a list of lines."""
    return stored if isinstance(stored, str) else "".join(stored)


def plain(source: Any) -> str:
    """A cell's text, without the differences that editors make unasked."""
    return text_of(source).replace("\r\n", "\n").rstrip().lstrip("\n")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def tags(cell: Json) -> list[str]:
    return cell["metadata"].get("tags", [])


def is_result(cell: Json) -> bool:
    """Whether a recording vouches for this cell: any code but the set-up and the pictures."""
    is_code = cell["cell_type"] == "code" and bool(plain(cell["source"]))
    return is_code and not {"setup", "picture"} & set(tags(cell))


def mark_of(output: Json) -> Json:
    """What the package said about an output that it made, such as {"kind": "skip", …}."""
    mark = output.get("metadata", {}).get("gpubook")
    return mark if isinstance(mark, dict) else {}


def marks(cell: Json, kind: str) -> Iterator[Json]:
    """The marks of one kind, such as "skip" or "claim", that the cell's outputs carry."""
    return (mark for mark in map(mark_of, cell.get("outputs", [])) if mark.get("kind") == kind)


def is_skipped(cell: Json) -> bool:
    return any(marks(cell, "skip"))


def own_outputs(cell: Json) -> list[Any]:
    """What running the cell gave, without a recording that was shown in its place."""
    return [output for output in cell["outputs"] if mark_of(output).get("kind") != "replay"]


def output_hash(notebook: Json) -> str:
    """Covers what a reader sees; front ends rewrite execution counts and metadata on saving."""
    outputs = (own_outputs(cell) for cell in notebook["cells"] if is_result(cell))
    return digest([[shown(output) for output in each] for each in outputs if each])


def shown(output: Json) -> list[Any]:
    """The parts of an output that a reader sees."""
    text, data = output.get("text"), output.get("data")
    if data is not None:
        data = {kind: x if kind.endswith("json") else text_of(x) for kind, x in data.items()}
    head = [output["output_type"], output.get("name"), None if text is None else text_of(text)]
    return [*head, data, output.get("ename"), output.get("evalue")]
