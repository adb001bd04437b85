"""Keeps this machine's recordings in a jupyter-cache, so that a page is executed once."""

import math
import os
import shutil

import nbformat
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from nbformat import NotebookNode

from gpubook import machine
from gpubook.publish._execute import execute
from gpubook.publish._fingerprint import cell_hash
from gpubook.publish._notebook import needs_of, result_cells
from gpubook.publish._recording import Recording, merge, recording_from_json, recording_to_json
from gpubook.publish.book import Book
from gpubook.publish.messages import BookError, say, warn
from gpubook.recorded import digest, plain

_MOST_ENTRIES = 300


def run_page(
    book: Book, page: str, notebook: NotebookNode, *, force: bool, deadline: float = math.inf
) -> tuple[Recording, bool]:
    """The page's recording on this machine, and whether it had to be executed."""
    try:
        key = _key(page, notebook)
    except (ValueError, ImportError) as error:  # an unknown need, or a library that is too old
        raise BookError(f"{page}: {error}") from error
    if not force and (recording := _load(book, page, notebook, key)):
        say(f"    cached ({recording.seconds:.1f} s when it ran)")
        return recording, False
    recording = execute(book, page, notebook, deadline)
    say(f"    executed in {recording.seconds:.1f} s")
    _store(book, page, key, recording)
    return recording, True


def _key(page: str, notebook: NotebookNode) -> NotebookNode:
    """jupyter-cache looks a notebook up by its code and kernelspec, so the machine goes there."""
    sources = [plain(cell.source) for cell in result_cells(notebook)]
    lacks = machine.missing("gpu", *needs_of(notebook))  # these decide which cells skip
    where = [machine.describe(), machine.versions(), lacks, os.environ.get("TRITON_INTERPRET")]
    return nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(cell_hash(source)) for source in sources],
        metadata={"kernelspec": {"name": "python3", "display_name": digest([page, where])}},
    )


def _load(book: Book, page: str, notebook: NotebookNode, key: NotebookNode) -> Recording | None:
    cache = get_cache(book.build_folder / ".jupyter_cache")
    try:
        entry = cache.get_cache_bundle(cache.match_cache_notebook(key).pk).nb
        recording = recording_from_json(entry.metadata["recording"], page)
        merge(recording, notebook, page)  # refuses if an imported file has changed
    except Exception:  # absent, out of date or damaged in any way: executing cures them all
        return None
    return recording


def _store(book: Book, page: str, key: NotebookNode, recording: Recording) -> None:
    folder = book.build_folder / ".jupyter_cache"
    key.metadata["recording"] = nbformat.from_dict(recording_to_json(recording))
    for last_try in (False, True):
        try:
            cache = get_cache(folder)
            cache.change_cache_limit(_MOST_ENTRIES)
            # jupyter-cache cannot overwrite an entry that an interrupted run left half made.
            entry = folder / "executed" / cache.create_hashed_notebook(key)[1]
            shutil.rmtree(entry, ignore_errors=True)
            cache.cache_notebook_bundle(CacheBundleIn(key, page), check_validity=False)
            return
        except Exception as error:  # the recording itself is good, so the run goes on
            if last_try or isinstance(error, OSError) or "full" in str(error.__cause__):
                warn(f"{page} could not be cached: {error.__cause__ or error}")
                return
            warn("The cache was damaged, and is started afresh.")
            shutil.rmtree(folder, ignore_errors=True)
