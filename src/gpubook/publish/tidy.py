"""`gpubook tidy`: gives notebooks the book's standard form, and redraws their pictures."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from gpubook.publish._anchors import anchor_headings
from gpubook.publish._contents import CONTENTS, update_contents
from gpubook.publish._home import Home, read_home
from gpubook.publish._notebook import (
    KERNELSPEC,
    LANGUAGE,
    name_cell,
    number_cells,
    picture_name,
    read,
    write,
)
from gpubook.publish._services import wants_gpu
from gpubook.publish._setup_cell import place_setup_cell
from gpubook.publish._stamp import standing
from gpubook.publish.book import Book, notebooks
from gpubook.publish.messages import BookError, complain, count, say
from gpubook.recorded import digest, tags

Draw = Callable[[str], Any]

_HIDDEN = {"picture", "solution", "plumbing"}
_SOLUTION = "# Solution\n"  # a folded cell shows its first line in JupyterLab


def tidy(book: Book, draw: Draw, paths: Sequence[Path] = (), *, check: bool = False) -> None:
    pages = notebooks(book, paths)
    home = read_home(book)
    changed, failed = [], []
    for page in pages:
        try:
            notebook = read(book, page)
            tidied = _tidied(notebook, page, draw, home)
            if tidied != notebook:
                if not check:
                    write(book, page, tidied)
                    say(f"Tidied {page}")
                changed.append(page)
        except BookError as error:
            complain(error)
            failed.append(page)
    if not paths and not failed:  # these depend on every page
        changed += [page for page in anchor_headings(book, check=check) if page not in changed]
        if (book.root / CONTENTS).exists() and update_contents(book, check=check):
            changed.append(CONTENTS)
    problems = [f"Could not be tidied: {', '.join(failed)}"] if failed else []
    if check and changed:
        problems.append(f"Not tidy: {', '.join(changed)}. Run `gpubook tidy`.")
    if problems:
        raise BookError("\n".join(problems))
    say(f"{count(len(pages), 'page')} tidy.")


def _tidied(original: NotebookNode, page: str, draw: Draw, home: Home | None) -> NotebookNode:
    notebook = copy.deepcopy(original)
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with cell ids
    notebook.metadata.pop("jupytext", None)
    notebook.metadata.update(kernelspec=KERNELSPEC, language_info=LANGUAGE)
    notebook.metadata.pop("accelerator", None)
    if wants_gpu(notebook):
        notebook.metadata["accelerator"] = "GPU"  # or Colab would start on a CPU
    for cell in notebook.cells:
        for key in ("execution", "lines_to_next_cell", "lines_to_end_of_cell_marker"):
            cell.metadata.pop(key, None)
        if cell.cell_type != "code":
            continue
        if picture_name(cell) or "picture" in tags(cell):
            _redraw(cell, draw, f"{page}, {name_cell(notebook, cell)}")
        if "solution" in tags(cell) and not cell.source.startswith(_SOLUTION):
            cell.source = _SOLUTION + cell.source
        if _HIDDEN & set(tags(cell)):
            cell.metadata.setdefault("jupyter", {})["source_hidden"] = True
    place_setup_cell(notebook, page, home)
    _give_ids(notebook)
    if standing(notebook, page).state == "fresh":
        number_cells(notebook)  # a picture may have been added or moved
    return notebook


def _redraw(cell: NotebookNode, draw: Draw, where: str) -> None:
    name = picture_name(cell)
    if name is None:
        raise BookError(
            f'{where} is tagged `picture`, so it must hold only gpubook.picture("name"): '
            "a recording does not cover it. Tag other hidden code `plumbing`."
        )
    try:
        picture = draw(name)
        data = {"text/html": picture._repr_html_(), "text/plain": repr(picture)}
    except Exception as error:  # one broken drawing should not stop the other pages
        raise BookError(f"{where} could not be drawn: {type(error).__name__}: {error}") from error
    if "picture" not in tags(cell):
        cell.metadata["tags"] = [*tags(cell), "picture"]
    output = nbformat.v4.new_output("execute_result", data, execution_count=cell.execution_count)
    cell.outputs = [output]


def _give_ids(notebook: NotebookNode) -> None:
    taken: set[str] = set()
    for cell in notebook.cells:
        while "id" not in cell or cell.id in taken:
            cell.id = digest([cell.source, cell.get("id")])[:8]
        taken.add(cell.id)
