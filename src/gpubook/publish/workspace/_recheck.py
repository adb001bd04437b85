"""Runs a reader's notebook again, away from its file, to see what its answers earn now."""

import asyncio
import tempfile
import time
from pathlib import Path

from jupyter_core.utils import ensure_async
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook, new_output

from gpubook.publish._execute import run_cell
from gpubook.publish._kernel import start_kernel
from gpubook.publish.book import Book
from gpubook.publish.messages import BookError, warn
from gpubook.publish.workspace._cells import Cell, Notebook, exercise_of
from gpubook.recorded import mark_of, tags, text_of

_CELLS_SHARE = 1 / 3  # of the time limit, so that one endless loop does not cost the other answers


def recheck(name: str, notebook: Notebook, seconds: float) -> list[Cell]:
    """Return its code cells with new outputs. One that was not reached in time has none."""
    code = [c for c in notebook["cells"] if c["cell_type"] == "code" and "picture" not in tags(c)]
    last = max(index for index, cell in enumerate(code) if exercise_of(cell))
    fresh = new_notebook(cells=[new_code_cell(text_of(c["source"])) for c in code[: last + 1]])
    with tempfile.TemporaryDirectory() as folder:
        try:
            asyncio.run(_run(Book(Path(folder)), name, fresh, seconds))
        except BookError as error:
            warn(str(error).partition("\n")[0])
    for cell in fresh.cells:  # words that only look like a verdict count for nothing
        cell.outputs = [out for out in cell.outputs if mark_of(out) or out.output_type == "error"]
    return fresh.cells


async def _run(scratch: Book, name: str, notebook: NotebookNode, seconds: float) -> None:
    async with start_kernel(scratch, Path(name).name, notebook) as (client, log):
        client.allow_errors = True
        deadline = time.monotonic() + seconds
        for cell in notebook.cells:
            if (left := deadline - time.monotonic()) <= 0:
                raise BookError(f"{name} was stopped at the time limit of {seconds:g} s.")
            finished = False
            try:
                finished = await run_cell(
                    client, cell, min(left, seconds * _CELLS_SHARE), name, log
                )
            finally:
                if not finished:
                    cell.outputs = [new_output("error", ename="Stopped", evalue="", traceback=[])]
            if not finished:
                warn(f"{name}: a cell ran for too long, and was interrupted.")
                await ensure_async(client.km.interrupt_kernel())  # type: ignore
