"""Diagrams for the cuDNN guide's page on matmul."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, MUTED, ORANGE, RED, dark, tint


def linear() -> Canvas:
    canvas = Canvas(
        320,
        "Two sequences of three tokens are stacked into one matrix of six rows. One row of it "
        "meets one row of the stored weight, both K numbers long, to give one number of the "
        "output: 1, 2, 0, 3 against 2, 1, 4, 1 gives 7. The weight's rows become the output's "
        "columns.",
    )
    token, weights = (1, 2, 0, 3), (2, 1, 4, 1)
    total = sum(a * b for a, b in zip(token, weights, strict=True))
    x = canvas.grid(
        110,
        70,
        6,
        4,
        26,
        fill=lambda r, _: tint(BLUE, 0.55 if r == 1 else 0.15),
        label=lambda r, c: token[c] if r == 1 else "",
    )
    for sequence in range(2):
        canvas.outline(x, 3 * sequence, 0, 3, 4, colour=MUTED)
        canvas.text(102, 109 + 78 * sequence, f"sequence {sequence}", size=14, anchor="end")
    weight = canvas.grid(
        285,
        70,
        5,
        4,
        26,
        fill=lambda r, _: tint(ORANGE, 0.7 if r == 3 else 0.2),
        label=lambda r, c: weights[c] if r == 3 else "",
    )
    y = canvas.grid(
        480, 70, 6, 5, 26, fill=lambda r, c: tint(RED, 0.6 if (r, c) == (1, 3) else 0.15)
    )
    canvas.text(*y.centre(1, 3), str(total), size=14, bold=True)
    products = " + ".join(f"{a} × {b}" for a, b in zip(token, weights, strict=True))
    canvas.text(337, 298, f"row against row: {products} = {total}", size=15)
    canvas.outline(y, 1, 0, 1, 5, colour=BLUE)
    canvas.outline(y, 0, 3, 6, 1, colour=dark(ORANGE))
    canvas.line((x.right + 4, 109), (weight.left - 4, 161), dashed=True)
    canvas.arrow((weight.right + 8, 161), (y.left - 8, 109))
    for grid, name, dims, row in (
        (x, "x", "M rows of K", "a row for\neach token"),
        (weight, "weight, as stored", "N rows of K", "a row for\neach output"),
        (y, "y", "M rows of N", "one sum\nof K products"),
    ):
        canvas.text(grid.middle[0], 24, name, bold=True)
        canvas.text(grid.middle[0], 49, dims, size=15, colour=MUTED)
        canvas.text(grid.middle[0], 256, row, size=15)
    return canvas


def epilogue() -> Canvas:
    canvas = Canvas(
        300,
        "A finished two by two tile of sums has the bias added and GELU applied while it is in "
        "registers. Memory supplies strips of x and the weight, and two numbers of the bias, and "
        "receives only the final tile.",
    )
    canvas.box(14, 14, 612, 136, fill=tint(GREEN, 0.08), stroke=GREEN, radius=8)
    canvas.box(14, 190, 612, 98, radius=8)
    canvas.text(26, 34, "on the chip,", size=14, anchor="start", colour=dark(GREEN))
    canvas.text(26, 52, "in float32", size=14, anchor="start", colour=dark(GREEN))
    canvas.text(26, 208, "in memory", size=14, anchor="start", colour=MUTED)

    def tile(x: int, y: int, colour: str, *rows: tuple[float, float]) -> None:
        canvas.grid(
            x - 6,
            y,
            len(rows),
            2,
            (54, 34),
            fill=tint(colour, 0.35),
            label=lambda r, c: f"{rows[r][c]:g}".replace("-", "\N{MINUS SIGN}"),
            size=14,
        )

    for x, name, rows in (
        (140, "sums", ((1, 0), (-2, 2))),
        (320, "plus bias", ((2, -1), (-1, 1))),
        (500, "after GELU", ((1.95, -0.16), (-0.16, 0.84))),
    ):
        canvas.text(x + 48, 42, name, bold=True)
        tile(x, 62, RED, *rows)
    for x in (244, 424):
        canvas.arrow((x + 4, 96), (x + 64, 96))
    canvas.grid(112, 222, 2, 5, 14, fill=tint(BLUE, 0.6))
    canvas.grid(194, 222, 2, 5, 14, fill=tint(ORANGE, 0.6))
    tile(320, 218, GREEN, (1, -1))
    canvas.grid(528, 214, 2, 2, 20, fill=tint(RED, 0.6))
    for x, name in ((147, "x"), (229, "weight"), (368, "bias"), (548, "h, in 16 bits")):
        canvas.text(x, 270, name, size=15)
    for x in (160, 216, 368):
        canvas.arrow((x, 212), (x, 136))
    canvas.arrow((548, 136), (548, 208), colour=dark(RED), thickness=2.5)
    canvas.text(538, 170, "the only write", size=15, anchor="end", colour=dark(RED))
    return canvas
