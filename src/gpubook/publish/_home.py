"""Where the book is published, as `_links.yml` stores it."""

from dataclasses import asdict, dataclass, fields

import yaml

from gpubook.publish._address import read_branch, read_hub, read_repository
from gpubook.publish._files import replace_file
from gpubook.publish.book import Book, read_yaml
from gpubook.publish.messages import BookError, check_format

FILE = "_links.yml"
FORMAT = 1
MYBINDER = "https://mybinder.org"


@dataclass(frozen=True)
class Home:
    repository: str
    branch: str = "main"
    binderhub: str = MYBINDER
    jupyterhub: str = ""

    @property
    def for_pip(self) -> str:
        return f"{self.repository}@{self.branch}"


def read_home(book: Book) -> Home | None:
    """None until the book has an address. The file may have been edited, so it is checked."""
    if not (book.root / FILE).exists():
        return None
    cure = "Mend it, or write it anew with `gpubook links --clear` and `gpubook links --repo URL`."
    try:
        stored = read_yaml(book.root / FILE, yaml.BaseLoader)  # a branch called 1.10 is no number
        number = str(stored.pop("format", FORMAT))
        check_format(int(number) if number.isdecimal() else None, FORMAT, "it")
        names = [field.name for field in fields(Home)]
        for name, value in stored.items():
            if name not in names or not isinstance(value, str):
                raise BookError(f"{name!r} is not one of {', '.join(names)} with a line of text.")
        given = {name: "" if value in ("null", "~") else value for name, value in stored.items()}
        pasted = read_repository(given.get("repository", ""))
        binderhub, jupyterhub = given.get("binderhub", MYBINDER), given.get("jupyterhub", "")
        return Home(
            pasted.url,
            read_branch(given.get("branch") or pasted.view or "main"),
            binderhub and read_hub(binderhub),
            jupyterhub and read_hub(jupyterhub),
        )
    except BookError as error:
        raise BookError(f"{FILE}: {error}\n{cure}") from error


def write_home(book: Book, home: Home | None) -> None:
    if home is None:
        (book.root / FILE).unlink(missing_ok=True)
        return
    heading = "# Where the book is published. Change it with `gpubook links`.\n"
    settings = yaml.safe_dump({"format": FORMAT, **asdict(home)}, sort_keys=False)
    replace_file(book.root / FILE, (heading + settings).encode())
