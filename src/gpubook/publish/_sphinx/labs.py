"""Replaces `<!-- labs: chapters/01-… -->` in a Markdown page by links to that chapter's labs."""

import posixpath
import re
from itertools import takewhile
from urllib.parse import quote

from gpubook.publish._contents import as_text, title_of
from gpubook.publish.book import Book, parts

_MARKER = re.compile(r"<!-- labs: (\S+) -->")


def list_labs(book: Book, page: str, text: str) -> str:
    """A chapter's labs are the pages after it in `_toc.yml` whose titles start with "Lab"."""
    folder = posixpath.dirname(page)

    def links(marker: re.Match[str]) -> str:
        pages = [each for _, listed in parts(book) for each in listed]
        chapter = posixpath.normpath(posixpath.join(folder, f"{marker[1]}.ipynb"))
        if chapter not in pages:
            return f"[{marker[1]}]({marker[1]})"  # which the build reports as a broken link
        titles = ((each, title_of(book, each)) for each in pages[pages.index(chapter) + 1 :])
        return "Labs: " + " · ".join(
            f"[{as_text(title.partition(': ')[2])}]({quote(posixpath.relpath(lab, folder))})"
            for lab, title in takewhile(lambda pair: pair[1].startswith("Lab "), titles)
        )

    return _MARKER.sub(links, text)
