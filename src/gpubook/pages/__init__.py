"""What serves one page alone, in a folder that is named by the page's slug.

`picture("first_kernel/mask")` calls `mask()` in `first_kernel/diagrams.py`, and
`grade("first_kernel/add", …)` uses `EXERCISES["add"]` in `first_kernel/exercises.py`. A folder's
`__init__.py` names its notebook. The modules beside the folders are shared by a few pages.
"""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Literal

Part = Literal["diagrams", "exercises"]


def slugs(part: Part) -> list[str]:
    """The pages that have diagrams, or those that have exercises."""
    folders = (module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
    return sorted(slug for slug in folders if find_spec(f"{__name__}.{slug}.{part}"))


def load(slug: str, part: Part) -> ModuleType | None:
    """A page's diagrams or exercises, if it has any."""
    folder = f"{__name__}.{slug}"
    found = slug.isidentifier() and (spec := find_spec(folder)) and spec.submodule_search_locations
    return import_module(f"{folder}.{part}") if found and find_spec(f"{folder}.{part}") else None


def notebook(slug: str) -> str:
    """The path of a page's notebook, from the book's root."""
    return import_module(f"{__name__}.{slug}").NOTEBOOK
