"""Reads the address of a repository or a hub, in any form in which people paste one."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from gpubook.publish.messages import BookError

KNOWN_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")

_ALIASES = {
    "ssh.github.com": "github.com",
    "github.dev": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}
_GITHUB = r"^(gh:|github:|(https://)?colab\.research\.google\.com/github/)"
# git@host:path and host:path, but neither host:8443/path nor user:password@host/path.
_SSH = r"([^/:@]+@[^/:]+|[\w-]+\.[\w.-]+(?=:(?!\d+/|[^/]*@))):(?!//)/?(.*)"
_HOST = re.compile(r"[a-z0-9]([a-z0-9_.-]*[a-z0-9])?|[0-9a-f:]+")
_NAME = re.compile(r"(?!\.+$)[\w.~+-]+", re.ASCII)
_BRANCH = re.compile(r"(?!.*\.\.)\w[\w.+-]*(/\w[\w.+-]*)*(?<!\.)")
# What stands between a repository's address and a branch, on the hosts' own pages.
_VIEW = re.compile(r"(?:-/)?(?:src/(?:branch|tag|commit)|tree|blob|commits?|src|releases/tag)/(.+)")


@dataclass(frozen=True)
class Pasted:
    url: str  # what anyone can clone: no password, and no ssh
    view: str = ""  # a branch, perhaps followed by a path inside it


def read_repository(text: str) -> Pasted:
    address = re.sub(r"^(git clone|gh repo clone|pip install)\s+", "", _unwrap(text))
    address = re.sub(r"^(gpubook(\[[\w, ]*\])?\s*@\s*)?git\+", "", _unwrap(address))
    if address.lower().startswith("file:"):
        path, _, branch = urlsplit(address).path.partition("@")
        return Pasted(Path(unquote(path)).absolute().as_uri(), branch)
    if address.startswith(("/", "./", "../", "~")) or (address and Path(address).is_dir()):
        return Pasted(_local(address))

    address = re.sub(_GITHUB, "github.com/", address)
    if re.fullmatch(r"[\w-]+/[\w.-]+/?", address) and not address.startswith("localhost/"):
        address = f"github.com/{address}"
    if ssh := re.fullmatch(_SSH, address):
        address = f"ssh://{ssh[1]}/{ssh[2]}"
    link = _split(address, "a repository", "https://github.com/OWNER/NAME")
    host = (link.hostname or "").removeprefix("www.")
    host = _ALIASES.get(host, host)
    if host.endswith(".github.io"):
        raise BookError(f"{host} serves a site. Give its repository's address, on github.com.")

    path, _, pinned = unquote(link.path).partition("@")  # pip's way to name a branch
    parts = [part for part in path.split("/") if part]
    length = _length_of_name(host, parts)
    name, view = parts[:length], _VIEW.fullmatch("/".join(parts[length:]))
    if len(name) < (2 if host in KNOWN_HOSTS else 1) or not all(map(_NAME.fullmatch, name)):
        raise BookError(
            f"{'/'.join([host, *name])!r} names no repository. "
            f"Give an address like https://{host}/OWNER/NAME."
        )
    if host in KNOWN_HOSTS:
        url = f"https://{host}/{'/'.join(name).removesuffix('.git')}"
    else:  # an unknown server may need its port and its `.git`
        url = f"{_origin(link)}/{'/'.join(name)}"
    return Pasted(url, pinned or (view[1] if view else ""))


def read_hub(text: str) -> str:
    """The root of a JupyterHub or a BinderHub, from the address of any of its pages."""
    link = _split(_unwrap(text), "a hub", "https://hub.example.edu")
    if link.scheme not in ("http", "https"):
        raise BookError(f"A hub's address starts with https://, not {link.scheme}://.")
    root = re.split(r"/(?:hub|user|user-redirect|v2)(?:/|$)", link.path)[0]
    return _origin(link) + quote(unquote(root).rstrip("/"))


def read_branch(text: str) -> str:
    branch = _unwrap(text).removeprefix("refs/heads/")
    if not _BRANCH.fullmatch(branch):
        raise BookError(
            f"{branch!r} cannot be the book's branch. Every launch service has to accept its "
            "name, so use only letters, digits and . _ + - /"
        )
    return branch


def _unwrap(text: str) -> str:
    """Drop what comes along from a chat, a document or a shell: quotes, brackets, blanks."""
    visible = "".join(letter for letter in text if unicodedata.category(letter) != "Cf").strip()
    if markdown := re.fullmatch(r"\[[^\]]*\]\((\S+)\)", visible):
        return markdown[1]
    if visible in (".", ".."):
        return visible
    return visible.lstrip("\"'`<(“‘").rstrip("\"'`>)”’.,;").strip()


def _split(address: str, what: str, example: str) -> SplitResult:
    try:
        link = urlsplit(address if "://" in address else f"https://{address}")
        host, _ = link.hostname or "", link.port  # reading the port checks it
        if (
            link.scheme in ("https", "http", "ssh", "git")
            and _HOST.fullmatch(host)
            and ("://" in address or "." in host or host == "localhost")
            and not re.search(r"\s", address)
        ):
            return link
    except ValueError:
        pass
    shown = re.sub(r"//[^/]*@", "//", address)  # never repeat a password
    raise BookError(f"{shown!r} is not the address of {what}. Give one like {example}.")


def _origin(link: SplitResult) -> str:
    if link.scheme in ("ssh", "git"):
        return f"https://{link.hostname}"
    return f"{link.scheme}://{link.netloc.rpartition('@')[2].lower()}"


def _length_of_name(host: str, parts: list[str]) -> int:
    """How many parts of the path name the repository. GitLab nests its groups."""
    if host == "gitlab.com":
        return [*parts, "-"].index("-")
    if host in KNOWN_HOSTS:
        return 2
    ends = (n for n in range(2, len(parts)) if parts[n] == "-" or _VIEW.match("/".join(parts[n:])))
    return next(ends, len(parts))


def _local(address: str) -> str:
    folder = Path(address).expanduser().resolve()
    if not ((folder / ".git").exists() or (folder / "HEAD").is_file()):
        raise BookError(f"{address} is not a git repository. Give its top folder, or a URL.")
    return (folder.parent if folder.name == ".git" else folder).as_uri()
