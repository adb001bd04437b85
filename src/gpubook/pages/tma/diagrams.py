"""The diagrams of the lab "TMA"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    OUT,
    PAPER,
    RED,
    dark,
    tint,
)


def descriptor() -> Canvas:
    c = Canvas(
        320,
        "A 10 by 12 array and a 4 by 8 tile whose corner is at row 8, column 8. The tile hangs "
        "over two edges. It arrives with the eight elements that exist, and zeros elsewhere.",
    )

    def fill(i: int, j: int) -> str:
        return tint(ORANGE, 0.6) if i < 2 and j < 4 else FAINT

    array = c.grid(60, 56, 10, 12, 20, fill=tint(BLUE, 0.2))
    tile = c.grid(220, 216, 4, 8, 20, fill=fill)
    c.outline(tile, 0, 0, 4, 8, dashed=True)
    c.bracket((array.left, 50), (array.right, 50), "shape (10, 12), strides (12, 1)")
    c.dot(60, 56, 5, fill=BLUE)
    c.text(68, 70, "address", colour=dark(BLUE), size=15, anchor="start", bold=True)
    c.dot(220, 216, 5)
    c.text(214, 203, "corner [8, 8]", anchor="end", size=15, bold=True)
    c.arrow((386, 256), (520, 256), (520, 190), colour=INK, thickness=2)
    c.text(452, 274, "X.load([8, 8])", mono=True, size=14)
    loaded = c.grid(424, 88, 4, 8, 24, fill=fill, label=lambda i, j: "" if i < 2 and j < 4 else 0)
    c.bracket((loaded.left, 82), (loaded.right, 82), "block shape (4, 8)")
    return c


def alignment() -> Canvas:
    c = Canvas(
        240,
        "Three rows of ten floats along a line of memory marked every 16 bytes. Packed tightly, "
        "the second row starts between marks. With a stride of twelve, every row starts on one.",
    )
    hues = (BLUE, ORANGE, GREEN)
    for top, stride, title in ((48, 10, "stride 10: refused"), (158, 12, "stride 12: accepted")):
        c.text(30, top - 26, title, anchor="start", bold=True)
        for row, hue in enumerate(hues):
            left, aligned = 30 + 16 * stride * row, stride * row % 4 == 0
            c.grid(left, top, 1, stride, (16, 26))
            c.grid(left, top, 1, 10, (16, 26), fill=tint(hue, 0.45))
            colour = MUTED if aligned else dark(RED)
            c.arrow((left, top + 52), (left, top + 34), colour=colour)
            words = f"row {row}: byte {4 * stride * row}"
            c.text(
                left + 8, top + 48, words, anchor="start", size=14, colour=colour, bold=not aligned
            )
        for mark in range(10):
            c.line((30 + 64 * mark, top - 6), (30 + 64 * mark, top + 32), colour=INK, thickness=1)
    c.bracket((542, 40), (606, 40), "16 bytes", size=14)
    return c


def linear() -> Canvas:
    c = Canvas(
        250,
        "A linear layer in tiles. One program walks along a band of rows of X and a band of rows "
        "of W, both from left to right, and makes one tile of the output.",
    )
    panels = (
        (50, 3, 4, 1, BLUE, "X (M × K)", "m", "[m, k]"),
        (270, 4, 4, 2, ORANGE, "W (N × K)", "n", "[n, k]"),
    )
    for left, rows, columns, band, hue, title, start, corner in panels:
        grid = c.grid(left, 50, rows, columns, 36)
        c.grid(left, 50 + 36 * band, 1, columns, 36, fill=tint(hue, 0.3))
        c.box(left + 36, 50 + 36 * band, 36, 36, fill=tint(hue, 0.8), stroke=PAPER)
        c.arrow(grid.centre(band, 1.7), grid.centre(band, 3.2), colour=INK)
        c.dot(left + 36, 50 + 36 * band)
        c.text(left - 8, 50 + 36 * band, start, anchor="end", size=15)
        c.text(left + 36, 41, "k", size=15)
        c.text(grid.middle[0], 20, title, bold=True)
        c.text(grid.middle[0], 220, f"load at {corner}", size=15)
    out = c.grid(480, 50, 3, 4, 36, fill=lambda i, j: tint(OUT, 0.7) if (i, j) == (1, 2) else FAINT)
    c.dot(552, 86)
    c.text(472, 86, "m", anchor="end", size=15)
    c.text(552, 41, "n", size=15)
    c.text(out.middle[0], 20, "Out (M × N)", bold=True)
    c.text(out.middle[0], 220, "store at [m, n]", size=15)
    return c
