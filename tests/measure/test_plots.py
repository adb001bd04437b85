"""A plot says how to read it, and keeps each label with its own bar or line."""

import base64
import re
from xml.etree import ElementTree

import pytest

from gpubook.measure._limits import Limit
from gpubook.measure._results import Result, Row, Sweep
from gpubook.measure._timing import Timing


def texts(gigabytes, limit=None):
    """The words of a plot of calls that each take a second, and where each is anchored."""
    rows = {name: Row(Timing(1, 1, 1, 1), size * 1e9, 0, "") for name, size in gigabytes.items()}
    result = Result(rows, "GB/s", limit and Limit("copy speed", limit * 1e9), "")
    svg = base64.b64decode(re.search('base64,([^"]+)', result._repr_html_())[1])
    words = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return {word.text: re.search(r"text-anchor: (\w+)|$", word.get("style"))[1] for word in words}


@pytest.mark.parametrize(("second", "ranks"), [(4, True), (1, False)])
def test_longer_is_faster_only_when_the_work_is_equal(second, ranks):
    assert ("GB/s (longer is faster)" in texts({"NumPy": 4, "Triton": second})) == ranks


def test_a_figure_that_would_cross_the_limit_goes_inside_its_bar():
    anchors = texts({"CuPy": 1234, "Triton": 2876, "cuDNN": 3123}, limit=3000)
    assert [anchors[figure] for figure in ("1,234", "2,876", "3,123")] == ["start", "end", "start"]


def timed(**seconds):
    rows = {name: Row(Timing(s, s, s, 1), None, 0, "") for name, s in seconds.items()}
    return Result(rows, None, None, "")


def test_a_chart_of_time_says_which_way_is_faster():
    svg = base64.b64decode(re.search('base64,([^"]+)', timed(a=1)._repr_html_())[1])
    assert b"shorter is faster" in svg
    assert "lower is faster" in Sweep({1: timed(a=1)}, "n", "").plot().axes[0].get_ylabel()


def test_crowded_labels_surround_their_lines_and_are_tied_to_them():
    def labels(**last):
        figure = Sweep({1: timed(**last), 2: timed(**last)}, "n", "").plot()
        return {label.get_text(): label for label in figure.axes[0].texts}

    a, b, c, _ = labels(a=4.9, b=5, c=5.1, far=10).values()
    assert a.xyann[1] < a.xy[1] and c.xyann[1] > c.xy[1]
    assert b.xyann[1] == pytest.approx(b.xy[1]) and a.arrow_patch and c.arrow_patch
    assert all(
        label.xyann[1] == pytest.approx(label.xy[1]) and not label.arrow_patch
        for label in labels(a=2, b=8).values()
    )


@pytest.mark.parametrize(
    ("sizes", "labels"),
    [
        ([1, 4, 16], ["1", "4", "16"]),
        ([16, 4, 1], ["16", "4", "1"]),
        ([16, 1024, 100_000, 131_072], ["16", "1,024", "", "131,072"]),
    ],
)
def test_a_tick_gives_up_its_label_only_to_a_close_neighbour(sizes, labels):
    figure = Sweep({size: timed(a=1) for size in sizes}, "n", "").plot()
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == labels
