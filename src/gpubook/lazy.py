"""Lets a package import each of its names on first use.

A page goes stale when a file that it imported changes, so using one name must not import the rest.
"""

import sys
from collections.abc import Callable, Collection, Mapping
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, homes: Mapping[str, str], subpackages: Collection[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return `__getattr__` and `__dir__` for `subpackages` and the names in `__all__`.

    `Engine` is looked for in `_engine.py`, and so on, unless `homes` gives another module.
    """
    namespace = vars(sys.modules[package])

    def load(name: str) -> Any:
        if name in subpackages:
            return import_module(f"{package}.{name}")
        if name not in namespace["__all__"]:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = import_module(f"{package}.{homes.get(name, f'_{name.lower()}')}")
        namespace[name] = getattr(home, name)
        return namespace[name]

    return load, lambda: [*namespace["__all__"], *subpackages]
