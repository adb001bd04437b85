"""A cell keeps its id for good, since readers' copies are updated by id."""

import json
import subprocess
from pathlib import Path

import pytest

from gpubook.publish.workspace._cells import exercise_of, source_digest
from gpubook.publish.workspace._edition import released

ROOT = Path(__file__).parents[2]
PAGES = sorted(released()["cells"].keys() | {
    path.relative_to(ROOT).as_posix() for path in ROOT.glob("[bn]*/*/*.ipynb")
})  # fmt: skip


def earlier_versions(page):
    """By id, each cell's text and exercise: in the first release, and as last published."""
    yield {id_: (source, None) for id_, source in released()["cells"].get(page, {}).items()}
    for revision in ("origin/HEAD", "HEAD"):
        shown = subprocess.run(["git", "show", f"{revision}:{page}"], cwd=ROOT, capture_output=True)
        if shown.returncode == 0:
            cells = json.loads(shown.stdout)["cells"]
            yield {cell["id"]: (source_digest(cell), exercise_of(cell)) for cell in cells}


@pytest.mark.parametrize("page", PAGES)
def test_no_cell_has_been_given_another_id(page):
    cells = json.loads((ROOT / page).read_bytes())["cells"]
    ids = {cell["id"] for cell in cells}
    assert len(ids) == len(cells)
    for earlier in earlier_versions(page):
        gone = {mark for id_ in earlier.keys() - ids for mark in earlier[id_] if mark}
        new = (cell for cell in cells if cell["id"] not in earlier)
        assert [c["id"] for c in new if {source_digest(c), exercise_of(c)} & gone] == []
