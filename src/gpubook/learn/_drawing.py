"""Draws a trace: a grid for each array that was read or written, with a cell for each element."""

import math
from dataclasses import dataclass

import numpy as np

from gpubook.figures import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, INK, MUTED, ORANGE, PURPLE, RED, SKY, tint
from gpubook.learn._memory import Region, Verb

_WIDTH, _MARGIN, _GAP, _TITLE = 640, 20, 26, 46
_MOST_ROWS, _MOST_COLUMNS, _MOST_PANELS = 48, 64, 8
_HUES = (BLUE, ORANGE, GREEN, PURPLE, SKY, "#f0e442")  # red and grey have meanings of their own
_SIDES: dict[str, tuple[Verb, ...]] = {"read": ("load",), "written": ("store", "atomic")}

# A cell holds a program's number, a count, or one of these.
_UNTOUCHED, _SEVERAL, _STRAY, _NOTHING = -1, -2, -3, -4
_FIXED = {
    _SEVERAL: (tint(INK, 0.7), "several programs"),
    _UNTOUCHED: (tint(MUTED, 0.14), "not touched"),
    _STRAY: (RED, "out of bounds"),
}


@dataclass(frozen=True)
class _Panel:
    title: str
    note: str
    cells: np.ndarray
    region: Region

    def width(self, cell: int) -> float:
        return max(self.cells.shape[1] * cell, 8.6 * len(self.title), 7 * len(self.note))


def draw(regions: list[Region], by: str) -> str:
    """The picture as an `<img>`, coloured by "program" or by "count"."""
    panels = [
        _panel(region, side, by)
        for region in regions
        for side, verbs in _SIDES.items()
        if region.select(*verbs)
    ][:_MOST_PANELS]
    if not panels:
        return "<p>The kernel touched no memory.</p>"
    for cell in (24, 18, 14, 11, 9):
        corners, bottom = _flow([(p.width(cell), _TITLE + len(p.cells) * cell) for p in panels], 8)
        if bottom <= 560 and all(p.width(cell) <= _WIDTH - 2 * _MARGIN for p in panels):
            break
    key = _key(panels, by)
    spots, bottom = _flow([(24 + 7.2 * len(meaning), 16) for _, meaning in key], bottom + 20)

    what = "the program that touched it" if by == "program" else "how often it was touched"
    summary = "; ".join(f"{panel.title}, {panel.note}" for panel in panels)
    canvas = Canvas(bottom + 16, f"Each element of memory, coloured by {what}. {summary}.")
    most = max(int(panel.cells.max()) for panel in panels)
    for panel, (x, y) in zip(panels, corners, strict=True):
        _draw_panel(canvas, panel, x, y, cell, by, most)
    for (fill, meaning), (x, y) in zip(key, spots, strict=True):
        canvas.box(x, y, 16, 16, fill=fill, stroke=FAINT)
        canvas.text(x + 22, y + 8, meaning, size=14, anchor="start")
    return canvas._repr_html_()


