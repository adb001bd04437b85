"""What makes a recording stale, what does not, and how `status` reports it."""

import json

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from gpubook.publish._fingerprint import cell_hash


@pytest.fixture
def recorded(book):
    book.gpu = "H100"
    book.add(
        "a",
        ("import gpubook", {"tags": ["setup"]}),
        "imports('gpubook.kernels'); imports('gpubook.kernels._one')\nprint(1)",
        ('gpubook.picture("x/y")', {"tags": ["picture"]}),
    )
    book.add("b", "imports('gpubook.graphs._one'); imports('gpubook.measure._one'); print(2)")
    book.ok("record")
    return book


def test_json_lists_path_state_and_device_in_reading_order(recorded):
    recorded.add("0-last", "print(3)")
    with recorded.edit("b") as notebook:
        notebook.cells[1].source += "; pass"
    assert json.loads(recorded.ok("status", "--json").out) == [
        {"path": "book/a.ipynb", "state": "fresh", "device": "H100"},
        {"path": "book/b.ipynb", "state": "stale", "device": "H100"},
        {"path": "book/0-last.ipynb", "state": "unrecorded", "device": None},
    ]


def test_prose_metadata_pictures_and_set_up_are_outside_the_fingerprint(recorded):
    with recorded.edit("a") as notebook:
        title, setup, code, picture = notebook.cells
        title.source = "# Another title"
        setup.source += "\n# more"
        picture.source = 'gpubook.picture("x/z")'
        picture.outputs = [new_output("stream", text="redrawn")]
        code.metadata.update(alt="A plot", tags=["plumbing"])
        code.source = code.source.replace("\n", "\r\n") + "\n"
        code.execution_count = 17
        notebook.cells = [setup, picture, new_markdown_cell("New"), code, title, new_code_cell()]
    assert recorded.states() == {"a": "fresh", "b": "fresh"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda cells: cells[2].update(source="print(2)"),
        lambda cells: cells.append(new_code_cell("pass")),
        lambda cells: cells.pop(2),
    ],
    ids=["changed", "added", "deleted"],
)
def test_a_code_edit_makes_just_that_page_stale(recorded, edit):
    with recorded.edit("a") as notebook:
        edit(notebook.cells)
    assert recorded.states() == {"a": "stale", "b": "fresh"}


def test_a_kernel_file_makes_just_its_importers_stale(recorded):
    for untracked in ("kernels/_two.py", "kernels/__init__.py"):
        (recorded.package / untracked).write_text("VALUE = 3\n")
    (recorded.package / "kernels/_one.py").write_bytes(b"VALUE = 1\r\n")
    assert recorded.states() == {"a": "fresh", "b": "fresh"}
    (recorded.package / "kernels/_one.py").write_text("VALUE = 3\n")
    assert recorded.states() == {"a": "stale", "b": "fresh"}
    assert "gpubook/kernels/_one.py changed" in recorded.ok("status").out
    (recorded.package / "graphs/_one.py").unlink()
    assert recorded.states() == {"a": "stale", "b": "stale"}


def test_the_timing_and_checking_code_is_in_the_fingerprint(recorded):
    (recorded.package / "measure/_one.py").write_text("VALUE = 0.5\n")
    assert recorded.states() == {"a": "fresh", "b": "stale"}


def test_a_comment_makes_stale_only_the_page_that_shows_that_source(recorded):
    shows = "show('VALUE = 1', kind='source', module='gpubook.kernels._one')"
    recorded.add("c", f"imports('gpubook.kernels._one'); {shows}")
    recorded.ok("record")
    (recorded.package / "kernels/_one.py").write_text('"""Said."""\n# said\nVALUE = (1)  # so\n')
    with recorded.edit("b") as notebook:
        notebook.cells[1].source += "  # said"
    assert recorded.states() == {"a": "fresh", "b": "fresh", "c": "stale"}


@pytest.mark.parametrize("edit", ["# needs: gpu\n{}", "{};  # no output"])
def test_a_need_and_a_silencing_semicolon_are_code(recorded, edit):
    with recorded.edit("b") as notebook:
        notebook.cells[1].source = edit.format(notebook.cells[1].source)
    assert recorded.states()["b"] == "stale"


def test_a_hash_is_the_same_in_every_version_of_python():
    code = "def f(x, *, y=0):\n    return f'{x!r:>{y}} {y:.1f}' 'é'\nclass A: z = [1, 1.0, None]"
    assert cell_hash(code) == "7f630744fac5483f"


def test_outputs_that_a_reader_saved_never_carry_our_device(recorded):
    with recorded.edit("a") as notebook:
        notebook.cells[2].outputs[0].text = "theirs\n"
    with recorded.edit("b") as notebook:
        notebook.cells[1].update(source="print(5)", outputs=[new_output("stream", text="5\n")])
    rows = json.loads(recorded.ok("status", "--json").out)
    assert [(row["state"], row["device"]) for row in rows] == [
        ("unrecorded", None),
        ("stale", None),
    ]


@pytest.mark.parametrize(
    ("change", "words"), [({"format": 3}, "newer gpubook"), ({"sources": 3}, "no valid `sources`")]
)
def test_a_newer_or_damaged_stamp_is_explained_and_left_alone(recorded, change, words):
    with recorded.edit("a") as notebook:
        notebook.metadata.gpubook.update(change)
    before = recorded.files()
    for command in ("status", "record"):
        message = recorded.fails(command)
        assert "book/a.ipynb" in message and words in message
    assert recorded.files() == before


def test_the_book_is_found_from_any_folder_inside_it(recorded, monkeypatch):
    monkeypatch.chdir(recorded.root / "book")
    assert "book/a.ipynb" in recorded.ok("record", "a.ipynb").out
    monkeypatch.chdir(recorded.root.parent)
    assert "no _toc.yml" in recorded.fails("status")
