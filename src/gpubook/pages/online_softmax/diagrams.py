"""The diagrams of the lab "Online softmax"."""

import numpy as np

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, MUTED, ORANGE, RULE, SERIES, dark, tint


def merge() -> Canvas:
    c = Canvas(
        380,
        "Two pieces of a row, each with terms measured against its own top. The left top is 2 "
        "and the right is 3, so in the merge every left term shrinks to 0.37 of its height, and "
        "so does their total.",
    )
    left, right = np.array([2, 1, 1.5]), np.array([1, 3, 2])

    def bars(x: float, base: float, terms: np.ndarray, colour: str) -> None:
        c.line((x - 6, base), (x + 144, base), colour=RULE)
        for i, term in enumerate(terms):
            height = 76 * term
            c.box(x + 50 * i, base - height, 38, height, fill=tint(colour, 0.6), stroke="none")
            c.text(x + 50 * i + 19, base - height - 11, f"{term:.2f}", size=14)

    totals = []
    for x, scores, colour in ((110, left, BLUE), (392, right, ORANGE)):
        terms = np.exp(scores - scores.max())
        c.text(x + 69, 20, "scores " + ", ".join(f"{s:g}" for s in scores), size=15, colour=MUTED)
        bars(x, 134, terms, colour)
        summary = f"top {scores.max():g}, total {terms.sum():.2f}"
        c.text(x + 69, 152, summary, colour=dark(colour), bold=True)
        totals.append(np.exp(scores - 3).sum())
    c.arrow((179, 170), (226, 256), colour=BLUE, thickness=2)
    c.text(184, 214, f"shrink = exp(2 − 3)\n= {np.exp(-1):.2f}", anchor="end", size=15, colour=BLUE)
    c.arrow((461, 170), (426, 222), colour=dark(ORANGE), thickness=2)
    c.text(462, 206, "shrink = exp(3 − 3)\n= 1", anchor="start", size=15, colour=dark(ORANGE))
    bars(176, 330, np.exp(left - 3), BLUE)
    bars(326, 330, np.exp(right - 3), ORANGE)
    c.text(
        320, 354, f"top 3, total {totals[0]:.2f} + {totals[1]:.2f} = {sum(totals):.2f}", bold=True
    )
    return c


def split() -> Canvas:
    c = Canvas(
        300,
        "A row is cut into four pieces. In the first kernel, four programs each write a summary "
        "of one piece. In the second, each program reads all four summaries and its own piece "
        "again, and writes that piece's weights.",
    )

    def fill(_: int, column: int) -> str:
        return tint(SERIES[column // 6], 0.5)

    scores = c.grid(150, 24, 1, 24, (19, 28), fill=fill)
    weights = c.grid(150, 236, 1, 24, (19, 28), fill=fill)
    middles = [scores.centre(0, 6 * piece + 2.5)[0] for piece in range(4)]
    for piece, x in enumerate(middles):
        colour = SERIES[piece]
        c.line((x - 55, 56), (x + 55, 56), (x, 112), colour="none", fill=tint(colour, 0.18))
        c.text(x, 68, f"program {piece}", size=14)
        c.box(x - 40, 114, 80, 28, "top, total", fill=tint(colour, 0.5), stroke="none", size=14)
        for other in middles:
            if other != middles[1]:
                c.line((x, 144), (other, 232), colour=RULE, thickness=1)
    for piece, x in enumerate(middles):
        c.arrow((x, 144), (middles[1] + 12 * (piece - 1), 232), colour=dark(SERIES[1]))
    c.outline(weights, 0, 6, 1, 6)
    for y, name in ((38, "scores"), (128, "summaries"), (250, "weights")):
        c.text(136, y, name, anchor="end", bold=True, size=15)
    c.text(136, 83, "kernel 1", anchor="end", size=15, colour=MUTED)
    c.text(136, 189, "kernel 2", anchor="end", size=15, colour=MUTED)
    c.text(378, 282, "Each program reads all four summaries, and its own scores again.", size=15)
    return c
