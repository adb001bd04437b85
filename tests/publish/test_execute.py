"""Pages in real kernels: what is run, what is noticed, and what a failure leaves behind."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from nbformat.v4 import new_output

import gpubook
from gpubook.publish._archive import read_archive

HANG = "import time\ntime.sleep(600)"


def test_only_the_imported_files_enter_the_fingerprint(live_book):
    imports = "import gpubook.kernels._one, gpubook.graphs._two, gpubook.measure._one"
    live_book.add("a", imports, "import gpubook.model._one\ngpubook.graphs._two.VALUE * 21")
    live_book.ok("record")
    notebook = live_book.read("a")
    assert notebook.cells[2].outputs[0].data == {"text/plain": "42"}
    assert set(notebook.metadata.gpubook.sources) == {
        "kernels/_one.py",
        "graphs/_two.py",
        "measure/_one.py",
        "model/_one.py",
    }


def test_the_set_up_cell_runs_but_a_stored_picture_is_not_drawn_again(live_book):
    setup = "class gpubook: picture = str.upper\nprint('set up')"
    pictures = [(f'gpubook.picture("{name}")', {"tags": ["picture"]}) for name in ("old", "new")]
    live_book.add("a", (setup, {"tags": ["setup"]}), *pictures, "print(len(Out))")
    with live_book.edit("a") as notebook:
        notebook.cells[2].outputs = [new_output("stream", text="stored")]
    live_book.ok("record")
    shown = [cell.outputs[0] for cell in live_book.read("a").cells[1:]]
    texts = [output.get("text") or output.data["text/plain"] for output in shown]
    assert texts == ["set up\n", "stored", "'NEW'", "1\n"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "def f():\n    return 1 / 0\nf()",
            ["cell 3 (`def f():`) raised ZeroDivisionError: division by zero", "return 1 / 0"],
        ),
        ("import os\nos._exit(3)", ["cell 3 (`import os`) killed its kernel"]),
        (HANG, ["cell 3 (`import time`) hung", "execute.timeout"]),
    ],
    ids=["raises", "dies", "hangs"],
)
def test_a_failing_cell_fails_the_build_by_name_and_harms_nothing(live_book, code, words):
    if code == HANG:
        (live_book.root / "_config.yml").write_text("execute: {timeout: 3}")
    live_book.gpu = "H100"
    live_book.add("a", "x = 1", code)
    site = live_book.root / "_build" / "html" / "index.html"
    site.parent.mkdir(parents=True)
    site.write_text("the last good site")
    before = live_book.files()
    message = live_book.fails("build")
    assert f"book/a.ipynb, {words[0]}" in message
    assert all(word in message for word in words)
    assert "\x1b" not in message
    assert live_book.files() == before
    assert site.read_text() == "the last good site"


def test_record_goes_on_past_a_failing_page_and_keeps_its_last_recording(live_book):
    live_book.add("a", "import os\nassert not os.path.exists('trouble')\nprint('fine')")
    live_book.ok("record")
    recorded = live_book.path("a").read_bytes()
    (live_book.root / "book" / "trouble").touch()
    live_book.add("b", ("1 / 0", {"tags": ["raises-exception"]}))
    assert "Failed: book/a.ipynb\n" in live_book.fails("record", "--force")
    assert live_book.path("a").read_bytes() == recorded
    assert live_book.read("b").cells[1].outputs[0].ename == "ZeroDivisionError"


def test_the_time_limit_stops_a_running_page_and_starts_no_other(live_book):
    live_book.add("a", HANG)
    live_book.add("b", "print(1)")
    outcome = live_book.run("record", "--time-limit", 0.5)
    assert outcome.code == 1
    assert "cell 2 (`import time`) was stopped at the time limit" in outcome.out
    assert "book/b.ipynb: not started" in outcome.out
    assert "Left at the time limit: book/a.ipynb, book/b.ipynb" in outcome.err


def test_a_run_uses_this_python_stays_in_the_book_and_leaves_no_trace_of_the_machine(
    live_book, tmp_path, monkeypatch
):
    home = tmp_path / "home"
    other_kernel = tmp_path / "jupyter" / "kernels" / "python3"
    for folder in (home, other_kernel, live_book.root / "extra"):
        folder.mkdir(parents=True)
    (other_kernel / "kernel.json").write_text(json.dumps({"argv": ["false"], "language": "python"}))
    (live_book.root / "extra" / "beside.py").touch()
    for name in ("MPLCONFIGDIR", "TRITON_CACHE_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("PYTHONPATH", "extra", prepend=os.pathsep)
    live_book.add(
        "a",
        f"import beside, os, sys, warnings\nprint(sys.executable == {sys.executable!r})",
        "warnings.warn('noise')\nprint(os.getcwd(), os.environ['TRITON_CACHE_DIR'])",
    )
    live_book.ok("record")
    cells = live_book.read("a").cells[1:]
    texts = [[output.text for output in cell.outputs] for cell in cells]
    assert texts == [["True\n"], ["book _build/caches/triton\n"]]
    assert [cell.metadata for cell in cells] == [{}, {}]
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "terminated"])
def test_a_stopped_run_keeps_what_it_finished_and_ends_its_kernel(live_book, stop):
    live_book.add("a", "print('done')")
    announce = "import os, pathlib\npathlib.Path('../draft').write_text(str(os.getpid()))\n"
    live_book.add("b", announce + "os.rename('../draft', '../pid')\n" + HANG)
    before = live_book.files()
    with subprocess.Popen(
        [sys.executable, "-m", "gpubook", "record", "--archive", "run.gz"],
        env={**os.environ, "PYTHONPATH": str(Path(gpubook.__file__).parents[1])},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while not (live_book.root / "pid").exists():
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.05)
        # The archive is whole while the run goes on, so even a kill -9 would leave it.
        finished = list(read_archive(live_book.root / "run.gz"))
        run.send_signal(stop)
        message = run.communicate(timeout=60)[1]
    assert finished == ["book/a.ipynb"]
    assert run.returncode == 130
    assert "Interrupted" in message and "Traceback" not in message
    assert live_book.files() == before
    with pytest.raises(ProcessLookupError):
        os.kill(int((live_book.root / "pid").read_text()), 0)
