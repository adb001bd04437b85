"""The package's imports point one way, and each page's folder leads to its notebook."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from gpubook import pages

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "src/gpubook").rglob("*.py")
}


def imports(module):
    """The dotted name of everything that a module imports from the package, wherever it does so."""
    path = FILES[module]
    folder = path.relative_to(ROOT / "src").parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = folder[: len(folder) + 1 - node.level] if node.level else ()
            home = ".".join([*base, *filter(None, [node.module])])
            names = [f"{home}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name for name in names if name.startswith("gpubook."))


def part(name):
    return name.split(".")[1] if "." in name else ""


def test_no_modules_import_each_other():
    homes = {
        module: {name if name in FILES else name.rpartition(".")[0] for name in imports(module)}
        for module in FILES
    }
    homes["gpubook"] = set()  # its names are imported only on first use
    assert len(list(TopologicalSorter(homes).static_order())) == len(FILES)


def test_no_package_reaches_into_the_private_names_of_another():
    reaching = [
        (module, name)
        for module in FILES.keys() - {"gpubook"}
        for name in imports(module)
        if part(name) != part(module) and "._" in name
    ]
    assert reaching == []


@pytest.mark.parametrize("slug", sorted({*pages.slugs("diagrams"), *pages.slugs("exercises")}))
def test_a_folder_names_the_notebook_that_uses_it(slug):
    text = (ROOT / pages.notebook(slug)).read_text()
    assert re.search(rf'(picture|grade)\(\\"{slug}/', text)
