"""The one set-up cell with which every notebook starts."""

import nbformat
from nbformat import NotebookNode

from gpubook.publish._home import Home
from gpubook.publish._notebook import name_cell
from gpubook.publish.messages import BookError
from gpubook.recorded import tags

# With its dependencies, the package would replace parts of a host's own Jupyter, Colab's for one.
SOURCE = """\
# Set-up: installs the book's package where it is missing, then looks at this machine.
import importlib.util
import site
import subprocess
import sys

BOOK_ADDRESS = ""
if not getattr(importlib.util.find_spec("gpubook"), "origin", None):
    if not BOOK_ADDRESS:
        raise ImportError("gpubook is missing: set BOOK_ADDRESS to the book's git repository.")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", f"git+{BOOK_ADDRESS}"]
    if (done := subprocess.run(pip, capture_output=True, text=True)).returncode:
        raise ImportError(f"gpubook could not be installed. Is the internet on?\\n{done.stderr}")
    if site.ENABLE_USER_SITE:
        site.addsitedir(site.getusersitepackages())
    importlib.invalidate_caches()
    importlib.import_module("gpubook.machine").install_missing()

import gpubook

here = gpubook.setup()"""

_ENDING = ["import gpubook", "here = gpubook.setup()"]


def place_setup_cell(notebook: NotebookNode, page: str, home: Home | None) -> None:
    """Make the standard cell the first code cell, after the title, in place of any older one."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    found = [cell for cell in code if "setup" in tags(cell) or _statements(cell) == _ENDING]
    for cell in found:
        if _holds_other_code(cell):
            raise BookError(
                f"{page}, {name_cell(notebook, cell)} is tagged `setup` but holds other code, "
                "which tidying would delete. Move that code to a cell of its own."
            )
    setup = found[0] if found else nbformat.v4.new_code_cell(id="setup")
    address = home.for_pip if home else ""  # which holds no quote: see _address.py
    setup.source = SOURCE.replace('BOOK_ADDRESS = ""', f'BOOK_ADDRESS = "{address}"')
    if "setup" not in tags(setup):
        setup.metadata["tags"] = [*tags(setup), "setup"]

    place = 1 if notebook.cells and notebook.cells[0].cell_type == "markdown" else 0
    if place and code and setup is code[0]:  # an opening of several Markdown cells stays whole
        place = next(n for n, cell in enumerate(notebook.cells) if cell is setup)
    others = [cell for cell in notebook.cells if not any(cell is old for old in found)]
    if not place and others and others[0].cell_type == "markdown":
        place = 1
    notebook.cells = [*others[:place], setup, *others[place:]]


def _statements(cell: NotebookNode) -> list[str]:
    lines = (line.strip() for line in cell.source.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _holds_other_code(cell: NotebookNode) -> bool:
    statements = _statements(cell)
    if "BOOK_ADDRESS" in cell.source:  # some version of the standard cell
        return statements[-2:] != _ENDING
    return not set(statements) <= {*_ENDING, "pass"}
