"""The diagrams of the lab "Index arithmetic"."""

from itertools import pairwise

import numpy as np

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, PURPLE, dark, tint


def _view(c: Canvas, y: float, title: str, view: np.ndarray, hue: str) -> None:
    """Draw a view as a matrix, and beside it the places of its elements in memory."""

    def shade(offset: int) -> str:
        return tint(hue, 0.6 if offset in view[0] else 0.2) if offset in view else FAINT

    rows, columns = view.shape
    c.grid(
        *(24, y + 44 - 12 * rows, rows, columns, 24),
        fill=lambda i, j: shade(view[i, j]),
        label=lambda i, j: view[i, j],
    )
    down, along = (step // view.itemsize for step in view.strides)
    c.text(170, y + 6, title, anchor="start", mono=True, bold=True, colour=dark(hue))
    note = f"start {view[0, 0]}, strides ({down}, {along})"
    c.text(614, y + 6, note, anchor="end", size=15, colour=MUTED)
    line = c.grid(170, y + 48, 1, 12, (37, 28), fill=lambda _, i: shade(i), label=lambda _, i: i)
    for here, there in pairwise(view[0]):
        x0, x1 = line.centre(0, here)[0] + 5, line.centre(0, there)[0] - 5
        c.arrow(
            (x0, line.top), (x0, line.top - 18), (x1, line.top - 18), (x1, line.top), colour=hue
        )


def views() -> Canvas:
    c = Canvas(
        370,
        "Three views of the same twelve numbers. Along a row, the matrix steps through memory by "
        "1, its transpose by 4, and a slice of every second column by 2, starting from 4.",
    )
    x = np.arange(12).reshape(3, 4)
    c.text(24, 22, "The view", anchor="start", bold=True)
    c.text(170, 22, "The same memory each time", anchor="start", bold=True)
    _view(c, 50, "x", x, BLUE)
    _view(c, 160, "x.T", x.T, ORANGE)
    _view(c, 276, "x[1:, ::2]", x[1:, ::2], GREEN)
    return c


def corner_mask() -> Canvas:
    c = Canvas(
        250,
        "The mask of the corner tile of a 7 by 6 matrix. Three of its four rows exist and two of "
        "its four columns, so six of its sixteen lanes are switched on.",
    )
    on = tint(GREEN, 0.5)
    matrix = c.grid(
        *(30, 36, 7, 6, 22), fill=lambda m, n: on if m >= 4 and n >= 4 else tint(MUTED, 0.2)
    )
    c.outline(matrix, 4, 4, 4, 4)
    c.text(matrix.middle[0], 20, "M = 7, N = 6", size=15)
    c.text(162, 230, "program (1, 1)", size=15)
    c.arrow((216, 168), (268, 168))
    c.grid(
        *(420, 46, 1, 4, (44, 32)),
        fill=lambda _, n: tint(ORANGE, 0.55) if n < 2 else FAINT,
        label=lambda _, n: f"{4 + n}<6",
    )
    c.grid(
        *(364, 90, 4, 1, (44, 32)),
        fill=lambda m, _: tint(BLUE, 0.45) if m < 3 else FAINT,
        label=lambda m, _: f"{4 + m}<7",
    )
    mask = c.grid(
        *(420, 90, 4, 4, (44, 32)),
        fill=lambda m, n: on if m < 3 and n < 2 else FAINT,
        label=lambda m, n: "on" if m < 3 and n < 2 else "off",
    )
    c.outline(mask, 0, 0, 4, 4)
    c.text(386, 62, "&", size=20, mono=True)
    c.text(508, 28, "n < N", mono=True, colour=dark(ORANGE), bold=True)
    c.text(354, 138, "m < M", mono=True, colour=BLUE, bold=True, anchor="end")
    return c


def unflatten() -> Canvas:
    c = Canvas(
        250,
        "Twelve programs in a line are folded into three rows of four tiles. Program 6 gets row "
        "6 // 4, which is 1, and column 6 % 4, which is 2.",
    )
    hues = (BLUE, ORANGE, GREEN)
    c.text(30, 36, "program", anchor="start", size=15)
    line = c.grid(
        110, 20, 1, 12, (40, 32), fill=lambda _, i: tint(hues[i // 4], 0.4), label=lambda _, i: i
    )
    tiles = c.grid(
        110, 100, 3, 4, 40, fill=lambda i, _: tint(hues[i], 0.4), label=lambda i, j: 4 * i + j
    )
    c.outline(line, 0, 6)
    c.outline(tiles, 1, 2)
    c.text(30, 160, "its tile", anchor="start", size=15)
    c.bracket((tiles.left, 94), (tiles.right, 94), "4 tiles across")
    x = line.centre(0, 6)[0]
    c.arrow((x, line.bottom + 3), (x, 118))
    c.text(330, 146, "row    = 6 // 4 = 1", anchor="start", mono=True)
    c.text(330, 174, "column = 6 %  4 = 2", anchor="start", mono=True)
    c.arrow((320, 160), (tiles.right + 6, 160))
    return c


def lookup() -> Canvas:
    c = Canvas(
        270,
        "Four token ids, 5, 1, 5 and 3, each pick a row of the embedding table for the output. "
        "Row 5 is picked twice, and most rows not at all.",
    )
    ids, hues = (5, 1, 5, 3), {1: ORANGE, 3: GREEN, 5: PURPLE}
    table = c.grid(60, 46, 7, 6, 28, fill=lambda i, _: tint(hues[i], 0.55) if i in hues else FAINT)
    for row in range(7):
        c.text(*table.centre(row, -1), str(row), size=15, colour=MUTED)
    named = c.grid(374, 88, 4, 1, 28, fill=FAINT, label=lambda m, _: ids[m], size=16)
    out = c.grid(430, 88, 4, 6, 28, fill=lambda m, _: tint(hues[ids[m]], 0.55))
    for m, row in enumerate(ids):
        start, end = (table.right + 4, table.centre(row, 0)[1]), (370, named.centre(m, 0)[1])
        c.arrow(start, end, colour=dark(hues[row]), thickness=2)
    for grid, name in ((table, "table"), (named, "ids"), (out, "out")):
        c.text(grid.middle[0], grid.top - 18, name, bold=True)
    return c
