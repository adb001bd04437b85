"""Takes exercises out of the labs' notebooks, so that tests can try them without running a page."""

import ast
import itertools
import json
import linecache
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpubook.machine.needs import declared_needs

_serial = itertools.count()


@dataclass(frozen=True)
class Cell:
    """A notebook cell. `earlier` holds the source of the code cells above it."""

    kind: str
    source: str
    tags: tuple[str, ...]
    earlier: tuple[str, ...]

    @property
    def needs(self) -> list[str]:
        return declared_needs(self.source)

    @property
    def call(self) -> ast.Call | None:
        """The call of `grade` that ends the cell."""
        last = _statements(self.source)[-1:] if self.kind == "code" else []
        call = last[0].value if last and isinstance(last[0], ast.Expr) else None
        is_grade = isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] == "grade"
        return call if isinstance(call, ast.Call) and is_grade else None

    @property
    def exercise(self) -> str | None:
        return ast.literal_eval(self.call.args[0]) if self.call else None

    @property
    def defines(self) -> set[str]:
        """The names that the cell assigns or defines, apart from imports."""
        statements = _statements(self.source)
        own = [s for s in statements if not isinstance(s, ast.Import | ast.ImportFrom)]
        return {name for statement in own for name in _binds(statement)}

    def answer(self) -> Any:
        """Run the cell, with only those earlier statements that it uses, and return its answer."""
        assert self.call, "the cell does not end in a call of grade"
        argument = self.call.args[1]
        steps = [(s, self.source) for s in _statements(self.source)[:-1]]
        wanted = _uses(argument).union(*(_uses(statement) for statement, _ in steps))
        wanted -= self.defines - {n for s, _ in steps for n in _binds(s) & _uses(s)}
        for source in reversed(self.earlier):
            for statement in reversed(_statements(source)):
                if _binds(statement) & wanted or "set_allocator(" in ast.unparse(statement)[:40]:
                    wanted = (wanted - _binds(statement)) | _uses(statement)
                    steps.insert(0, (statement, source))
        page: dict[str, Any] = {"__name__": "__main__"}
        for statement, source in steps:
            # Triton reads a kernel's source back, so it has to be findable, as in IPython.
            file = f"<cell {next(_serial)}>"
            linecache.cache[file] = (len(source), None, (source + "\n").splitlines(True), file)
            exec(compile(ast.Module([statement], []), file, "exec"), page)
        return eval(compile(ast.Expression(argument), "<answer>", "eval"), page)


def read_cells(notebook: Path) -> list[Cell]:
    cells: list[Cell] = []
    for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]:
        earlier = tuple(above.source for above in cells if above.kind == "code")
        tags = tuple(cell["metadata"].get("tags", ()))
        cells.append(Cell(cell["cell_type"], "".join(cell["source"]), tags, earlier))
    return cells


def _statements(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except SyntaxError:
        if re.search(r"^\s*[%!]", source, re.MULTILINE):  # IPython's own syntax
            return []
        raise


def _binds(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension | ast.Lambda):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in _binds(child)}


def _uses(node: ast.AST) -> set[str]:
    """The names that a statement takes from the page."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    used = {name for child in ast.iter_child_nodes(node) for name in _uses(child)}
    if isinstance(node, ast.AugAssign):
        return used | _binds(node.target)
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        used -= {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
    if isinstance(node, ast.FunctionDef):
        used -= {name for statement in node.body for name in _binds(statement)}
    for loop in getattr(node, "generators", ()):
        used -= _binds(loop.target)
    return used
