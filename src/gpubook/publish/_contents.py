"""The notebook at which JupyterLab opens. One cell of it lists the pages of `_toc.yml`."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from gpubook.publish._notebook import KERNELSPEC, LANGUAGE, parse, read, write
from gpubook.publish.book import Book, parts
from gpubook.recorded import text_of

CONTENTS = "contents.ipynb"
_LIST = "contents"  # the id of the only cell that is ever rewritten

_WELCOME = """\
# From NumPy to cuDNN

Click a page below to open it. It shows recorded results until you run it: **Shift+Enter** runs \
one cell, and **Run > Run All Cells** runs the page. A cell that needs something your computer \
lacks says so and shows its recording, and the page goes on.

`make lab` opens your own copy of the book, `my-book/`. Run, edit and annotate anything there: \
updates to the book keep your work. To start a page afresh, delete it and run `make lab` again.

Each open page holds on to its memory, on the GPU too. When you have finished one, choose \
**File > Close and Shut Down Notebook**."""
_PROGRESS = """\
# The list below shows what you had passed when the book was opened. Save your labs, and run this
# to see how far you are now.
from gpubook.publish.workspace import progress

progress.show()"""
_MACHINE = """\
# What do pages run on here? If this is not what you expect, run `gpubook doctor` in a terminal.
from gpubook import machine

print(machine.describe(), machine.versions(), sep="\\n")"""


def update_contents(book: Book, *, check: bool = False) -> bool:
    """Bring the list of pages up to date, and say whether it was not. Other cells are kept."""
    notebook = read(book, CONTENTS) if (book.root / CONTENTS).exists() else _new()
    changed = _set_listing(notebook, _listing(book, {}))
    if changed and not check:
        write(book, CONTENTS, notebook)
    return changed


def contents_for(
    book: Book, stored: bytes | None, heading: str, marks: Mapping[str, str]
) -> NotebookNode:
    """The contents for a reader: a line above the list, and a mark beside some of its pages."""
    notebook = _new() if stored is None else parse(stored, CONTENTS)
    _set_listing(notebook, f"{heading}\n\n{_listing(book, marks)}".strip())
    return notebook


def _set_listing(notebook: NotebookNode, listing: str) -> bool:
    cell = next((cell for cell in notebook.cells if cell.get("id") == _LIST), None)
    if cell is None:
        cell = new_markdown_cell(id=_LIST)
        notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with cell ids
        notebook.cells.append(cell)
    changed, cell.source = cell.source != listing, listing
    return changed


def _new() -> NotebookNode:
    cells = [new_markdown_cell(_WELCOME, id="welcome"), new_code_cell(_MACHINE, id="machine")]
    cells.append(new_code_cell(_PROGRESS, id="progress"))
    return new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC, "language_info": LANGUAGE})


def _listing(book: Book, marks: Mapping[str, str]) -> str:
    blocks = []
    for caption, pages in parts(book):
        if caption:
            blocks.append(f"## {as_text(caption)}")
        lines: list[str] = []
        for page in pages:
            title = title_of(book, page)
            indent = "  " * (bool(lines) and title.startswith("Lab "))
            mark = f" · **{marks[page]}**" if page in marks else ""
            lines.append(f"{indent}- [{as_text(title)}]({quote(page)}){mark}")
        blocks.append("\n".join(lines))
    return "\n\n".join(filter(None, blocks))


def title_of(book: Book, page: str) -> str:
    """The page's first heading, or its path if it has none or is damaged."""
    text = (book.root / page).read_text("utf-8-sig", "replace")
    if page.endswith(".ipynb"):
        try:
            cells = json.loads(text)["cells"]
            text = "\n".join(text_of(c["source"]) for c in cells if c["cell_type"] == "markdown")
        except (ValueError, KeyError, TypeError):
            return page
    heading = re.search(r"^# +(.+)", text, re.MULTILINE)
    return heading[1].replace("`", "").strip() if heading else page


def as_text(words: str) -> str:
    return re.sub(r"[\\\[\]<>*_&$]", lambda mark: f"&#{ord(mark[0])};", " ".join(words.split()))
