"""`gpubook record`: choosing pages, the cache, archives, and what it refuses to overwrite."""

import dataclasses
import errno
import gzip
import json
import os
import re

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from gpubook.publish._archive import read_archive, write_archive
from gpubook.recorded import digest

ON_GPU = "print('fast') if gpu else skip()"


@pytest.fixture
def pair(book):
    book.gpu = "H100"
    book.add("a", "imports('gpubook.kernels._one'); print('a')")
    book.add("b", "print('b')")
    return book


def test_it_takes_paths_or_only_the_stale_pages(pair):
    assert re.search(
        r"book/b.ipynb\n +executed in \d+\.\d s", pair.ok("record", "book/b.ipynb").out
    )
    assert pair.states() == {"a": "unrecorded", "b": "fresh"}
    pair.ok("record", "--stale", "--force", "book")
    assert pair.executed == ["b", "a"]
    assert pair.states() == {"a": "fresh", "b": "fresh"}


def test_recording_again_uses_the_cache_and_touches_no_notebook(pair):
    pair.ok("record")
    inode = pair.path("a").stat().st_ino
    pair.ok("record")
    assert pair.executed == ["a", "b"]
    assert pair.path("a").stat().st_ino == inode
    pair.ok("record", "--force")
    assert pair.executed == ["a", "b", "a", "b"]


def test_the_cache_key_has_the_device_the_versions_and_the_kernel_files(pair):
    pair.ok("record")
    pair.gpu = "H200"
    pair.ok("record")
    pair.versions["numpy"] = "2.1"
    pair.ok("record")
    (pair.package / "kernels/_one.py").write_text("VALUE = 3\n")
    pair.ok("record")
    pair.ok("record")
    assert pair.executed == ["a", "b"] * 3 + ["a"]


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        ("base.ipynb", lambda path: path.write_text("{")),
        ("base.ipynb", lambda path: path.unlink()),
        ("global.db", lambda path: path.write_text("not a database" * 100)),
    ],
    ids=["half an entry", "lost entry", "database"],
)
def test_a_damaged_cache_mends_itself(pair, pattern, harm):
    pair.ok("record")
    for path in list((pair.root / "_build").rglob(pattern)):
        harm(path)
    pair.ok("record")
    pair.ok("record")
    assert pair.executed == ["a", "b", "a", "b"]


def test_edits_during_a_run_are_kept(pair):
    def edit(page):
        with pair.edit(page[5]) as notebook:
            notebook.cells[0 if page[5] == "a" else 1].source += "; gpu  # meanwhile"

    pair.during_run = edit
    assert "book/b.ipynb: the recording was made from other code" in pair.fails("record")
    assert pair.states() == {"a": "fresh", "b": "unrecorded"}
    assert pair.read("a").cells[0].source.endswith("meanwhile")
    assert pair.read("b").cells[1].source.endswith("meanwhile")


def test_a_kernel_file_edited_during_the_run_is_not_vouched_for(pair):
    pair.during_run = lambda page: (pair.package / "kernels/_one.py").write_text("VALUE = 3\n")
    assert "gpubook/kernels/_one.py changed" in pair.fails("record")
    assert pair.states() == {"a": "unrecorded", "b": "fresh"}


def test_a_broken_notebook_does_not_stop_the_others(pair):
    pair.path("a").write_text("<<<<<<< HEAD")
    assert "book/a.ipynb is not valid JSON" in pair.fails("record", "--stale")
    assert pair.read("b").cells[1].outputs[0].text == "b\n"


def test_an_archive_is_merged_into_the_notebooks_as_they_are_now(pair):
    with pair.edit("a") as notebook:
        notebook.cells.append(
            new_code_cell('gpubook.picture("x/y")', metadata={"tags": ["picture"]})
        )
    before = pair.files()
    pair.ok("record", "book/a.ipynb", "--archive", "run.gz")
    pair.ok("record", "book/b.ipynb", "--archive", "run.gz")
    assert pair.files() == before

    pair.gpu = None
    with pair.edit("a") as notebook:
        notebook.cells[2].outputs = [new_output("stream", text="redrawn")]
        notebook.cells.insert(1, new_markdown_cell("Written meanwhile."))
    pair.ok("record", "--apply", "run.gz")
    _, prose, code, picture = pair.read("a").cells
    assert (prose.source, code.outputs[0].text) == ("Written meanwhile.", "a\n")
    assert picture.outputs[0].text == "redrawn"
    assert pair.states() == {"a": "fresh", "b": "fresh"}
    assert pair.read("a").metadata.gpubook.device == "H100"
    assert pair.executed == ["a", "b"]


