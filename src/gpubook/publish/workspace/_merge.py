"""Merges the book's new version of a page into the reader's copy, cell by cell."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

from gpubook.publish.workspace._cells import (
    Cell,
    Notebook,
    exercise_of,
    is_attempt,
    outputs_digest,
    source_digest,
)
from gpubook.publish.workspace._edition import Edition, edition_of, store_in
from gpubook.recorded import digest, is_skipped, tags

_BOTH_CHANGED = (
    "> **Note.** You and the book both changed a cell, so both versions are kept. The book's new "
    "one is above, and yours is below. Delete this note, and either cell, when you like."
)
_REMOVED = "> **Note.** The book has removed the cell below. You had changed it, so it is kept."


def merge(mine: Notebook, theirs: Notebook, base: Edition) -> tuple[Notebook, int]:
    """Return the updated copy, and the number of notes that it has gained."""
    cells = copy.deepcopy(mine["cells"])
    was, now = _identify(cells, theirs["cells"], base)
    matched = {now[index]: index for index in now}

    def is_edited(index: int) -> bool:
        then = base[was[index]][0] if index in was else None
        return source_digest(cells[index]) != then or is_attempt(cells[index])

    # The reader's own cells follow the book's cell that they came after, wherever that goes.
    following: dict[str | None, list[Cell]] = defaultdict(list)
    anchor, notes = None, 0
    for index, cell in enumerate(cells):
        if index in now:
            anchor = now[index]
        elif index not in was:
            following[anchor].append(cell)
        elif is_edited(index):
            following[anchor] += [_note(_REMOVED), _as_own(cell)]
            notes += 1

    merged = list(following[None])
    for new in copy.deepcopy(theirs["cells"]):
        if (found := matched.get(new["id"])) is None:
            if base.get(new["id"], [None])[0] != source_digest(new):  # else the reader deleted it
                merged.append(new)
            continue
        cell, (source_then, outputs_then) = cells[found], base.get(was.get(found, ""), ["", ""])
        if source_digest(cell) == source_digest(new):
            merged.append(_refreshed(cell, new, outputs_then))
        elif not is_edited(found):
            merged.append(new | {"metadata": _metadata(cell, new)})
        elif source_then == source_digest(new):
            merged.append(cell | {"id": new["id"], "metadata": new["metadata"] | cell["metadata"]})
        else:
            merged += [new, _note(_BOTH_CHANGED), _as_own(cell)]
            notes += 1
        merged += following[new["id"]]

    _give_ids(merged, {cell["id"] for cell in theirs["cells"]} | set(base), following)
    kernel = {key: mine["metadata"][key] for key in ["kernelspec"] if key in mine["metadata"]}
    updated = theirs | {"cells": merged, "metadata": mine["metadata"] | theirs["metadata"] | kernel}
    store_in(updated, edition_of(theirs))
    return updated, notes


def _identify(
    cells: list[Cell], theirs: list[Cell], base: Edition
) -> tuple[dict[int, str], dict[int, str]]:
    """By each cell's place, its id in the base and its id in the book now, where it has them.

    An editor may drop or replace ids. Then a cell is known by its text, or by its exercise.
    """
    new = {cell["id"]: cell for cell in theirs}
    was: dict[int, str] = {}
    now: dict[int, str] = {}

    def pair(
        found: dict[int, str], key: Callable[[int], Hashable], keys: Mapping[str, Hashable]
    ) -> None:
        free = defaultdict(list)
        for id_ in (id_ for id_ in keys if id_ not in found.values()):
            free[keys[id_]].append(id_)
        for index in range(len(cells)):
            if index not in found and key(index) is not None and free[key(index)]:
                found[index] = free[key(index)].pop(0)

    ids = [str(cell.get("id")) for cell in cells]
    sources = [source_digest(cell) for cell in cells]
    pair(was, ids.__getitem__, {id_: id_ for id_ in base})
    pair(was, sources.__getitem__, {id_: digests[0] for id_, digests in base.items()})
    pair(now, lambda index: was.get(index, ids[index]), {id_: id_ for id_ in new})
    pair(now, sources.__getitem__, {id_: source_digest(cell) for id_, cell in new.items()})
    pair(now, lambda index: exercise_of(cells[index]), {k: exercise_of(c) for k, c in new.items()})
    return {index: id_ for index, id_ in now.items() if id_ in base} | was, now


def _refreshed(cell: Cell, new: Cell, outputs_then: str) -> Cell:
    """A cell whose text is the book's. What the reader got by running it is theirs to keep."""
    recording_is_new = outputs_digest(new) != outputs_then
    ran = outputs_digest(cell) != outputs_then and not (is_skipped(cell) and recording_is_new)
    kept = ["attachments", *["outputs", "execution_count"] * (ran and "picture" not in tags(new))]
    own = {key: cell[key] for key in kept if key in cell}
    return new | own | {"metadata": _metadata(cell, new)}


def _metadata(cell: Cell, new: Cell) -> dict[str, object]:
    both = list(dict.fromkeys([*tags(new), *tags(cell)]))
    return cell["metadata"] | new["metadata"] | ({"tags": both} if both else {})


def _as_own(cell: Cell) -> Cell:
    """The reader's version, as a cell of their own that is not folded away."""
    metadata = {key: value for key, value in cell["metadata"].items() if key != "jupyter"}
    return cell | {"id": "", "metadata": metadata}


def _note(text: str) -> Cell:
    return {"cell_type": "markdown", "id": "", "metadata": {}, "source": text}


def _give_ids(cells: list[Cell], books: set[str], own: Mapping[str | None, list[Cell]]) -> None:
    """Give each of the reader's cells an id that is valid, and is no other cell's."""
    readers = {id(cell) for group in own.values() for cell in group}
    taken = set(books)
    for cell in cells:
        if cell.get("id") in books and id(cell) not in readers:
            continue
        while cell.get("id") in taken or not re.fullmatch(r"[\w-]{1,64}", str(cell.get("id", ""))):
            cell["id"] = digest([cell["source"], cell.get("id")])[:8]
        taken.add(cell["id"])
