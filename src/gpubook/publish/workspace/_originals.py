"""Finds the book's own version of a file in which a reader may have worked."""

import hashlib
import json
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from gpubook.publish._files import put_file
from gpubook.publish._shipped import shipped_files
from gpubook.publish.book import Book
from gpubook.publish.workspace._cells import is_attempt, parse
from gpubook.publish.workspace._edition import released
from gpubook.recorded import book_folder

MANIFEST = ".gpubook-init.json"  # by path, the digest of each file that `gpubook init` wrote
_UPSTREAM = "@{upstream}"


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


@dataclass(frozen=True)
class Originals:
    """The files that have been changed in the book's folder, and what the book has for each."""

    changed: dict[str, bytes]
    in_git: bool
    committed: set[str] = field(default_factory=set)  # those whose answers are in a commit

    def how_to_restore(self, pages: list[str]) -> list[str]:
        def command(source: str, pages: list[str]) -> str:
            return f"git restore --source={source} --staged --worktree -- {shlex.join(pages)}"

        if not self.in_git:
            return [f"rm {shlex.join(pages)} && gpubook init ."]
        groups = {
            "HEAD": [page for page in pages if page not in self.committed],
            f"'{_UPSTREAM}'": [page for page in pages if page in self.committed],
        }
        return [command(source, group) for source, group in groups.items() if group]

    def of(self, book: Book, name: str, content: bytes) -> bytes | None:
        """The book's version of a file that holds work, which may even have been committed."""
        latest = self.changed.get(name)
        if not (self.in_git and has_answers(latest or content)):
            return latest
        published = _git(book, "show", f"{_UPSTREAM}:./{name}")
        if published is None or has_answers(published):
            return None
        self.committed.add(name)
        return published


def has_answers(content: bytes) -> bool:
    try:
        return any(map(is_attempt, parse(content)["cells"]))
    except ValueError:
        return False


def find_originals(book: Book) -> Originals:
    """A copy from `gpubook init` first gets the newer files of the installed package."""
    if _git(book, "ls-files", "--error-unmatch", "_toc.yml"):
        names = _git(book, "diff", "HEAD", "--name-only", "--relative", "--diff-filter=MU", "-z")
        pages = (names or b"").decode(errors="surrogateescape").split("\0")
        pages = [page for page in pages if page.endswith((".ipynb", ".md"))]
        contents = {page: _git(book, "show", f"HEAD:./{page}") for page in pages}
        return Originals({page: text for page, text in contents.items() if text}, in_git=True)
    source, written = book_folder(), read_manifest(book.root)
    if source is None or source == book.root or not written:
        return Originals({}, in_git=False)
    changed = {}
    for name in (file.as_posix() for file in shipped_files(source)):
        path, content = book.root / name, (source / name).read_bytes()
        found = file_digest(path.read_bytes()) if path.is_file() else None
        if found == written.get(name) and found != file_digest(content):
            put_file(path, content)
        elif found not in (None, file_digest(content)):
            changed[name] = content
            continue
        written[name] = file_digest(content)
    write_manifest(book.root, written)
    return Originals(changed, in_git=False)


def read_manifest(folder: Path) -> dict[str, str]:
    """Empty unless the folder came from `gpubook init`. Its first release wrote no manifest."""
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        contents, files = folder / "_toc.yml", released()["files"]
        is_old = contents.is_file() and file_digest(contents.read_bytes()) == files["_toc.yml"]
        return dict(files) if is_old and not (folder / "src").exists() else {}


def write_manifest(folder: Path, files: dict[str, str]) -> None:
    put_file(folder / MANIFEST, json.dumps({"format": 1, "files": files}, indent=1).encode())


def keep_out_of_git(book: Book, folder: Path) -> None:
    """For a repository whose own .gitignore does not name the workspace."""
    if _git(book, "rev-parse", "--git-dir") and not _git(book, "check-ignore", f"{folder.name}/x"):
        put_file(folder / ".gitignore", b"*\n")


def _git(book: Book, *arguments: str) -> bytes | None:
    if not shutil.which("git"):
        return None
    done = subprocess.run(["git", *arguments], cwd=book.root, capture_output=True)
    return None if done.returncode else done.stdout
