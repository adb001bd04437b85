"""Finds the book and its pages. A page is named by its path from the book's root."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpubook.publish.messages import BookError

PAGE_FOLDERS = ("book", "notebooks")
PAGE_SUFFIXES = (".ipynb", ".md")
DEFAULT_CELL_TIMEOUT = 300
_PATHS = ("root", "file", "glob")  # the keys of _toc.yml that name pages


@dataclass(frozen=True)
class Book:
    root: Path

    @property
    def build_folder(self) -> Path:
        return self.root / "_build"


def find_book() -> Book:
    """The book whose `_toc.yml` is in the working directory or the nearest one above it."""
    start = Path.cwd().resolve()
    for folder in (start, *start.parents):
        if (folder / "_toc.yml").is_file():
            return Book(folder)
    raise BookError(
        f"There is no _toc.yml in {start} or above it. "
        "Run this inside the book, or write one out with `gpubook init DIR`."
    )


def notebooks(book: Book, paths: Sequence[Path] = ()) -> list[str]:
    """The notebooks at or under `paths`; without any, all of them, in reading order."""
    pages = dict.fromkeys([*_listed(book), *_present(book)])
    every = [page for page in pages if page.endswith(".ipynb")]
    if not paths:
        return every
    chosen: list[str] = []
    for given in paths:
        path = given.resolve()
        if not path.exists():
            raise BookError(f"{given} does not exist. `gpubook status` lists the notebooks.")
        if not path.is_relative_to(book.root):
            raise BookError(f"{given} is outside the book at {book.root}.")
        if path.is_file() and path.suffix == ".ipynb":
            chosen.append(path.relative_to(book.root).as_posix())
        elif inside := [page for page in every if (book.root / page).is_relative_to(path)]:
            chosen += inside
        else:
            raise BookError(f"{given} is neither a notebook nor a folder of the book's notebooks.")
    return list(dict.fromkeys(chosen))


def parts(book: Book) -> list[tuple[str, list[str]]]:
    """The pages of `_toc.yml` under their captions. The front page comes first, with none."""
    contents = read_yaml(book.root / "_toc.yml")
    captioned = [part for part in contents.pop("parts", None) or [] if isinstance(part, dict)]
    return [(str(part.get("caption") or ""), _pages(book, part)) for part in [contents, *captioned]]


def check_contents(book: Book) -> None:
    """Fail unless `_toc.yml` and the pages on disk agree."""
    problems = [
        f"_toc.yml lists {entry}, but there is no such page. Correct the entry or remove it."
        for kind, entry in _entries(read_yaml(book.root / "_toc.yml"))
        if kind != "glob" and not _matches(book, kind, entry)
    ]
    listed = _listed(book)
    for page in _present(book):
        if page.endswith(".md") and (book.root / page).with_suffix(".ipynb").exists():
            problems.append(f"{page} has the name of a notebook. Move it out of the book.")
        elif page not in listed:
            entry = page.rpartition(".")[0]
            problems.append(
                f"{page} is missing from _toc.yml. Add `- file: {entry}` there, "
                "or move it out of the book if it is only a copy."
            )
    if problems:
        raise BookError("\n".join(problems))


def plain_contents(book: Book) -> str:
    """`_toc.yml` with each path in the one form that Sphinx knows: no `./` or `//`."""

    def plain(node: Any) -> Any:
        if isinstance(node, dict):
            return {
                k: posixpath.normpath(str(v)) if k in _PATHS else plain(v) for k, v in node.items()
            }
        return list(map(plain, node)) if isinstance(node, list) else node

    return yaml.safe_dump(plain(read_yaml(book.root / "_toc.yml")), sort_keys=False)


def cell_timeout(book: Book) -> float:
    """The seconds after which a cell counts as hung: `execute.timeout` in `_config.yml`."""
    settings = read_yaml(book.root / "_config.yml").get("execute", {})
    settings = {} if settings is None else settings
    if not isinstance(settings, dict):
        raise BookError(
            f"_config.yml: `execute` must hold settings, not {settings!r}. "
            'To switch Sphinx\'s execution off, write `execute_notebooks: "off"` under it.'
        )
    seconds = settings.get("timeout", DEFAULT_CELL_TIMEOUT)
    if not isinstance(seconds, int | float):
        raise BookError(f"_config.yml: execute.timeout must be in seconds, not {seconds!r}.")
    return seconds if seconds > 0 else float("inf")


def read_yaml(path: Path, loader: Any = yaml.SafeLoader) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), loader)
    except FileNotFoundError:
        raise BookError(f"{path} is missing. Restore it from version control.") from None
    except yaml.YAMLError as error:
        raise BookError(f"{path.name} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise BookError(f"{path.name} must hold `key: value` settings.")
    return content


def _entries(node: Any) -> Iterator[tuple[str, str]]:
    if isinstance(node, list):
        for item in node:
            yield from _entries(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key in _PATHS:
                yield key, posixpath.normpath(str(value))
            else:
                yield from _entries(value)


def _matches(book: Book, kind: str, entry: str) -> list[str]:
    names = [entry] if entry.endswith(PAGE_SUFFIXES) else [entry + end for end in PAGE_SUFFIXES]
    if kind != "glob":
        return [name for name in names if (book.root / name).is_file()]
    found = (path for name in names for path in book.root.glob(name))
    return sorted(path.relative_to(book.root).as_posix() for path in found)


def _listed(book: Book) -> list[str]:
    return _pages(book, read_yaml(book.root / "_toc.yml"))


def _pages(book: Book, node: Any) -> list[str]:
    return [page for kind, entry in _entries(node) for page in _matches(book, kind, entry)]


def _present(book: Book) -> list[str]:
    files = (path for folder in PAGE_FOLDERS for path in (book.root / folder).rglob("*"))
    return sorted(
        path.as_posix()
        for path in (file.relative_to(book.root) for file in files)
        if path.suffix in PAGE_SUFFIXES and not any(part[0] in "._" for part in path.parts)
    )
