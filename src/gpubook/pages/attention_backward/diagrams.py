"""The diagrams of the lab "Attention, backwards"."""

import numpy as np

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import FAINT, INK, MUTED, OUT, RED, SCORES, K, Q, V, dark, tint


def chain() -> Canvas:
    c = Canvas(
        330,
        "The forward pass runs from Q and K through the scores S and the weights P to the output "
        "O. The backward pass runs the other way, from dO to dV and dP, then dS, then dQ and dK. "
        "Every gradient has the shape of its array, so dP and dS are squares. The backward steps "
        "need Q, K, V and the square P from the forward pass.",
    )
    for y, prefix, title in ((84, "", "forward"), (240, "d", "backward")):
        c.text(14, y - 64, title, bold=True, anchor="start")
        arrays = ((24, 2, Q, "Q"), (62, 2, K, "K"), (170, 6, SCORES, "S"), (336, 6, SCORES, "P"))
        for x, columns, hue, name in (*arrays, (424, 2, V, "V"), (536, 2, OUT, "O")):
            grid = c.grid(x, y - 36, 6, columns, 12, fill=tint(hue, 0.35 if prefix else 0.75))
            c.text(grid.middle[0], y + 52, prefix + name, colour=dark(hue), bold=True)
        for start, end, step in (
            (94, 162, "product"),
            (250, 328, "softmax"),
            (456, 528, "product"),
        ):
            ends = ((start, y), (end, y))
            c.arrow(*(ends[::-1] if prefix else ends), colour=INK, thickness=2)
            c.text((start + end) / 2, y - 16, step, size=14)
    for x, needs in ((128, "Q and K"), (289, "P"), (492, "P and V")):
        c.text(x, 258, "needs", size=14, colour=MUTED)
        c.text(x, 275, needs, size=14, colour=MUTED)
    c.arrow((568, 84), (600, 84), (600, 146), dashed=True)
    c.text(600, 162, "loss", bold=True)
    c.arrow((600, 178), (600, 240), (568, 240), dashed=True)
    return c


def paths() -> Canvas:
    c = Canvas(
        270,
        "A value is nudged by 0.01. Through weights of 0.8 and 0.4 it moves two outputs by 0.008 "
        "and 0.004. Through their slopes, 2 and minus 1, the loss moves by 0.016 minus 0.004, "
        "which is 0.012. So the value's slope is 1.2.",
    )

    def node(x: float, y: float, name: str, change: str, fill: str) -> None:
        c.box(x - 62, y - 27, 124, 54, f"{name}\n{change}", fill=fill, stroke=INK, radius=6)

    node(76, 126, "the value", "+0.01", tint(V, 0.35))
    node(564, 126, "the loss", "+0.012", FAINT)
    c.text(192, 20, "weights, P", colour=dark(SCORES), bold=True)
    c.text(448, 20, "slopes, dO", colour=dark(OUT), bold=True)
    for query, (side, weight, slope) in enumerate(((-1, 0.8, "2"), (1, 0.4, "(−1)"))):
        near, far, label = 126 + 14 * side, 126 + 56 * side, 126 + 58 * side
        node(320, far, f"output {query}", f"+{0.01 * weight:.3f}", tint(OUT, 0.35))
        c.arrow((140, near), (255, far), colour=INK, thickness=2)
        c.arrow((384, far), (499, near), colour=INK, thickness=2)
        c.text(192, label, f"× {weight}", colour=dark(SCORES))
        c.text(448, label, f"× {slope}", colour=dark(OUT))
    c.text(320, 246, "dV = 0.012 / 0.01 = 0.8 × 2 + 0.4 × (−1) = 1.2", colour=dark(V), bold=True)
    return c


def nudge() -> Canvas:
    c = Canvas(
        260,
        "Three weights of 0.5, 0.3 and 0.2 as parts of one bar. Raising the first score by 0.2 "
        "lengthens its part and the whole bar. Dividing by the new total squeezes all three parts, "
        "so that the first ends larger than it began and the others smaller.",
    )
    before = np.array([0.5, 0.3, 0.2])
    raised = before * np.exp([0.2, 0, 0])
    rows = (
        ("the weights", before),
        ("raise the first\nscore by 0.2", raised),
        ("divide by the\nnew total", raised / raised.sum()),
    )
    left, unit = 140, 420
    for row, (words, parts) in enumerate(rows):
        y, edges = 36 + 76 * row, left + unit * np.cumsum([0, *parts])
        c.text(left - 14, y + 18, words, size=15, anchor="end")
        for key, part in enumerate(parts):
            fill = tint(SCORES, 0.3 if key else 0.75)
            c.box(edges[key], y, unit * part, 36, f"{part:.2f}", fill=fill, stroke=INK)
        if row:
            above = left + unit * np.cumsum(rows[row - 1][1])
            for start, end in zip(above, edges[1:], strict=True):
                c.arrow((start, y - 38), (end, y - 2), colour=MUTED)
    c.line((left + unit, 28), (left + unit, 104), colour=RED, dashed=True)
    c.line((left + unit, 152), (left + unit, 236), colour=RED, dashed=True)
    c.text(left + unit, 16, "total of 1", size=14, colour=dark(RED))
    return c


def owners() -> Canvas:
    c = Canvas(
        330,
        "The square of score gradients in tiles, twice. In the first kernel a program walks along "
        "a row of tiles and sums them into one tile of dQ. In the second a program walks down a "
        "column and sums into one tile each of dK and dV. Every tile is made once by each kernel.",
    )
    lit = tint(SCORES, 0.6)
    rows = c.grid(56, 70, 4, 4, 42, fill=lambda i, _: lit if i == 1 else FAINT)
    columns = c.grid(400, 70, 4, 4, 42, fill=lambda _, j: lit if j == 2 else FAINT)
    for grid, title in (
        (rows, "a program keeps its queries"),
        (columns, "a program keeps its keys"),
    ):
        c.text(grid.middle[0], 22, title, bold=True)
        c.text(grid.middle[0], 56, "keys", size=14, colour=dark(K))
        c.text(grid.left - 14, grid.middle[1], "queries", size=14, colour=dark(Q), rotate=-90)
        c.outline(grid, 1, 2, dashed=True)
    c.grid(244, 70, 4, 1, (22, 42), fill=lambda i, _: tint(Q, 0.9 if i == 1 else 0.2))
    c.text(255, 56, "dQ", colour=dark(Q), bold=True)
    c.arrow(rows.centre(1, 0), (242, rows.centre(1, 0)[1]), colour=INK, thickness=2)
    for y, hue, name in ((258, K, "dK"), (284, V, "dV")):
        c.grid(400, y, 1, 4, (42, 22), fill=tint(hue, 0.2))
        c.box(484, y, 42, 22, fill=tint(hue, 0.9), stroke="none")
        c.text(390, y + 11, name, colour=dark(hue), bold=True, anchor="end")
    c.arrow(columns.centre(0, 2), (columns.centre(0, 2)[0], 256), colour=INK, thickness=2)
    c.box(56, 272, 20, 20, fill=lit, stroke=INK, thickness=2, dashed=True)
    c.text(86, 282, "both kernels make this tile", size=15, anchor="start")
    return c
