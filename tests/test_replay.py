"""A cell that cannot run here shows its own recording, and never another's."""

import json
from pathlib import Path

import pytest

from gpubook import recorded
from gpubook.running import replay

LAB = Path(__file__).parents[1] / "notebooks/part3/05_flash_attention.ipynb"


def page(*cells, gpu=True):
    cells = [
        {
            "cell_type": "code",
            "id": f"id-{text}",
            "metadata": {},
            "source": source,
            "outputs": [{"output_type": "stream", "name": "stdout", "text": text}],
        }
        for source, text in cells
    ]
    stamp = {"gpu": gpu, "device": "<H100>", "date": "2026-01-01"}
    stamp["outputs"] = recorded.output_hash({"cells": cells})
    return {"cells": cells, "metadata": {"gpubook": stamp}}


@pytest.fixture
def pages(monkeypatch):
    notebooks = [page(("a", "A"), ("race", "<1 ms")), page(("b", "B"), ("race", "2 ms"))]
    listed = [(each, [cell["source"] for cell in each["cells"]]) for each in notebooks]
    monkeypatch.setattr(replay, "_pages", lambda: listed)
    return notebooks


def shown(*seen, cell_id=None):
    found = replay.find(seen[-1], cell_id, seen)
    return found and found["data"]["text/plain"].splitlines()[-1]


def test_cells_with_one_text_are_told_apart_by_their_id_or_by_what_ran_before(pages):
    assert (shown("a", "race"), shown("b", "race")) == ("<1 ms", "2 ms")
    assert shown("a", "race", cell_id="id-2 ms") == "2 ms"
    assert shown("race") is shown("a", "race, edited") is None


def test_only_what_a_gpus_stamp_vouches_for_is_shown_and_it_stays_text(pages):
    html = replay.find("race", None, ["a", "race"])["data"]["text/html"]
    assert "&lt;H100&gt;" in html and "&lt;1 ms" in html
    pages[0]["cells"][0]["outputs"][0]["text"] = "a reader's"
    pages[1]["metadata"]["gpubook"]["gpu"] = False
    assert shown("a", "race") is shown("b", "race") is None


def test_every_gpu_result_of_a_real_lab_is_found_without_ids():
    cells = [cell for cell in json.loads(LAB.read_bytes())["cells"] if recorded.is_result(cell)]
    sources = [recorded.plain(cell["source"]) for cell in cells]
    races = [n for n, text in enumerate(sources) if "cudnn" in text and cells[n]["outputs"]]
    found = [replay.find(sources[n], None, sources[: n + 1])["data"]["text/html"] for n in races]
    assert any("<table" in html and "<img" in html for html in found)
    assert not any("Holds here" in html for html in found)
