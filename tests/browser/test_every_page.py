"""Audits each page of _toc.yml in Chromium, and shows that the audit finds a planted fault."""

import re
from functools import cache
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from gpubook.publish.book import Book, _listed

pytestmark = pytest.mark.slow

PAGES = [page.rpartition(".")[0] for page in _listed(Book(Path(__file__).parents[2]))]
COLOUR_RULES = ["color-contrast", "link-in-text-block"]  # all that a theme can change
STILL = "*, ::before, ::after { transition: none !important; animation: none !important }"


@cache
def anchors(file):
    return set(map(unescape, re.findall(r'\s(?:id|name)="([^"]*)"', file.read_text("utf-8"))))


def is_broken(site, link):
    address = urlsplit(link)
    if address.netloc != urlsplit(site.address).netloc:
        return address.scheme not in ("https", "http", "mailto")  # other sites are not visited
    file = site.folder.parent / unquote(address.path).lstrip("/")
    if not (link.startswith(site.address) and file.is_file()):
        return True
    return bool(address.fragment) and unquote(address.fragment) not in anchors(file)


def audit(seen, page):
    """The faults of one page, by kind, with all its folds open."""
    from axe_playwright_python.sync_playwright import Axe

    tab = seen.open(page)
    tab.evaluate(Path(__file__).with_name("audit.js").read_text())
    tab.evaluate(Axe().axe_script)
    tab.add_style_tag(content=STILL)

    def check(name, argument=None):
        return tab.evaluate(f"async x => (await audit.settle(), audit.{name}(x))", argument)

    check("unfold")
    faults = {
        "link": [link for link in check("links") if is_broken(seen.site, link)],
        "maths": check("maths"),
        "picture": check("pictures"),
    }
    check("thinCode")
    faults["axe"] = check("axe", {"rules": {rule: {"enabled": False} for rule in COLOUR_RULES}})
    desk = tab.viewport_size
    tab.set_viewport_size({"width": 390, "height": 844})
    faults["sideways"] = check("sideways")
    faults["axe, phone"] = check("axe", {"runOnly": ["scrollable-region-focusable", "button-name"]})
    tab.set_viewport_size(desk)
    check("dropRepeats")
    for theme in ("light", "dark"):
        tab.emulate_media(color_scheme=theme)
        tab.wait_for_selector(f"html[data-theme={theme}]")
        faults[f"axe, {theme}"] = check("axe", {"runOnly": COLOUR_RULES})
    faults |= {"console": seen.errors, "outside": seen.outside}
    return {kind: found for kind, found in faults.items() if found}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_has_no_fault(site, visit, page):
    faults = audit(visit(site), page)
    assert not faults, "\n".join(f"{kind}: {one}" for kind in faults for one in faults[kind])


def test_the_audit_finds_each_kind_of_fault(site, visit):
    elsewhere = site.address.replace("127.0.0.1", "localhost")  # our server, by another name
    planted = [
        ("console", "planted error", "<script>console.error('planted error')</script>"),
        ("console", "unheardOf", "<script>unheardOf()</script>"),
        ("console", "lost.js", '<script src="lost.js"></script>'),
        ("outside", "far.js", f'<script src="{elsewhere}far.js"></script>'),
        ("link", "lost.html", '<a href="lost.html">A page</a>'),
        ("link", "#lost", '<a href="glossary.html#lost">A term</a>'),
        ("link", "/book/index.html", '<a href="/book/index.html">From the root</a>'),
        ("maths", "$x_1$", "<p>Take $x_1$.</p>"),
        ("maths", "nosuch", r'<span class="math">\(\nosuch\)</span>'),
        ("maths", "brace", r'<span class="math">\(x^{\frac{1}}\)</span>'),
        ("maths", "unseen", '<span class="math">unseen</span>'),
        ("picture", "mute", '<img id="mute" src="../../_static/ladder.svg" width="9">'),
        ("picture", "a.png", '<img alt="a.png" src="../../_static/ladder.svg" width="9">'),
        ("sideways", "px wide", '<div style="width: 420px">Too wide</div>'),
        ("axe", "label", "<input>"),
        ("axe, light", "color-contrast", '<p style="color: #ccc">Pale words</p>'),
        ("axe, dark", "color-contrast", '<p style="color: #444">Dim words</p>'),
        ("axe, phone", "scrollable", f'<p style="overflow: auto"><nobr>{"far " * 15}</nobr></p>'),
    ]
    page = "book/appendix/math"
    faulty = "".join(f"<div>{html}</div>" for _, _, html in planted) + "</article>"
    body = (site.folder / f"{page}.html").read_text("utf-8").replace("</article>", faulty)
    seen = visit(site)
    seen.tab.route(f"**/{page}.html", lambda to: to.fulfill(body=body, content_type="text/html"))
    faults = audit(seen, page)
    missed = [(kind, sign) for kind, sign, _ in planted if sign not in str(faults.get(kind))]
    assert not missed, faults
