"""Show rows of figures as a table, in a notebook or a terminal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape

from tabulate import tabulate

from gpubook.measure.formats import as_text


@dataclass(frozen=True)
class Table:
    """Cells that are already text, with an optional line below them."""

    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def _repr_html_(self) -> str:
        head = "".join(f"<th>{escape(cell)}</th>" for cell in self.header)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>"
            for row in self.rows
        )
        note = f"<p><small>{escape(self.note)}</small></p>" if self.note else ""
        parts = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
        return f'<table class="gpubook-table">{parts}</table>{note}'

    def __repr__(self) -> str:
        return f"{tabulate(self.rows, self.header, disable_numparse=True)}\n{self.note}".rstrip()


def table(rows: Iterable[Mapping[str, object]], *, note: str = "") -> Table:
    """Make a table from one dictionary a row. The keys head the columns."""
    rows = list(rows)
    header = list(dict.fromkeys(key for row in rows for key in row))
    return Table(header, [[as_text(row.get(key)) for key in header] for row in rows], note)
