"""A small drawing surface for diagrams: text, boxes, arrows and grids of cells, written as SVG.

Coordinates are pixels from the top left. The output is compact and the same on every machine, so
diagrams can live in the notebooks and a test can tell when one is out of date.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

from gpubook.figures._embed import FONTS, embed
from gpubook.figures.palette import FAINT, INK, MUTED, PAPER, RULE, tint

Point = tuple[float, float]
_MONO = "Menlo, Consolas, 'Liberation Mono', monospace"


@dataclass(frozen=True)
class Grid:
    """Where a grid of cells was drawn, so that labels and arrows can be placed against it."""

    left: float
    top: float
    rows: int
    columns: int
    cell_width: float
    cell_height: float

    @property
    def right(self) -> float:
        return self.left + self.columns * self.cell_width

    @property
    def bottom(self) -> float:
        return self.top + self.rows * self.cell_height

    @property
    def middle(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def centre(self, row: float, column: float) -> Point:
        """Return the centre of a cell. Fractions and places outside the grid are allowed."""
        x = self.left + (column + 0.5) * self.cell_width
        return x, self.top + (row + 0.5) * self.cell_height


class Canvas:
    """One diagram. `alt` says what it teaches, for readers who cannot see it."""

    def __init__(self, height: float, alt: str, width: float = 640) -> None:
        self.width, self.height, self.alt = width, height, alt
        self._parts: list[str] = []

    def text(
        self,
        x: float,
        y: float,
        words: str,
        *,
        colour: str = INK,
        size: float = 16,
        anchor: str = "middle",
        bold: bool = False,
        mono: bool = False,
        rotate: float = 0,
    ) -> None:
        """Write lines of text, centred vertically on `y`. `anchor` is start, middle or end."""
        lines = words.split("\n")
        for number, line in enumerate(lines):
            self._add(
                "text",
                escape(line, quote=False),
                x=x,
                y=y + size * (0.35 + 1.25 * (number - (len(lines) - 1) / 2)),
                fill=colour,
                font_size=size,
                text_anchor=None if anchor == "middle" else anchor,
                font_weight="bold" if bold else None,
                font_family=_MONO if mono else None,
                transform=f"rotate({rotate:g} {x:g} {y:g})" if rotate else None,
            )

    def box(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        label: str = "",
        *,
        fill: str = FAINT,
        stroke: str = RULE,
        thickness: float = 1,
        radius: float = 0,
        dashed: bool = False,
        size: float = 16,
    ) -> None:
        """Draw a rectangle from its top left corner. `fill` and `stroke` may be "none"."""
        shape = {"x": x, "y": y, "width": width, "height": height, "rx": radius or None}
        self._add("rect", "", **shape, fill=fill, **_pen(stroke, thickness, dashed))
        if label:
            self.text(x + width / 2, y + height / 2, label, size=size)

    def dot(self, x: float, y: float, radius: float = 4, *, fill: str = INK) -> None:
        """Draw a filled circle."""
        self._add("circle", "", cx=x, cy=y, r=radius, fill=fill)

    def line(
        self,
        *points: Point,
        colour: str = MUTED,
        thickness: float = 1.5,
        dashed: bool = False,
        fill: str = "none",
    ) -> None:
        """Join points with straight lines. With a `fill`, they make a polygon."""
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self._add("polyline", "", points=path, fill=fill, **_pen(colour, thickness, dashed))

    def arrow(
        self, *points: Point, colour: str = MUTED, thickness: float = 1.5, dashed: bool = False
    ) -> None:
        """Join points with straight lines and end in an arrowhead."""
        (x0, y0), (x1, y1) = points[-2:]
        angle, length = math.atan2(y1 - y0, x1 - x0), 6 + 2 * thickness

        def behind(distance: float, turn: float = 0) -> Point:
            return x1 - distance * math.cos(angle + turn), y1 - distance * math.sin(angle + turn)

        shaft = (*points[:-1], behind(0.8 * length))
        self.line(*shaft, colour=colour, thickness=thickness, dashed=dashed)
        self.line(behind(length, 0.42), (x1, y1), behind(length, -0.42), colour="none", fill=colour)

    def bracket(
        self, start: Point, end: Point, label: str = "", *, colour: str = MUTED, size: float = 15
    ) -> None:
        """Mark a span. The label is above one drawn left to right, and right of one drawn down."""
        (x0, y0), (x1, y1) = start, end
        length = math.dist(start, end)
        dx, dy = 6 * (y1 - y0) / length, 6 * (x0 - x1) / length
        self.line(start, (x0 + dx, y0 + dy), (x1 + dx, y1 + dy), end, colour=colour)
        if label:
            anchor = "middle" if abs(dy) > abs(dx) else "start" if dx > 0 else "end"
            x, y = (x0 + x1) / 2 + 2 * dx, (y0 + y1) / 2 + 3 * dy
            self.text(x, y, label, colour=colour, size=size, anchor=anchor)

    def grid(
        self,
        x: float,
        y: float,
        rows: int,
        columns: int,
        cell: float | Point = 24,
        *,
        fill: str | Callable[[int, int], str] = FAINT,
        label: Callable[[int, int], object] | None = None,
        stroke: str = PAPER,
        size: float = 14,
    ) -> Grid:
        """Draw a matrix of cells. `fill` and `label` may be functions of (row, column)."""
        width, height = cell if isinstance(cell, tuple) else (cell, cell)
        grid = Grid(x, y, rows, columns, width, height)
        cells = [(row, column) for row in range(rows) for column in range(columns)]
        outlines: dict[str, str] = {}  # one path for each colour keeps the file small
        for row, column in cells:
            colour = fill(row, column) if callable(fill) else fill
            outline = (
                f"M{x + column * width:g} {y + row * height:g}h{width:g}v{height:g}h{-width:g}z"
            )
            outlines[colour] = outlines.get(colour, "") + outline
        for colour, outline in outlines.items():
            self._add("path", "", d=outline, fill=colour, stroke=stroke)
        if label:
            for row, column in cells:
                if words := str(label(row, column)):
                    self.text(*grid.centre(row, column), words, size=size)
        return grid

    def outline(
        self,
        grid: Grid,
        row: int = 0,
        column: int = 0,
        rows: int = 1,
        columns: int = 1,
        *,
        colour: str = INK,
        dashed: bool = False,
    ) -> None:
        """Frame a block of `rows` by `columns` cells of a grid."""
        x, y = grid.centre(row - 0.5, column - 0.5)
        width, height = columns * grid.cell_width, rows * grid.cell_height
        self.box(x, y, width, height, fill="none", stroke=colour, thickness=2, dashed=dashed)

    def legend(self, x: float, y: float, entries: Sequence[tuple[str, str]]) -> None:
        """List (fill, meaning) pairs downward from a point."""
        for number, (fill, meaning) in enumerate(entries):
            self.box(x, y + 26 * number - 9, 18, 18, fill=fill)
            self.text(x + 26, y + 26 * number, meaning, size=15, anchor="start")

    def svg(self) -> str:
        """Return the diagram as an SVG document, on white so that it reads in dark themes too."""
        width, height = f"{self.width:g}", f"{self.height:g}"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{FONTS}" text-anchor="middle" '
            'xml:space="preserve"><style>text{white-space:pre}</style>'  # Chromium needs the second
            f'<rect width="100%" height="100%" rx="8" fill="{PAPER}"/>'
            f"{''.join(self._parts)}</svg>"
        )

    def _repr_html_(self) -> str:
        return embed(self.svg(), self.alt, "gpubook-picture")

    def __repr__(self) -> str:
        return f"Picture: {self.alt}"

    def _add(self, tag: str, content: str, **attributes: str | float | None) -> None:
        written = "".join(
            f' {name.replace("_", "-")}="{format(value, "" if isinstance(value, str) else ".5g")}"'
            for name, value in attributes.items()
            if value is not None
        )
        self._parts.append(
            f"<{tag}{written}>{content}</{tag}>" if content else f"<{tag}{written}/>"
        )


def signed(value: object) -> str:
    """A label with a true minus sign in place of each hyphen."""
    return str(value).replace("-", "−")


def highlight(colour: str, strong: bool) -> str:
    """A cell's fill: strong where the picture points, and pale elsewhere."""
    return tint(colour, 0.6 if strong else 0.14)


def _pen(colour: str, thickness: float, dashed: bool) -> dict[str, str | float | None]:
    return {
        "stroke": colour,
        "stroke_width": None if thickness == 1 else thickness,
        "stroke_dasharray": "5 4" if dashed else None,
    }
