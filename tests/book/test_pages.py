"""Rules that every page keeps, so that it reads and runs anywhere."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from gpubook import machine

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(
    path
    for folder in ("book", "notebooks")
    for path in (ROOT / folder).rglob("*.ipynb")
    if ".ipynb_checkpoints" not in path.parts
)


@pytest.fixture(params=NOTEBOOKS, ids=lambda path: path.stem)
def cells(request):
    return nbformat.read(request.param, 4).cells


def test_set_up_cells_and_diagrams_are_up_to_date():
    command = [sys.executable, "-m", "gpubook", "tidy", "--check"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_needs_are_known_and_stand_on_the_first_line(cells):
    for cell in cells:
        if cell.cell_type == "code":
            for declared in re.finditer(r"^\s*#\s*needs:(.*)", cell.source, re.M):
                assert cell.source[: declared.start()] in ("", "# Solution\n"), cell.source
                needs = declared[1].replace(",", " ").split()
                machine.missing(*(need for need in needs if not need.startswith("download=")))


def test_every_plot_has_alt_text_of_its_own(cells):
    for cell in cells:
        shown = "".join(out.get("data", {}).get("text/html", "") for out in cell.get("outputs", []))
        assert 'alt="Plot: ' not in shown or cell.metadata.get("alt"), cell.source


def test_markdown_is_plain_and_needs_no_file_beside_it(cells):
    for cell in cells:
        if cell.cell_type == "markdown":
            assert not re.search(r"```\{|^:::|\{\w+\}`|!\[", cell.source, re.M), cell.source


def test_no_exercise_is_published_with_an_answer(cells):
    for cell in cells:
        if "exercise" in cell.metadata.get("tags", []):
            for output in cell.outputs:
                state = output.get("metadata", {}).get("gpubook", {}).get("state")
                assert state not in ("passed", "wrong"), cell.source


def test_a_solution_gives_nothing_away_and_is_nobodys_pass(cells):
    for cell in cells:
        if "solution" in cell.metadata.get("tags", []):
            assert cell.source.startswith("# Solution\n") and cell.metadata.jupyter.source_hidden
            assert "Passed" not in str(cell.outputs), cell.source


def test_no_output_is_a_wall_of_text(cells):
    for cell in cells:
        printed = "".join(output.get("text", "") for output in cell.get("outputs", []))
        assert printed.count("\n") <= 40, cell.source
