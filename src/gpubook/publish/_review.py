"""Finds what an author should know about a recording: false claims, skips, lost results, time."""

from nbformat import NotebookNode

from gpubook.publish._notebook import name_cell, result_cells
from gpubook.publish._recording import Recording
from gpubook.publish._stamp import read_stamp
from gpubook.publish.messages import count
from gpubook.recorded import is_skipped, marks

_CHAPTER_SECONDS, _PAGE_SECONDS = 60, 25


def concerns(notebook: NotebookNode, page: str) -> list[str]:
    cells = result_cells(notebook)
    found = [
        f"{page}, {name_cell(notebook, cell)}: false claim: {claim.get('text')}"
        for cell in cells
        for claim in marks(cell, "claim")
        if claim.get("verdict") == "false"
    ]
    if skipped := [cell for cell in cells if is_skipped(cell)]:
        skips = (skip for cell in skipped for skip in marks(cell, "skip"))
        missing = dict.fromkeys(str(need) for skip in skips for need in skip.get("missing", []))
        found.append(f"{page}: {count(len(skipped), 'cell')} skipped, lacking {'; '.join(missing)}")
    return found


def over_budget(recording: Recording, page: str) -> list[str]:
    long = page.startswith(("book/chapters/", "book/capstone/"))
    budget = _CHAPTER_SECONDS if long else _PAGE_SECONDS
    if recording.seconds <= budget:
        return []
    return [f"{page} took {recording.seconds:.0f} s, over its budget of {budget} s"]


def lost_results(old: NotebookNode, new: NotebookNode, page: str) -> list[str]:
    """The cells whose recorded result would give way to a skip. The two have the same code."""
    before, after = read_stamp(old, page), read_stamp(new, page)
    # Without the GPU, even a cell added since would turn a stale GPU page into a fresh, empty one.
    # With no stamp, nothing says that the page's outputs did not come from one.
    gpu_before = before is None or before.gpu
    gpu_lost = gpu_before and not (after and after.gpu) and any(map(_has_result, result_cells(old)))
    return [
        name_cell(old, was)
        for was, now in zip(result_cells(old), result_cells(new), strict=True)
        if _is_wanting(now)
        and not _is_wanting(was)
        and (was.outputs or was.execution_count is not None or gpu_lost)
    ]


def _has_result(cell: NotebookNode) -> bool:
    return bool(cell.outputs) and not _is_wanting(cell)


def _is_wanting(cell: NotebookNode) -> bool:
    unmeasured = any(claim.get("verdict") == "unmeasured" for claim in marks(cell, "claim"))
    return unmeasured or is_skipped(cell)