@pytest.mark.parametrize("changed", ["cell", "kernel file", "outputs", "page name"])
def test_a_recording_that_does_not_belong_is_never_applied(pair, changed):
    archive = pair.root / "run.gz"
    pair.ok("record", "--archive", archive)
    recordings = read_archive(archive)
    if changed == "cell":
        with pair.edit("a") as notebook:
            notebook.cells[1].source = "print('other')"
    elif changed == "kernel file":
        (pair.package / "kernels/_one.py").write_text("VALUE = 3\n")
    elif changed == "outputs":
        recordings["book/a.ipynb"].results[0][0]["text"] = "typed in"
    else:
        recordings["../a.ipynb"] = recordings.pop("book/a.ipynb")
    write_archive(archive, recordings)
    before = pair.path("a").read_bytes()
    assert re.search(r"Not applied: \S+/a.ipynb\n", pair.fails("record", "--apply", archive))
    assert pair.path("a").read_bytes() == before
    assert pair.states()["b"] == "fresh"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"my notes", "not a whole archive"),
        (gzip.compress(b'{"format": 1, "recordings": {}}')[:-9], "not a whole archive"),
        (gzip.compress(json.dumps({"format": 2}).encode()), "newer gpubook"),
    ],
    ids=["other file", "cut short", "newer"],
)
def test_a_file_that_is_no_readable_archive_is_neither_used_nor_overwritten(pair, content, words):
    (pair.root / "run.gz").write_bytes(content)
    assert words in pair.fails("record", "--apply", "run.gz")
    assert words in pair.fails("record", "--archive", "run.gz")
    assert (pair.root / "run.gz").read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["book/c.ipynb"], "does not exist"),
        (["book/index.md"], "neither a notebook nor"),
        ([".."], "outside the book"),
        (["--archive", "nowhere/run.gz"], "Could not write"),
        (["--apply", "run.gz"], "no archive at"),
        (["--apply", "a", "--archive", "b"], "executes nothing"),
        (["--time-limit", "0"], "positive"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(pair, arguments, words):
    assert words in pair.fails("record", *arguments)
    assert pair.executed == []


@pytest.mark.parametrize("code", [ON_GPU, "claim('fast', 'holds' if gpu else 'unmeasured')"])
def test_a_result_is_never_replaced_with_a_skip(book, code):
    book.add("a", code)
    book.ok("record", "--archive", "cpu.gz")
    book.gpu = "H100"
    book.ok("record")
    book.ok("record", "--archive", "gpu.gz")
    book.gpu = None
    before = book.files()
    for arguments in ([], ["--force"], ["--apply", "cpu.gz"], ["--archive", "gpu.gz"]):
        assert "a skip would replace the result of cell 2" in book.fails("record", *arguments)
    assert book.files() == before
    assert read_archive(book.root / "gpu.gz")["book/a.ipynb"].stamp.device == "H100"


def test_a_stale_gpu_page_is_not_made_fresh_by_skipping_its_new_cell(pair):
    pair.ok("record")
    with pair.edit("a") as notebook:
        notebook.cells.append(new_code_cell(ON_GPU))
    pair.gpu = None
    assert "keeps its recording" in pair.fails("record", "--stale")
    assert pair.states()["a"] == "stale"


def test_a_page_recorded_without_a_gpu_says_so_and_is_taken_up_by_the_next_gpu(book):
    book.add("a", ON_GPU)
    book.add("b", "print('the same anywhere')")
    assert "book/a.ipynb: 1 cell skipped, lacking a GPU" in book.ok("record").err
    stamp = book.read("a").metadata.gpubook
    assert (stamp.device, stamp.gpu) == ("CPU (test)", False)
    book.gpu = "H100"
    book.ok("record", "--stale")
    assert book.executed == ["a", "b", "a"]
    assert book.read("a").cells[1].outputs[0].text == "fast\n"


def test_a_false_claim_warns_and_never_fails(book):
    book.add("a", "claim('Tiling wins', 'false'); claim('Fusion wins', 'holds')")
    for command in ("record", "status"):
        warnings = book.ok(command).err
        assert "false claim: Tiling wins" in warnings
        assert "false claim: Fusion wins" not in warnings


def test_a_lab_has_a_smaller_time_budget_than_a_chapter(book):
    book.add("lab", "1")
    book.add("chapters/one", "1")
    archive = book.root / "run.gz"
    book.ok("record", "--archive", archive)
    slow = {page: dataclasses.replace(r, seconds=40) for page, r in read_archive(archive).items()}
    write_archive(archive, slow)
    warnings = book.ok("record", "--apply", archive).err
    assert warnings == "warning: book/lab.ipynb took 40 s, over its budget of 25 s\n"


def test_a_full_disk_damages_neither_a_notebook_nor_an_archive(pair, monkeypatch):
    pair.ok("record")
    pair.ok("record", "--archive", "book/run.gz")
    before = pair.files()

    def full(descriptor):
        os.truncate(descriptor, 10)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    pair.gpu = "H200"
    assert "No space left on device. It is unchanged." in pair.fails("record")
    assert "No space left on device" in pair.fails("record", "--archive", "book/run.gz")
    assert pair.files() == before


def test_results_are_kept_from_a_skip_even_when_the_stamp_is_gone(book):
    book.add("a", "print('fast') if gpu else skip()")
    book.gpu = "H100"
    book.ok("record")
    with book.edit("a") as notebook:
        del notebook.metadata["gpubook"]
    book.gpu, before = None, book.files()
    assert "keeps its recording" in book.fails("record")
    assert book.files() == before


def test_a_recording_that_a_skipped_cell_shows_enters_no_new_one(book):
    book.add("a", "skip(); show('from another GPU', kind='replay')")
    book.ok("record")
    assert [output.data["text/plain"] for output in book.read("a").cells[1].outputs] == ["Skipped"]


def test_an_archive_and_its_stamps_of_format_1_still_apply(book):
    book.add("a", "print(1)  # then")
    outputs = [{"output_type": "stream", "name": "stdout", "text": "1\n"}]
    stamp = {
        "format": 1,
        "code": digest(["print(1)  # then"]),
        "sources": {"kernels/_one.py": digest("VALUE = 1\n")},
        "outputs": digest([[["stream", "stdout", "1\n", None, None, None]]]),
        **{"device": "H100", "gpu": True, "versions": {}, "date": "2026-12-25"},
    }
    recording = {"stamp": stamp, "results": [outputs], "extras": {}, "seconds": 1}
    content = json.dumps({"format": 1, "recordings": {"book/a.ipynb": recording}})
    (book.root / "old.gz").write_bytes(gzip.compress(content.encode()))
    book.ok("record", "--apply", "old.gz")
    assert book.read("a").metadata.gpubook == stamp and book.states() == {"a": "fresh"}
    (book.package / "kernels/_one.py").write_text("VALUE = 2\n")
    assert book.states() == {"a": "stale"}
