"""Executes one page in a new kernel and returns its recording."""

import ast
import asyncio
import copy
import datetime
import math
import time
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from gpubook import machine
from gpubook.publish._fingerprint import code_hash, read_sources, source_hashes
from gpubook.publish._kernel import start_kernel
from gpubook.publish._notebook import code_cells, name_cell, picture_name
from gpubook.publish._recording import Recording, take_recording
from gpubook.publish._scrub import scrub, strip_escapes
from gpubook.publish._stamp import FORMAT, Stamp
from gpubook.publish.book import Book, cell_timeout
from gpubook.publish.messages import BookError
from gpubook.recorded import output_hash, tags

_LIST_MODULES = "' '.join(m for m in [*__import__('sys').modules] if m.startswith('gpubook.'))"


class OutOfTime(BookError):
    """The run's time limit passed, which is no fault of the page."""


def has_gpu() -> bool:
    return not machine.missing("gpu")


def execute(book: Book, page: str, notebook: NotebookNode, deadline: float = math.inf) -> Recording:
    """Run the page, leaving `notebook` as it is. `deadline` is on `time.monotonic`'s clock."""
    started = time.monotonic()
    if started >= deadline:
        raise OutOfTime(f"{page}: not started before the time limit.")
    sources = read_sources()  # taken first, so that an edit during the run makes the page stale
    executed = copy.deepcopy(notebook)
    modules = asyncio.run(_run_cells(book, page, executed, deadline))
    scrub(executed, book.root)
    stamp = Stamp(
        code=code_hash(executed, FORMAT),
        sources=source_hashes(sources, modules, executed),
        outputs=output_hash(executed),
        device=machine.describe(),
        gpu=has_gpu(),
        versions=machine.versions(),
        date=datetime.datetime.now(datetime.UTC).date().isoformat(),
    )
    return take_recording(executed, stamp, time.monotonic() - started)


async def _run_cells(book: Book, page: str, notebook: NotebookNode, deadline: float) -> list[str]:
    """Fill in the outputs, and return the names of the package's modules that were imported."""
    timeout = cell_timeout(book)
    async with start_kernel(book, page, notebook) as (client, log):
        for cell in code_cells(notebook):
            if "picture" in tags(cell) and picture_name(cell) and cell.outputs:
                continue  # `tidy` has drawn it
            where = f"{page}, {name_cell(notebook, cell)}"
            cell.outputs = []
            left = deadline - time.monotonic()
            if await run_cell(client, cell, min(timeout, left), where, log):
                continue
            if left < timeout:
                raise OutOfTime(f"{where} was stopped at the time limit.")
            raise BookError(
                f"{where} hung: it was still running after {timeout:g} s. "
                "If it needs longer, raise execute.timeout in _config.yml."
            )
        return await _imported_modules(client, page)


async def run_cell(
    client: NotebookClient, cell: NotebookNode, seconds: float, where: str, log: Path
) -> bool:
    """Whether the cell finished in time."""
    index = next(n for n, other in enumerate(client.nb.cells) if other is cell)
    # A task of its own, because nbclient would report Ctrl-C's cancellation as a dead kernel.
    task = asyncio.create_task(_failure_of(client, cell, index))
    try:
        await asyncio.wait([task], timeout=None if math.isinf(seconds) else seconds)
        if not task.done():
            return False
        if failure := task.result():
            raise failure
    except CellExecutionError as error:
        errors = [output for output in cell.outputs if output.output_type == "error"]
        trace = strip_escapes("\n".join(errors[-1].traceback)) if errors else ""
        raise BookError(f"{where} raised {error.ename}: {error.evalue}\n{trace}") from error
    except DeadKernelError as error:
        last_words = log.read_text(errors="replace")[-2000:]
        raise BookError(
            f"{where} killed its kernel: it crashed, exited or ran out of memory.\n{last_words}"
        ) from error
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    return True


async def _failure_of(client: NotebookClient, cell: NotebookNode, index: int) -> Exception | None:
    """Returned, not raised: asyncio prints whatever a task raises while it is being cancelled."""
    try:
        await client.async_execute_cell(cell, index)
    except (CellExecutionError, DeadKernelError) as failure:
        return failure
    return None


async def _imported_modules(client: NotebookClient, page: str) -> list[str]:
    assert client.kc is not None
    request = client.kc.execute("", silent=True, user_expressions={"modules": _LIST_MODULES})
    try:
        reply = await asyncio.wait_for(client.async_wait_for_reply(request), 60)
    except (DeadKernelError, TimeoutError) as error:
        raise BookError(f"{page}: the kernel stopped answering after the last cell.") from error
    assert reply is not None
    answer = reply["content"]["user_expressions"]["modules"]
    return ast.literal_eval(answer["data"]["text/plain"]).split()
