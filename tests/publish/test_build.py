"""`gpubook build`: where the outputs come from, what it refuses, and the last good site."""

import errno
import json
import os
import re
import subprocess
import sys
from importlib import metadata

import pytest
from sphinx.builders.html import StandaloneHTMLBuilder

from gpubook import machine
from gpubook.publish._files import replace_folder


def test_on_a_gpu_each_page_runs_once_and_no_tracked_file_changes(book):
    book.add("a", "print('ran on', gpu)")
    book.add("b", "print(2)")
    book.gpu = "Their GPU"
    book.ok("record")
    book.gpu, book.executed = "Your GPU", []
    before = book.files()
    assert "[2/2] book/b.ipynb" in book.ok("build").out
    assert book.files() == before

    with book.edit("a") as notebook:
        notebook.cells[0].source += " Edited since."
    assert "Executed 0 pages; 2 came from the cache." in book.ok("build", "--strict").out
    page = book.html("a")
    assert "ran on Your GPU" in page and "Edited since." in page and "Their GPU" not in page

    book.ok("record", "--archive", "run.gz")
    assert book.executed == ["a", "b"]
    book.ok("build", "--force")
    assert book.executed == ["a", "b", "a", "b"]


def test_without_a_gpu_the_recordings_are_shown_and_strict_refuses_a_stale_one(book):
    book.add("a", "print('ran on', gpu)")
    book.gpu = "H100"
    book.ok("record")
    book.gpu = None
    assert book.ok("build", "--strict").err == ""
    assert "ran on H100" in book.html("a")
    assert "url=book/index.html" in (book.root / "_build/html/index.html").read_text()

    with book.edit("a") as notebook:
        notebook.cells[1].source += "; pass"
    assert "book/a.ipynb is stale: its code cells changed" in book.fails("build", "--strict")
    assert "book/a.ipynb is stale" in book.ok("build").err
    assert book.executed == ["a"]


def test_plain_jupyter_book_shows_the_recordings_and_fails_on_a_broken_link(book):
    book.add("a", "print('ran on', gpu)")
    book.gpu = "H100"
    book.ok("record")
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", "."]
    good = subprocess.run([*command, "-W", "-n"], capture_output=True, text=True)
    assert good.returncode == 0, good.stderr
    assert "ran on H100" in book.html("a") and "<b>H100</b>" in book.html("a")
    (book.root / "book/index.md").write_text("# Front\n\n[gone](gone.ipynb)")
    bad = subprocess.run(command, capture_output=True, text=True)
    assert bad.returncode == 1 and "gone.ipynb" in bad.stderr


def test_each_broken_link_is_named_and_the_last_good_site_stays(book):
    book.add("a", "1")
    book.ok("build")
    site = book.files("_build/html")
    (book.root / "README.md").write_text("# Not in the book")
    links = "[1](gone.md) [2](index.md#lost) [3](#absent) [4](../README.md) <a href='no.html'>5</a>"
    with book.edit("a") as notebook:
        notebook.cells[0].source += f"\n\n{links}"
    lines = [line for line in book.fails("build").splitlines() if "broken link" in line]
    for target in ("gone.md", "lost", "absent", "README", "no.html"):
        assert any(target in line and line.startswith("book/a.ipynb") for line in lines), target
    assert any("cell 1" in line for line in lines)
    assert book.files("_build/html") == site


