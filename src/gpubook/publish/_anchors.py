"""Anchors the headings that links lead to, since JupyterLab names headings in a way of its own.

The site calls "## Shared memory" `#shared-memory`, and JupyterLab `#Shared-memory`. With
`<a id="shared-memory"></a>` before the heading, one link works in both.
"""

import posixpath
import re
from collections import defaultdict
from itertools import pairwise

from markdown_it import MarkdownIt

from gpubook.publish._files import replace_file
from gpubook.publish._notebook import read, write
from gpubook.publish.book import Book, parts

_LINK = re.compile(r"""(?:\]\(|href=["'])([^\s:#"')]*)#([\w-]+)""")


def anchor_headings(book: Book, *, check: bool = False) -> list[str]:
    """Return the pages that lacked an anchor, or had one in the wrong place."""
    pages = dict.fromkeys(page for _, listed in parts(book) for page in listed)
    notebooks = {page: read(book, page) for page in pages if page.endswith(".ipynb")}
    prose = {
        page: [cell.source for cell in notebooks[page].cells if cell.cell_type == "markdown"]
        if page in notebooks
        else [(book.root / page).read_text("utf-8")]
        for page in pages
    }
    linked = defaultdict(set)
    for page, texts in prose.items():
        for path, name in _LINK.findall("\n".join(texts)):
            target = posixpath.join(posixpath.dirname(page), path) if path else page
            linked[posixpath.normpath(target)].add(name)

    changed = []
    for page, texts in prose.items():
        anchored = _anchored(texts, linked[page])
        if anchored == texts:
            continue
        changed.append(page)
        if check:
            continue
        if page in notebooks:
            cells = (cell for cell in notebooks[page].cells if cell.cell_type == "markdown")
            for cell, text in zip(cells, anchored, strict=True):
                cell.source = text
            write(book, page, notebooks[page])
        else:
            replace_file(book.root / page, anchored[0].encode())
    return changed


def _anchored(texts: list[str], linked: set[str]) -> list[str]:
    waiting = linked & {name for text in texts for name in _headings(text).values()}
    # Taken out first, since sorting a glossary can leave an anchor behind.
    for name in waiting:
        texts = [re.sub(rf'(?m)^<a id="{name}"></a>\n+', "", text) for text in texts]
    waiting -= set(re.findall(r'<a id="([^"]+)"', "\n".join(texts)))
    done = []
    for text in texts:
        lines = text.split("\n")
        for line, name in _headings(text).items():
            if name in waiting:
                waiting.remove(name)
                gap = "\n" if line and lines[line - 1].strip() else ""
                lines[line] = f'{gap}<a id="{name}"></a>\n\n{lines[line]}'
        done.append("\n".join(lines))
    return done


def _headings(text: str) -> dict[int, str]:
    """The site's name for each heading below the title, by its line."""
    found = {}
    tokens = MarkdownIt().parse(text)
    for opening, inline in pairwise(tokens):
        if opening.tag in ("h2", "h3", "h4") and opening.map and not opening.level:
            words = (t.content for t in inline.children or [] if t.type in ("text", "code_inline"))
            found[opening.map[0]] = re.sub(r"[^\w-]", "", "".join(words).lower().replace(" ", "-"))
    return found
