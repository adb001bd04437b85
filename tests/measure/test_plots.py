"""A benchmark's bars say how to read them, and keep each figure beside its own bar."""

import base64
import re
from xml.etree import ElementTree

import pytest

from gpubook.measure._limits import Limit
from gpubook.measure._results import Result, Row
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
