"""The diagrams of the lab on quantization fundamentals."""

import numpy as np

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import BLUE, FAINT, INK, MUTED, ORANGE, RED, RULE, tint


def zero_point() -> Canvas:
    c = Canvas(
        270,
        "Six values from −1 to 6 on two number lines of three-bit codes. With codes that are "
        "symmetric about zero, the step is 2 and the lowest codes are never used. With a zero "
        "point of 1, the eight codes cover just −1 to 6, the step is 1, and the values move less.",
    )
    values = (-1.0, 0.0, 0.8, 2.7, 4.6, 6.0)

    def place(value: float) -> float:
        return 334 + 45 * value

    for y, title, step, codes, zero in (
        (84, "symmetric: scale 2", 2, range(-3, 4), 0),
        (204, "zero point 1: scale 1", 1, range(8), 1),
    ):
        c.text(16, y - 58, title, anchor="start", bold=True)
        c.text(16, y + 24, "code", anchor="start", size=14, colour=MUTED)
        c.line((place(-6.3), y), (place(6.3), y), colour=RULE)
        for code in codes:
            x = place(step * (code - zero))
            c.line((x, y - 7), (x, y + 7), colour=INK, thickness=2)
            c.text(x + 4 * (code == -3), y + 24, signed(code), size=15)
        for value in values:
            c.arrow((place(value), y - 40), (place(step * round(value / step)), y - 9), colour=BLUE)
            c.dot(place(value), y - 40, 5, fill=BLUE)
            c.text(place(value), y - 58, signed(f"{value:g}"), size=14, colour=BLUE)
    c.bracket((place(-6), 70), (place(-2), 70), "never used")
    c.text(place(0), 252, "0 is still exact", size=14, colour=MUTED)
    return c


def sharing() -> Canvas:
    c = Canvas(
        270,
        "One matrix with one outlier, rounded to INT4 three times. With one scale for the tensor, "
        "almost every other weight becomes zero. With a scale for each row, only the outlier's row "
        "is lost. With a scale for each group of four, only its three neighbours are.",
    )
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.3, 1.15, (8, 8))
    weights[2, 5] = 15

    def panel(x: float, title: str, rows: int, columns: int) -> None:
        blocks = weights.reshape(8 // rows, rows, 8 // columns, columns)
        codes = np.rint(7 * blocks / blocks.max((1, 3), keepdims=True)).reshape(8, 8)

        def fill(i: int, j: int) -> str:
            if weights[i, j] == weights.max():
                return tint(RED, 0.75)
            return tint(BLUE, 0.3) if codes[i, j] else FAINT

        grid = c.grid(x, 42, 8, 8, 23, fill=fill, label=lambda i, j: int(codes[i, j]))
        for row in range(0, 8, rows):
            for column in range(0, 8, columns):
                c.outline(grid, row, column, rows, columns)
        c.text(grid.middle[0], 22, title, bold=True)

    panel(20, "by tensor", 8, 8)
    panel(228, "by channel", 1, 8)
    panel(436, "by group", 1, 4)
    c.legend(20, 250, [(tint(RED, 0.75), "the outlier")])
    c.legend(170, 250, [(FAINT, "rounded to zero")])
    c.box(360, 241, 36, 18, fill="none", stroke=INK, thickness=2)
    c.text(404, 250, "codes that share a scale", anchor="start", size=15)
    return c


def clipping() -> Canvas:
    c = Canvas(
        250,
        "A bell curve of values over two sets of levels. Levels that reach the largest value are "
        "far apart, and few fall under the bulk of the curve. Levels that stop at a lower limit "
        "are close together, and the thin tails beyond it are moved in to the last level.",
    )

    def place(value: float) -> float:
        return 368 + 60 * value

    def area(start: float, end: float, fill: str) -> None:
        curve = [(place(x), 124 - 104 * np.exp(-x * x / 3)) for x in np.linspace(start, end, 40)]
        c.line((place(start), 126), *curve, (place(end), 126), colour="none", fill=fill)

    area(-2.4, 2.4, tint(BLUE, 0.35))
    for side in (-1, 1):
        area(2.4 * side, 4.2 * side, tint(ORANGE, 0.8))
        c.arrow((place(4.2 * side), 208), (place(2.5 * side), 208), colour=ORANGE, thickness=2)
        c.text(place(3.35 * side), 228, "clipped", size=15)
        c.line((place(2.4 * side), 62), (place(2.4 * side), 198), dashed=True, thickness=1)
        c.text(place(2.4 * side), 50, "limit" if side > 0 else "−limit", size=15)
    c.text(place(0), 84, "how common\neach value is", size=15)
    c.text(place(0), 230, "the same 15 levels, with a finer step", size=15)
    for y, name, limit in (
        (160, "levels over\nthe full range", 4.2),
        (208, "levels that\nstop short", 2.4),
    ):
        c.text(14, y, name, anchor="start", size=15)
        c.line((place(-limit), y), (place(limit), y), colour=RULE)
        for level in np.linspace(-limit, limit, 15):
            c.line((place(level), y - 8), (place(level), y + 8), colour=INK, thickness=2)
    return c
