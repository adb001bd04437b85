"""The notebook at which JupyterLab opens. One cell of it lists the pages of `_toc.yml`."""

import re
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from gpubook.publish._notebook import KERNELSPEC, LANGUAGE, read, write
from gpubook.publish.book import Book, parts

CONTENTS = "contents.ipynb"
_LIST = "contents"  # the id of the only cell that is ever rewritten

_WELCOME = """\
# From NumPy to cuDNN

Click a page below to open it. It shows recorded results until you run it: **Shift+Enter** runs \
one cell, and **Run > Run All Cells** runs the page. A cell that needs something your computer \
lacks says so, and the page goes on.

**With no GPU, read a page before you run it.** Running replaces the recorded timings and plots \
that its text discusses, and JupyterLab saves the change by itself. \
[Here is how to keep them, or get them back](book/start/cloud.md#with-no-gpu).

Each open page holds on to its memory, on the GPU too. When you have finished one, choose \
**File > Close and Shut Down Notebook**."""
_MACHINE = """\
# What do pages run on here? If this is not what you expect, run `gpubook doctor` in a terminal.
from gpubook import machine

print(machine.describe(), machine.versions(), sep="\\n")"""


def update_contents(book: Book, *, check: bool = False) -> bool:
    """Bring the list of pages up to date, and say whether it was not. Other cells are kept."""
    notebook = read(book, CONTENTS) if (book.root / CONTENTS).exists() else _new()
    cell = next((cell for cell in notebook.cells if cell.get("id") == _LIST), None)
    if cell is None:
        cell = new_markdown_cell(id=_LIST)
        notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first with cell ids
        notebook.cells.append(cell)
    listing = _listing(book)
    if cell.source == listing:
        return False
    cell.source = listing
    if not check:
        write(book, CONTENTS, notebook)
    return True


def _new() -> NotebookNode:
    cells = [new_markdown_cell(_WELCOME, id="welcome"), new_code_cell(_MACHINE, id="machine")]
    return new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC, "language_info": LANGUAGE})


def _listing(book: Book) -> str:
    blocks = []
    for caption, pages in parts(book):
        if caption:
            blocks.append(f"## {_as_text(caption)}")
        blocks.append("\n".join(f"- [{_title(book, page)}]({quote(page)})" for page in pages))
    return "\n\n".join(filter(None, blocks))


def _title(book: Book, page: str) -> str:
    if page.endswith(".ipynb"):
        cells = read(book, page).cells
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    else:
        text = (book.root / page).read_text("utf-8-sig", "replace")
    heading = re.search(r"^# +(.+)", text, re.MULTILINE)
    return _as_text(heading[1].replace("`", "") if heading else page)


def _as_text(words: str) -> str:
    return re.sub(r"[\\\[\]<>*_&$]", lambda mark: f"&#{ord(mark[0])};", " ".join(words.split()))
