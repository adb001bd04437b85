"""The pages are numbered in the order in which they are read, and links say where they lead."""

import json
import posixpath
import re
from itertools import pairwise
from pathlib import Path

import pytest

from gpubook.publish._contents import title_of
from gpubook.publish.book import Book, parts

BOOK = Book(Path(__file__).parents[2])
PAGES = [page for _, pages in parts(BOOK) for page in pages]
TITLES = {page: title_of(BOOK, page) for page in PAGES}
COURSE = [page for caption, pages in parts(BOOK) if caption == "Chapters" for page in pages]


def prose(page):
    text = (BOOK.root / page).read_text()
    cells = json.loads(text)["cells"] if page.endswith(".ipynb") else []
    return "\n\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown") or text


def links(page, text):
    for words, path in re.findall(r"\[([^][]+)\]\(([^):#]+)[)#]", text):
        yield words, posixpath.normpath(posixpath.join(posixpath.dirname(page), path))


@pytest.mark.parametrize("page", [*PAGES, "README.md", "CONTRIBUTING.md"])
def test_a_link_that_gives_a_number_leads_to_that_chapter_or_lab(page):
    for words, target in links(page, prose(page)):
        if lab := re.search(r"(?i)\blabs? (\d+\.\d+)(: .*)?|^(\d+\.\d+)$", words):
            assert TITLES[target].startswith(f"Lab {lab[1] or lab[3]}{lab[2] or ':'}"), words
        elif chapter := re.search(r"(?i)\bchapter (\d+)", words):
            assert TITLES[target].startswith(f"{chapter[1]}. "), words


def test_each_lab_is_numbered_by_the_chapter_that_it_follows():
    chapter = lab = 0
    for page in PAGES:
        if re.match(r"\d+\. ", TITLES[page]):
            chapter, lab = chapter + 1, 0
            assert TITLES[page].startswith(f"{chapter}. ")
        elif page.startswith("notebooks/"):
            lab += 1
            assert TITLES[page].startswith(f"Lab {chapter}.{lab}: ")
    assert chapter and lab


def test_a_newcomer_meets_the_primer_first():
    assert PAGES[:3] == ["book/index.md", "book/start/primer.ipynb", COURSE[0]]
    assert re.search(r'gpubook-start" href="(.*?)"', prose(PAGES[0]))[1] == "start/primer.ipynb"


@pytest.mark.parametrize(("page", "following"), list(pairwise(COURSE)))
def test_a_page_of_the_course_ends_with_a_link_to_a_later_one(page, following):
    """A lab may pass over one that was added since, so that adding a lab changes no other page."""
    ending = {target for _, target in links(page, prose(page).strip().rpartition("\n\n")[2])}
    assert ending & set(PAGES[PAGES.index(following) :][:2])
