"""Renders the HTML with Jupyter Book, and puts it in place only if that gave no warning."""

import io
from contextlib import redirect_stderr
from importlib import metadata
from pathlib import Path

from nbformat import NotebookNode

from gpubook.publish._files import replace_folder, scratch_folder
from gpubook.publish._notebook import to_text
from gpubook.publish._scrub import strip_escapes
from gpubook.publish.book import Book, plain_contents
from gpubook.publish.messages import BookError


def check_jupyter_book() -> None:
    cure = 'Run: pip install "jupyter-book>=1.0.4,<2"'
    try:
        version = metadata.version("jupyter-book")
    except metadata.PackageNotFoundError:
        raise BookError(f"Jupyter Book is not installed. {cure}") from None
    if not version.startswith("1."):
        raise BookError(
            f"Jupyter Book {version} is installed, but this book needs version 1: "
            f"version 2 reads neither _config.yml nor _toc.yml. {cure}"
        )


def render(book: Book, executed: dict[str, NotebookNode]) -> Path:
    """Build the site, showing the `executed` notebooks in place of those on disk."""
    from jupyter_book.sphinx import build_sphinx

    site = book.build_folder / "html"
    with scratch_folder(book.build_folder, "site") as scratch:
        contents = Path(scratch, "_toc.yml")
        contents.write_text(plain_contents(book), "utf-8")
        for page, notebook in executed.items():
            copy = Path(scratch, "executed", page)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(to_text(notebook), "utf-8")
        # A new folder means a full build, so a link that broke in an unchanged page is found too.
        with redirect_stderr(io.StringIO()) as log:
            outcome = build_sphinx(
                book.root,
                Path(scratch, "html"),
                noconfig=True,
                path_config=book.root / "_config.yml",
                confoverrides={
                    "external_toc_path": contents.as_posix(),
                    "latex_individualpages": False,
                    "nitpicky": True,
                    "gpubook_executed": str(Path(scratch, "executed")),
                },
                quiet=True,
                warningiserror=True,
                keep_going=True,
            )
        if isinstance(outcome, KeyboardInterrupt | OSError):
            raise outcome
        if outcome:
            raise BookError(f"The site is unchanged, because:\n{_explain(log.getvalue(), book)}")
        replace_folder(site, Path(scratch, "html"))
    return site


def _explain(log: str, book: Book) -> str:
    from gpubook.publish._sphinx.links import reword_warnings

    return reword_warnings(strip_escapes(log).replace(f"{book.root}/", "")).strip()