def _panel(region: Region, side: str, by: str) -> _Panel:
    verbs = _SIDES[side]
    times, strays = region.times(*verbs), region.strays(*verbs)
    if by == "count":
        values = np.where(times > 0, times, _UNTOUCHED)
    else:
        first, last = region.programs(*verbs)
        values = np.where(first == last, first, _SEVERAL)
    values = values.squeeze()
    if values.ndim < 2:  # a vector is folded into rows, like text
        step = max(1, int(np.diff(region.offsets.ravel()[:2]).sum()))
        cells = _fold(values.ravel(), strays[strays % step == 0] // step)
    else:
        cells = _with_strays(values.reshape(-1, values.shape[-1]), region, strays)

    shape = " × ".join(map(str, region.shape)) or "1"
    count = int(times.sum())
    note = f"{count:,} {'load' if side == 'read' else 'store'}{'s' * (count != 1)}"
    if strays.size:
        note += f", {strays.size:,} more out of bounds"
    if len(cells) > _MOST_ROWS or cells.shape[1] > _MOST_COLUMNS:
        note += " (cropped)"
    title = f"{region.name} ({shape}), {side}"
    return _Panel(title, note, cells[:_MOST_ROWS, :_MOST_COLUMNS], region)


def _fold(values: np.ndarray, strays: np.ndarray) -> np.ndarray:
    near = strays[(strays >= -32) & (strays < values.size + 64)]
    start, stop = near.min(initial=0), near.max(initial=values.size - 1) + 1
    columns = min(stop - start, 32 if values.size <= 512 else 64)
    cells = np.full(math.ceil((stop - start) / columns) * columns, _NOTHING)
    cells[-start : values.size - start] = values
    cells[near - start] = _STRAY
    return cells.reshape(-1, columns)


def _with_strays(values: np.ndarray, region: Region, strays: np.ndarray) -> np.ndarray:
    """A matrix, with the strays that fall in the gaps of its rows or just after its last."""
    offsets = region.offsets.reshape(values.shape)
    down, along = int(offsets[1, 0]), int(offsets[0, 1])
    if along > down:
        return _with_strays_in_rows(values.T, along, strays).T if down == 1 else values
    return _with_strays_in_rows(values, down, strays) if along == 1 else values


def _with_strays_in_rows(values: np.ndarray, stride: int, strays: np.ndarray) -> np.ndarray:
    height, width = values.shape
    rows, columns = np.divmod(strays, stride)
    near = (rows >= 0) & (rows < height + 8) & (columns < width + 8)
    rows, columns = rows[near], columns[near]
    shape = rows.max(initial=height - 1) + 1, columns.max(initial=width - 1) + 1
    cells = np.full(shape, _NOTHING)
    cells[rows, columns] = _STRAY
    cells[:height, :width] = values
    return cells


def _flow(sizes: list[tuple[float, float]], top: float) -> tuple[list[tuple[float, float]], float]:
    """Place boxes left to right, wrapping as words do. Return their corners and the bottom edge."""
    corners, x, y, bottom = [], float(_MARGIN), top, top
    for width, height in sizes:
        if x > _MARGIN and x + width > _WIDTH - _MARGIN:
            x, y = _MARGIN, bottom + 10
        corners.append((x, y))
        x, bottom = x + width + _GAP, max(bottom, y + height)
    return corners, bottom


def _colour(value: int, by: str, most: int) -> str:
    if value < 0:
        return _FIXED[value][0] if value in _FIXED else "none"
    if by == "count":
        return tint(BLUE, 0.2 + 0.45 * math.log(value) / math.log(max(most, 2)))
    return tint(_HUES[value % len(_HUES)], 0.28 if value // len(_HUES) % 2 else 0.55)


def _key(panels: list[_Panel], by: str) -> list[tuple[str, str]]:
    present = sorted({int(value) for panel in panels for value in np.unique(panel.cells)})
    values = [value for value in present if value >= 0]
    most = max(values, default=1)
    if by == "count":
        values = values if len(values) <= 6 else [values[0], values[len(values) // 2], most]
        words = [{1: "once", 2: "twice"}.get(value, f"{value} times") for value in values]
    else:
        words = [f"program {panels[0].region.program_name(value)}" for value in values[:12]]
        if len(values) > 12:
            words[-1] += ", and the colours repeat"
    key = [(_colour(value, by, most), word) for value, word in zip(values, words, strict=False)]
    return key + [entry for value, entry in _FIXED.items() if value in present]


def _draw_panel(
    canvas: Canvas, panel: _Panel, x: float, y: float, cell: int, by: str, most: int
) -> None:
    def label(row: int, column: int) -> str:
        value = int(panel.cells[row, column])
        if value == _STRAY:
            return "×"
        numbered = by == "count" or math.prod(panel.region.grid[1:]) == 1
        return str(value) if numbered and 0 <= value < 100 else ""

    canvas.text(x, y + 14, panel.title, size=15, anchor="start", bold=True)
    canvas.text(x, y + 33, panel.note, size=14, anchor="start", colour=MUTED)
    rows, columns = panel.cells.shape
    canvas.grid(
        x,
        y + _TITLE,
        rows,
        columns,
        cell,
        fill=lambda row, column: _colour(int(panel.cells[row, column]), by, most),
        label=label if cell >= 18 and panel.cells.size <= 160 else None,
        size=cell // 2 + 2,
    )
