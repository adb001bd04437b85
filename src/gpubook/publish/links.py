"""`gpubook links`: gives the book its public address, in the settings and in every notebook."""

import subprocess
from dataclasses import replace
from urllib.parse import urlsplit

from gpubook.publish._address import KNOWN_HOSTS, Pasted, read_branch, read_hub, read_repository
from gpubook.publish._contents import CONTENTS
from gpubook.publish._home import FILE, Home, read_home, write_home
from gpubook.publish._notebook import read, to_text, write
from gpubook.publish._services import hub_link, launches
from gpubook.publish._setup_cell import place_setup_cell
from gpubook.publish.book import Book, notebooks
from gpubook.publish.messages import BookError, count, say, warn


def set_links(
    book: Book,
    repo: str | None = None,
    *,
    branch: str | None = None,
    binderhub: str | None = None,
    jupyterhub: str | None = None,
) -> None:
    """Change what is given and keep the rest. With nothing given, follow the git remote."""
    stored = read_home(book)
    if repo is not None:
        pasted = read_repository(repo)
    elif stored and (branch, binderhub, jupyterhub) != (None, None, None):
        pasted = Pasted(stored.repository)
    else:
        pasted = _from_remote(book, stored)

    if branch is None and pasted.view:
        branch = _branch_in(book, pasted.view)
    elif branch is None:
        same = stored is not None and stored.repository == pasted.url
        branch = stored.branch if stored and same else _default_branch(book)
    home = replace(stored or Home(pasted.url), repository=pasted.url, branch=read_branch(branch))
    if binderhub is not None:
        home = replace(home, binderhub=binderhub and read_hub(binderhub))
    if jupyterhub is not None:
        home = replace(home, jupyterhub=jupyterhub and read_hub(jupyterhub))

    changed = _apply(book, home)
    say(f"The book's address is {home.repository}, branch {home.branch}.")
    for page in notebooks(book)[:1]:
        services = [launch.service for launch in launches(book, home, page, read(book, page))]
        say(f"Launch links: {', '.join(services) or 'none, as no service can reach that address'}.")
    if home.jupyterhub:
        say(f"The link for a class: {hub_link(home, CONTENTS)}")
    say(f"Wrote {FILE} and changed {count(changed, 'notebook')}. Commit them, and push.")
    if not (book.root / "pyproject.toml").exists():  # a copy from `gpubook init`
        warn(
            "This folder has the pages but not the package. Except on a JupyterHub, the links "
            "work only if that repository holds the whole project."
        )


def clear_links(book: Book) -> None:
    say(f"The book has no address. Changed {count(_apply(book, None), 'notebook')}.")


def _apply(book: Book, home: Home | None) -> int:
    changed = {}
    for page in notebooks(book):  # all are read first, so that a broken one changes nothing
        notebook = read(book, page)
        before = to_text(notebook)
        place_setup_cell(notebook, page, home)
        if to_text(notebook) != before:
            changed[page] = notebook
    write_home(book, home)
    for page, notebook in changed.items():
        write(book, page, notebook)
    return len(changed)


def _from_remote(book: Book, stored: Home | None) -> Pasted:
    remotes = _git(book, "remote").split()
    for remote in ["origin"] if "origin" in remotes else remotes[:1]:
        try:
            pasted = read_repository(_git(book, "remote", "get-url", remote))
        except BookError:
            break
        if urlsplit(pasted.url).hostname in KNOWN_HOSTS:
            return pasted
    if stored:
        return Pasted(stored.repository)
    raise BookError(
        f"The book has no git remote on {', '.join(KNOWN_HOSTS)}. "
        "Give its address: gpubook links --repo URL"
    )


def _branch_in(book: Book, view: str) -> str:
    """Tell a branch from the path after it: `fall/2026/book` has slashes in both."""
    parts = view.split("/")
    cuts = [("/".join(parts[:n]), "/".join(parts[n:])) for n in range(len(parts), 0, -1)]
    names = _git(book, "for-each-ref", "--format=%(refname:lstrip=2)").split()
    known = {*names, *(name.removeprefix("origin/") for name in names), "main", "master"}
    for branch, _ in cuts:
        if branch in known:
            return branch
    for branch, path in reversed(cuts[1:]):
        if (book.root / path).exists():
            return branch
    return view


def _default_branch(book: Book) -> str:
    remote = _git(book, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    return remote.removeprefix("origin/") or _git(book, "symbolic-ref", "--short", "HEAD") or "main"


def _git(book: Book, *arguments: str) -> str:
    """Empty unless the book has its own repository: one that it merely lies in is another's."""
    if not (book.root / ".git").exists():
        return ""
    try:
        done = subprocess.run(["git", *arguments], cwd=book.root, capture_output=True, text=True)
    except FileNotFoundError:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""
