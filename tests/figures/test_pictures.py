"""Pictures are found by name, and are well-formed SVG whatever their text says."""

from xml.etree import ElementTree

import pytest

import gpubook
from gpubook.figures import Canvas


@pytest.mark.parametrize("name", ["attention", "nowhere/tiles", "attention/tint", "a.b/c"])
def test_an_unknown_picture_says_where_pictures_live(name):
    with pytest.raises(ValueError, match=r"pages/attention/diagrams\.py"):
        gpubook.picture(name)


def test_text_stays_text():
    canvas = Canvas(40, 'a "quoted" <b>')
    canvas.text(10, 10, "i < n && j > 0")
    (text,) = ElementTree.fromstring(canvas.svg()).findall(".//{*}text")
    assert "".join(text.itertext()) == "i < n && j > 0"
    assert 'alt="a &quot;quoted&quot; &lt;b&gt;"' in canvas._repr_html_()
