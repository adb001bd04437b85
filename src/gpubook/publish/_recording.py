"""A recording: the outputs of one run, kept apart from the prose and merged into it later."""

import copy
from dataclasses import dataclass
from typing import Any

import nbformat
from nbformat import NotebookNode

from gpubook.publish._notebook import code_cells, number_cells, result_cells
from gpubook.publish._stamp import Stamp, changes_since, stamp_from_json, stamp_to_json
from gpubook.publish.messages import BookError
from gpubook.recorded import is_result, output_hash, tags

Outputs = list[dict[str, Any]]


@dataclass(frozen=True)
class Recording:
    stamp: Stamp
    results: list[Outputs]  # one for each fingerprinted cell, in order
    extras: dict[str, Outputs]  # those of the set-up and picture cells
    seconds: float  # for the time budget; it never enters a notebook


def take_recording(executed: NotebookNode, stamp: Stamp, seconds: float) -> Recording:
    extras = {_extra_key(c): c.outputs for c in code_cells(executed) if not is_result(c)}
    return Recording(stamp, [cell.outputs for cell in result_cells(executed)], extras, seconds)


def merge(recording: Recording, notebook: NotebookNode, page: str) -> NotebookNode:
    """A copy of the notebook as it is now, with the recording's outputs and stamp."""
    if changes := changes_since(recording.stamp, notebook):
        raise BookError(
            f"{page}: the recording was made from other code ({changes}), so it is not applied. "
            "Record the page again."
        )
    merged = copy.deepcopy(notebook)
    results = iter(recording.results)
    for cell in code_cells(merged):
        cell.metadata.pop("execution", None)
        if is_result(cell):
            cell.outputs = nbformat.from_dict(next(results, []))
        elif "setup" in tags(cell) or not cell.outputs:  # a stored picture may be the newer one
            cell.outputs = nbformat.from_dict(recording.extras.get(_extra_key(cell), []))
    if output_hash(merged) != recording.stamp.outputs:
        raise BookError(f"{page}: the recording's outputs are damaged. Record the page again.")
    number_cells(merged)
    merged.metadata.pop("widgets", None)
    merged.metadata["gpubook"] = nbformat.from_dict(stamp_to_json(recording.stamp))
    return merged


def recording_to_json(recording: Recording) -> dict[str, Any]:
    return {**vars(recording), "stamp": stamp_to_json(recording.stamp)}


def recording_from_json(data: dict[str, Any], page: str) -> Recording:
    stamp = stamp_from_json(data["stamp"], page)
    return Recording(stamp, data["results"], data["extras"], data["seconds"])


def _extra_key(cell: NotebookNode) -> str:
    return "setup" if "setup" in tags(cell) else cell.source.strip()
