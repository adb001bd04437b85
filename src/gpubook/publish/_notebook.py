"""Reads and writes notebooks, and tells their kinds of cell apart."""

import copy
import json
import re
import warnings

import nbformat
from nbformat import NotebookNode

from gpubook.machine.needs import declared_needs
from gpubook.publish._files import replace_file
from gpubook.publish.book import Book
from gpubook.publish.messages import BookError
from gpubook.recorded import is_result

KERNELSPEC = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
LANGUAGE = {"name": "python", "pygments_lexer": "ipython3"}
_PICTURE_CALL = re.compile(r"""gpubook\.picture\(\s*(["'])([^"'\n]+)\1,?\s*\)""")


def read(book: Book, page: str) -> NotebookNode:
    return parse((book.root / page).read_bytes(), page)


def parse(content: str | bytes, page: str) -> NotebookNode:
    """The notebook exactly as stored: unlike `nbformat.reads`, this repairs nothing."""
    cure = "Mend it (look for a merge conflict) or restore it from version control."
    try:
        data = json.loads(content)
    except ValueError as error:
        raise BookError(f"{page} is not valid JSON: {error}. {cure}") from error
    if not isinstance(data, dict) or data.get("nbformat") != 4:
        raise BookError(f"{page} is not a notebook of format 4. {cure}")
    try:
        with warnings.catch_warnings(action="ignore"):  # about cell ids, which `tidy` gives
            nbformat.validate(copy.deepcopy(data))
    except (nbformat.ValidationError, AssertionError, AttributeError, KeyError, TypeError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise BookError(f"{page} is not a valid notebook: {reason}. {cure}") from error
    return nbformat.v4.to_notebook_json(data)


def to_text(notebook: NotebookNode) -> str:
    return nbformat.v4.writes(notebook) + "\n"


def write(book: Book, page: str, notebook: NotebookNode) -> None:
    replace_file(book.root / page, to_text(notebook).encode())


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """The cells that a kernel would run."""
    return [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]


def result_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in code_cells(notebook) if is_result(cell)]


def needs_of(notebook: NotebookNode) -> list[str]:
    """All that the `# needs:` lines of a page name."""
    return sorted({need for cell in result_cells(notebook) for need in declared_needs(cell.source)})


def picture_name(cell: NotebookNode) -> str | None:
    """The name in a cell that is just `gpubook.picture("name")`."""
    call = cell.cell_type == "code" and _PICTURE_CALL.fullmatch(cell.source.strip())
    return call[2] if call else None


def name_cell(notebook: NotebookNode, cell: NotebookNode) -> str:
    """A cell's place, counting every cell from 1, and its first line."""
    number = next(n for n, other in enumerate(notebook.cells, 1) if other is cell)
    first_line = cell.source.strip().partition("\n")[0]
    return f"cell {number} (`{first_line}`)"


def number_cells(notebook: NotebookNode) -> None:
    """Give the cells the execution counts of one run from the top."""
    for number, cell in enumerate(code_cells(notebook), 1):
        cell.execution_count = number
        for output in cell.outputs:
            if output.output_type == "execute_result":
                output.execution_count = number