@pytest.mark.parametrize(
    ("trouble", "code", "words"),
    [
        (KeyboardInterrupt(), 130, "Interrupted"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left on device"),
    ],
    ids=["ctrl-c", "full disk"],
)
def test_trouble_while_writing_leaves_the_last_good_site(book, monkeypatch, trouble, code, words):
    (book.root / "_build/html").mkdir(parents=True)
    (book.root / "_build/html/index.html").write_text("the last good site")
    before = book.files("_build")

    def fail(builder):
        raise trouble

    monkeypatch.setattr(StandaloneHTMLBuilder, "finish", fail)
    outcome = book.run("build")
    assert outcome.code == code and words in outcome.err
    assert book.files("_build") == before


def test_ctrl_c_in_the_middle_of_the_swap_puts_the_old_site_back(tmp_path, monkeypatch):
    for name in ("html", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "index.html").write_text(name)
    rename = os.rename

    def interrupted(source, target):
        if source.name == "new":
            raise KeyboardInterrupt
        rename(source, target)

    monkeypatch.setattr(os, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace_folder(tmp_path / "html", tmp_path / "new")
    assert (tmp_path / "html" / "index.html").read_text() == "html"


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("book/b.ipynb", '{"cells": [', "book/b.ipynb is not valid JSON"),
        ("book/b.ipynb", "[]", "book/b.ipynb is not a notebook"),
        (
            "book/b.ipynb",
            json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [{}]}),
            "book/b.ipynb is not a valid notebook",
        ),
        ("book/b.ipynb", None, "_toc.yml lists book/b, but there is no such page"),
        ("book/new.md", "# New", "book/new.md is missing from _toc.yml"),
        ("notebooks/lab.ipynb", "{}", "notebooks/lab.ipynb is missing from _toc.yml"),
        ("book/a.md", "# Left by jupytext", "book/a.md has the name of a notebook"),
        ("_toc.yml", "root: [", "_toc.yml is not valid YAML"),
        ("_config.yml", None, "_config.yml is missing"),
        ("_config.yml", "execute: {timeout: soon}", "must be in seconds"),
    ],
)
def test_a_broken_book_gets_one_clear_error_before_any_page_runs(book, file, content, words):
    book.gpu = "H100"
    book.add("a", "1")
    book.add("b", "2")
    path = book.root / file
    path.parent.mkdir(exist_ok=True)
    if content is None:
        path.unlink()
    else:
        path.write_text(content)
    message = book.fails("build")
    assert words in message and message.count("error:") == 1
    assert book.executed == []


def test_jupyter_book_2_is_named_with_the_cure(book, monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "2.1.0")
    message = book.fails("build")
    assert "Jupyter Book 2.1.0 is installed" in message and '"jupyter-book>=1.0.4,<2"' in message


def test_building_loads_no_gpu_library_and_only_the_machine_package(book):
    script = (
        "import atexit, sys; from gpubook.cli import main\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    run = subprocess.run([sys.executable, "-c", script, "build"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    modules = set(run.stderr.split())
    assert not modules & {"torch", "triton", "cupy", "cudnn"}
    ours = {name.split(".")[1] for name in modules if name.startswith("gpubook.")}
    assert ours == {"cli", "files", "lazy", "machine", "publish", "recorded", "running"}


def test_a_page_whose_weights_cannot_be_had_shows_its_recording_and_says_why(book, monkeypatch):
    book.add("a", "# needs: download=owner/model\nprint('ran on', gpu)")
    book.add("b", "print('ran on', gpu)")
    book.gpu = "H100"
    book.ok("record")
    book.gpu, lack = "L4", ["a download (no network)"]
    monkeypatch.setattr(machine, "missing", lambda *needs: lack * ("download" in " ".join(needs)))
    assert "book/a.ipynb needs a download (no network)" in book.ok("build").err
    assert "ran on H100" in book.html("a") and "needs a download (no network)" in book.html("a")
    assert "ran on L4" in book.html("b")


def test_a_cell_that_this_gpu_skips_shows_its_recording_on_the_site(book):
    book.add("a", "print('the table') if gpu == 'H100' else skip()")
    book.gpu = "H100"
    book.ok("record")
    book.gpu = "T4"
    book.ok("build")
    page = book.html("a")
    assert "Outputs from <b>T4</b>" in page
    assert re.search("Skipped.*A recording, not your result.*on H100.*the table", page, re.S)


def test_installing_a_library_changes_the_cache_key_and_the_banner(book):
    book.add("a", "print(1)")
    book.gpu = "H100"
    book.ok("record")
    book.versions["cute-dsl"] = "4.9.0"
    book.ok("build")
    assert book.executed == ["a", "a"] and "CuTe DSL 4.9.0" in book.html("a")


def test_a_path_may_start_with_a_dot_and_a_killed_builds_folder_is_removed(book):
    book.add("a", "print(1)")
    toc = book.root / "_toc.yml"
    toc.write_text(toc.read_text().replace("book/", "./book/"))
    dead, living = (book.root / f"_build/.site-{pid}-x" for pid in (2**22 + 1, os.getppid()))
    for folder in (dead, living):
        folder.mkdir(parents=True)
    book.ok("build")
    assert "Page a" in book.html("a")
    assert list(book.root.glob("_build/.site-*")) == [living]


@pytest.mark.parametrize("value", ['"off"', "off", "[1]"])
def test_execute_must_hold_settings(book, value):
    (book.root / "_config.yml").write_text(f"execute: {value}\n")
    assert "`execute` must hold settings" in book.fails("build")
