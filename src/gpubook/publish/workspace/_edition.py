"""An edition: what each cell of a page was when the reader's copy was last brought up to date.

It is the base of a three-way merge. It travels in the copy's own metadata, so that one write
changes both, and a copy that an open tab saves again later still names its true base.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from gpubook.publish.messages import check_format
from gpubook.publish.workspace._cells import Notebook, outputs_digest, source_digest
from gpubook.recorded import output_hash

Edition = dict[str, list[str]]  # by cell id, the digests of its source and of its outputs

FORMAT = 1
_KEY = "gpubook_edition"


def edition_of(page: Notebook) -> Edition:
    return {cell["id"]: [source_digest(cell), outputs_digest(cell)] for cell in page["cells"]}


def differ(one: Edition, other: Edition) -> bool:
    """Whether a cell has changed, come, gone or moved."""
    return list(one.items()) != list(other.items())


def stored_in(copy: Notebook, name: str) -> Edition | None:
    if not isinstance(stored := copy["metadata"].get(_KEY), dict):
        return None
    check_format(stored.get("format"), FORMAT, name)
    return {id_: digests for id_, *digests in (line.split(" ") for line in stored["cells"])}


def store_in(copy: Notebook, edition: Edition) -> None:
    cells = [" ".join([id_, *digests]) for id_, digests in edition.items()]
    copy["metadata"][_KEY] = {"format": FORMAT, "cells": cells}


def as_released(page: str, copy: Notebook) -> Edition:
    """The base of a copy that names none: it comes from the release that had no workspace."""
    stamp = copy["metadata"].get("gpubook")
    unrun = isinstance(stamp, dict) and stamp.get("outputs") == output_hash(copy)
    outputs = {cell.get("id"): outputs_digest(cell) for cell in copy["cells"]} if unrun else {}
    cells = released()["cells"].get(page, {})
    return {id_: [source, outputs.get(id_, "")] for id_, source in cells.items()}


@cache
def released() -> dict[str, Any]:
    """That release's digests: of each file, and of each cell's source by page and id."""
    return json.loads(Path(__file__).with_name("released.json").read_bytes())
