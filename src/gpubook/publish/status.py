"""`gpubook status`: says whether each page's recording is fresh, and where it was made."""

import json

from gpubook.publish._notebook import read
from gpubook.publish._review import concerns
from gpubook.publish._stamp import standing
from gpubook.publish.book import Book, notebooks
from gpubook.publish.messages import count, say, warn


def status(book: Book, *, as_json: bool = False) -> None:
    pages = {page: read(book, page) for page in notebooks(book)}
    standings = {page: standing(notebook, page) for page, notebook in pages.items()}
    if as_json:
        rows = [
            {"path": page, "state": now.state, "device": now.origin.device if now.origin else None}
            for page, now in standings.items()
        ]
        say(json.dumps(rows, indent=2))
    else:
        width = max(map(len, pages), default=0)
        for page, now in standings.items():
            made = f"{now.origin.device}, {now.origin.date}" if now.origin else ""
            say(f"{now.state:<10}  {page:<{width}}  {'; '.join(filter(None, [made, now.reason]))}")
        fresh = sum(now.state == "fresh" for now in standings.values())
        say(f"{fresh} of {count(len(pages), 'page')} fresh.")
    for page, notebook in pages.items():
        for concern in concerns(notebook, page):
            warn(concern)
