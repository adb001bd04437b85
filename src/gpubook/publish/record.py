"""`gpubook record`: stores the outputs of a run in the notebooks, or in an archive for later."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode

from gpubook import machine
from gpubook.publish._archive import read_archive, write_archive
from gpubook.publish._cache import run_page
from gpubook.publish._execute import OutOfTime, has_gpu
from gpubook.publish._notebook import read, result_cells, write
from gpubook.publish._recording import Recording, merge
from gpubook.publish._review import concerns, lost_results, over_budget
from gpubook.publish._stamp import changes_since, read_stamp, standing
from gpubook.publish.book import Book, notebooks
from gpubook.publish.messages import BookError, complain, count, say, warn
from gpubook.recorded import is_skipped


def record(
    book: Book,
    paths: Sequence[Path] = (),
    *,
    stale: bool = False,
    force: bool = False,
    time_limit: float | None = None,
    archive: Path | None = None,
) -> None:
    deadline = math.inf if time_limit is None else time.monotonic() + time_limit
    pages = [p for p in notebooks(book, paths) if not stale or _is_due(book, p, has_gpu())]
    archived = read_archive(archive) if archive and archive.exists() else {}
    if archive:
        write_archive(archive, archived)  # a bad path should fail before any page has run
    say(f"Recording {count(len(pages), 'page')} on {machine.describe()}.")
    if pages and not has_gpu():
        warn("No GPU is in use: these recordings will say so, and GPU cells will be skipped.")

    failed, late = [], []
    for number, page in enumerate(pages, 1):
        say(f"[{number}/{len(pages)}] {page}")
        try:
            notebook = read(book, page)
            read_stamp(notebook, page)  # one from a newer gpubook is refused before the run
            recording, _ = run_page(book, page, notebook, force=force, deadline=deadline)
            if archive:
                merged = merge(recording, notebook, page)
                if page in archived and not changes_since(archived[page].stamp, notebook):
                    _keep_results(merge(archived[page], notebook, page), merged, page)
                write_archive(archive, archived | {page: recording})
                archived[page] = recording
                found = concerns(merged, page)
            else:
                found = _save(book, page, recording)
            for concern in found + over_budget(recording, page):
                warn(concern)
        except OutOfTime as error:
            say(f"    {error}")
            late.append(page)
        except BookError as error:
            complain(error)
            failed.append(page)
    done = count(len(pages) - len(failed) - len(late), "page")
    say(f"Recorded {done}" + (f" in {archive}." if archive else "."))
    _fail_if_any({"Failed": failed, "Left at the time limit": late})


def apply(book: Book, archive: Path, paths: Sequence[Path] = (), *, stale: bool = False) -> None:
    recordings = read_archive(archive)
    known = notebooks(book, paths)
    pages = known if paths else list(recordings)
    if stale:
        on_gpu = {page for page, recording in recordings.items() if recording.stamp.gpu}
        pages = [page for page in pages if page not in known or _is_due(book, page, page in on_gpu)]
    refused = []
    for page in pages:
        try:
            if page not in known:
                raise BookError(f"{page} is in the archive, but is no notebook of this book.")
            if page not in recordings:
                raise BookError(f"{page} is not in the archive.")
            recording = recordings[page]
            found = _save(book, page, recording)
            say(f"{page}: {recording.stamp.device}, {recording.seconds:.1f} s")
            for concern in found + over_budget(recording, page):
                warn(concern)
        except BookError as error:
            complain(error)
            refused.append(page)
    say(f"Applied {count(len(pages) - len(refused), 'recording')}.")
    _fail_if_any({"Not applied": refused})


def _save(book: Book, page: str, recording: Recording) -> list[str]:
    """Put the recording into the notebook as it is on disk now, and return its concerns."""
    if not (book.root / page).exists():
        raise BookError(f"{page} was moved or deleted while it ran.")
    notebook = read(book, page)
    merged = merge(recording, notebook, page)
    _keep_results(notebook, merged, page)
    if merged != notebook:
        write(book, page, merged)
    return concerns(merged, page)


def _keep_results(old: NotebookNode, new: NotebookNode, page: str) -> None:
    if lost := lost_results(old, new, page):
        others = f" and {count(len(lost) - 1, 'other')}" if lost[1:] else ""
        raise BookError(
            f"{page} keeps its recording: a skip would replace the result of {lost[0]}{others}. "
            "Record it on a machine that runs those cells, or clear the page's outputs first to "
            "give the results up."
        )


def _is_due(book: Book, page: str, gpu: bool) -> bool:
    """Whether the page is not fresh, or has skips that a run on a GPU could now fill."""
    try:
        notebook = read(book, page)
        now = standing(notebook, page)
    except BookError:
        return True  # it is reported when its turn comes, and does not stop the others
    if now.state != "fresh" or now.origin is None:
        return True
    return gpu and not now.origin.gpu and any(map(is_skipped, result_cells(notebook)))


def _fail_if_any(groups: dict[str, list[str]]) -> None:
    if lines := [f"{label}: {', '.join(pages)}" for label, pages in groups.items() if pages]:
        raise BookError("\n".join(lines))
