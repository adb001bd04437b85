"""Diagrams for the cuDNN guide's page on operations."""

from collections.abc import Callable

from gpubook.figures.canvas import Canvas, Grid
from gpubook.figures.palette import BLUE, GREEN, MUTED, ORANGE, RED, RULE, dark, tint

_IDLE = tint(RULE, 0.45)


def reach() -> Canvas:
    canvas = Canvas(
        344,
        "Which inputs one output number needs. A pointwise operation needs the one number in the "
        "same place. A matmul needs a row of one matrix and a column of the other. A reduction "
        "needs a whole row, and gives one number for it.",
    )

    def matrix(x: int, y: int, columns: int, colour: str, used: Callable[[int, int], bool]) -> None:
        canvas.grid(x, y, 4, columns, 20, fill=lambda r, c: colour if used(r, c) else _IDLE)

    for number, name in enumerate(("pointwise", "matmul", "reduction")):
        y = 44 + 100 * number
        canvas.text(18, y + 40, name, bold=True, anchor="start")
        canvas.arrow((408, y + 40), (478, y + 40))
    canvas.text(290, 22, "the inputs that it needs", colour=MUTED, size=15)
    canvas.text(550, 22, "one output", colour=MUTED, size=15)
    matrix(290, 44, 5, BLUE, lambda r, c: (r, c) == (1, 3))
    matrix(500, 44, 5, RED, lambda r, c: (r, c) == (1, 3))
    matrix(180, 144, 4, BLUE, lambda r, _: r == 1)
    canvas.text(275, 184, "\N{MULTIPLICATION SIGN}")
    matrix(290, 144, 5, ORANGE, lambda _, c: c == 3)
    matrix(500, 144, 5, RED, lambda r, c: (r, c) == (1, 3))
    matrix(290, 244, 5, BLUE, lambda r, _: r == 1)
    matrix(500, 244, 1, RED, lambda r, _: r == 1)
    return canvas


def broadcasting() -> Canvas:
    canvas = Canvas(
        264,
        "A product of three tokens by four features is multiplied by a column of three scales, "
        "repeated across the features, and a row of four biases is added, repeated down the "
        "tokens. Only the first column and the first row exist in memory.",
    )

    def matrix(
        x: int, name: str, dims: str, fill: Callable[[int, int], str], label: Callable[..., object]
    ) -> Grid:
        grid = canvas.grid(x, 66, 3, 4, 38, fill=fill, label=label, size=15)
        canvas.text(grid.middle[0], 22, name, bold=True)
        canvas.text(grid.middle[0], 46, dims, size=15, mono=True)
        return grid

    matrix(22, "product", "(1, 3, 4)", lambda *_: tint(BLUE, 0.4), lambda r, c: 4 * r + c)
    canvas.text(204, 123, "\N{MULTIPLICATION SIGN}", size=22)
    scale = matrix(
        234, "scale", "(1, 3, 1)", lambda _, c: tint(ORANGE, 0.12 if c else 0.6), lambda r, _: r + 1
    )
    canvas.outline(scale, rows=3)
    canvas.arrow((scale.left + 19, 194), (scale.right, 194), colour=dark(ORANGE))
    canvas.text(scale.middle[0], 215, "one for each token", colour=dark(ORANGE), size=15)
    canvas.text(416, 123, "+", size=22)
    bias = matrix(
        446, "bias", "(1, 1, 4)", lambda r, _: tint(GREEN, 0.1 if r else 0.5), lambda _, c: 10 * c
    )
    canvas.outline(bias, columns=4)
    canvas.arrow((bias.right + 14, 85), (bias.right + 14, 180), colour=dark(GREEN))
    canvas.text(bias.middle[0], 215, "one for each feature", colour=dark(GREEN), size=15)
    canvas.text(
        320,
        245,
        "The pale cells repeat the framed ones, and take no memory.",
        colour=MUTED,
        size=15,
    )
    return canvas


def tiles() -> Canvas:
    canvas = Canvas(
        306,
        "A matmul's result is cut into tiles, each held by a different block of threads. An "
        "operation that needs only the number in the same place stays within one tile. An "
        "operation that needs the sum of a row must hear from every tile along that row.",
    )
    for x, title, verdict in (
        (22, "add a bias, apply GELU", "all within one tile: it fuses"),
        (342, "divide by the row's sum", "it must wait for other tiles"),
    ):
        whole_row = x > 320

        def fill(row: int, column: int, whole_row: bool = whole_row) -> str:
            if (row, column) == (1, 5):
                return RED
            return BLUE if whole_row and row == 1 else _IDLE

        grid = canvas.grid(x, 62, 6, 12, 23, fill=fill)
        for row in (0, 3):
            for column in (0, 4, 8):
                canvas.outline(grid, row, column, 3, 4, colour=MUTED)
        canvas.outline(grid, 0, 4, 3, 4, colour=dark(RED))
        canvas.text(grid.middle[0], 22, title, bold=True)
        canvas.text(grid.middle[0], 49, "one block's tile", colour=dark(RED), size=14)
        canvas.text(grid.middle[0], 220, verdict, size=15)
    canvas.legend(110, 256, [(RED, "the number being finished")])
    canvas.legend(342, 256, [(BLUE, "other numbers that it needs")])
    canvas.text(320, 286, "Blocks cannot see each other's tiles.", colour=MUTED, size=15)
    return canvas
