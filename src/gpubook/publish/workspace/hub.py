"""A Jupyter server's way into the workspace, for hubs: update it, and go to a page of it.

nbgitpuller's link ends at `gpubook/open/FOLDER?page=PAGE`, once it has pulled the book to FOLDER.
"""

import asyncio
import os
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.utils import url_escape, url_path_join
from tornado import web

from gpubook.publish.book import Book
from gpubook.publish.messages import BookError
from gpubook.publish.workspace import FOLDER


class _Open(JupyterHandler):
    @web.authenticated
    async def get(self, folder: str) -> None:
        from gpubook.publish.workspace.update import update

        page = self.get_argument("page", "contents.ipynb")
        root = Path(os.path.expanduser(self.settings["server_root_dir"]), folder)
        outside = any(".." in Path(x).parts or Path(x).is_absolute() for x in (folder, page))
        if outside or not (root / "_toc.yml").is_file():
            raise web.HTTPError(404, "There is no copy of the book there.")
        try:
            await asyncio.to_thread(update, Book(root.resolve()))
        except (BookError, OSError) as error:
            raise web.HTTPError(500, "%s", error) from error
        path = url_escape(f"{folder}/{FOLDER}/{page}")
        self.redirect(url_path_join(self.base_url, "lab/tree", path))


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    route = url_path_join(server.base_url, "gpubook/open/(.+)")
    server.web_app.add_handlers(".*$", [(route, _Open)])
