"""Diagrams for the cuDNN guide's page on convolution."""

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, PURPLE, RED, SKY, dark, tint


def window() -> Canvas:
    canvas = Canvas(
        290,
        "A four by four image, dark on the left and bright on the right, has a border of zeros. "
        "A three by three filter with columns of minus one, zero and one lies over its top edge, "
        "and the nine products add up to 2, one number of a four by four output.",
    )

    def inside(row: int, column: int) -> bool:
        return 1 <= row <= 4 and 1 <= column <= 4

    def pixel(row: int, column: int) -> int:
        return int(inside(row, column) and column >= 3)

    def output(row: int, column: int) -> str:
        return signed(sum((c - 1) * pixel(row + r, column + c) for r in range(3) for c in range(3)))

    def shade(row: int, column: int) -> str:
        return tint(BLUE, 0.2 if pixel(row, column) else 0.55) if inside(row, column) else FAINT

    image = canvas.grid(24, 48, 6, 6, 32, fill=shade, label=pixel, size=15)
    canvas.outline(image, 0, 1, 3, 3, colour=dark(ORANGE))
    weights = canvas.grid(
        290, 48, 3, 3, 32, fill=tint(ORANGE, 0.4), label=lambda _, c: signed(c - 1), size=15
    )
    canvas.outline(weights, 0, 0, 3, 3, colour=dark(ORANGE))
    out = canvas.grid(
        484,
        80,
        4,
        4,
        32,
        fill=lambda r, c: tint(RED, 0.6 if (r, c) == (0, 1) else 0.15),
        label=output,
        size=15,
    )
    canvas.outline(out, 0, 1, colour=dark(RED))
    canvas.text(253, 96, "\N{MULTIPLICATION SIGN}", size=22)
    canvas.arrow((396, 96), (474, 96))
    canvas.text(435, 78, "add up", size=15, colour=MUTED)
    for grid, name in ((image, "padded image"), (weights, "filter"), (out, "output")):
        canvas.text(grid.middle[0], 24, name, bold=True)
    canvas.text(338, 184, "top row: 0\nmiddle row: 1\nbottom row: 1", size=15)
    canvas.text(
        320, 266, "Move the window one pixel to get the next output.", size=15, colour=MUTED
    )
    return canvas


def layouts() -> Canvas:
    canvas = Canvas(
        250,
        "Four pixels with three channels each, in memory. Channels first stores all the red "
        "values, then the green, then the blue, so one pixel's values are far apart. Channels "
        "last stores each pixel's three values together.",
    )
    colours = (RED, GREEN, BLUE)
    first = [(channel, pixel) for channel in range(3) for pixel in range(4)]
    last = [(channel, pixel) for pixel in range(4) for channel in range(3)]
    for y, title, order in (
        (44, "channels first (NCHW): pixel 1 takes three reads", first),
        (140, "channels last (NHWC): pixel 1 takes one", last),
    ):
        canvas.text(32, y - 20, title, bold=True, anchor="start")
        for place, (channel, pixel) in enumerate(order):
            fill = tint(colours[channel], 0.55 if pixel == 1 else 0.18)
            canvas.box(32 + 48 * place, y, 46, 40, f"{'RGB'[channel]}{pixel}", fill=fill, size=15)
            if pixel == 1:
                canvas.line((32 + 48 * place, y + 47), (80 + 48 * place, y + 47), thickness=4)
    canvas.arrow((32, 210), (606, 210))
    canvas.text(320, 230, "address in memory", size=15, colour=MUTED)
    return canvas


def patches() -> Canvas:
    canvas = Canvas(
        270,
        "An image is cut into four patches that do not overlap. Each patch is laid out as one row "
        "of a matrix, and multiplying by the filters turns each row into one token.",
    )
    colours = (SKY, ORANGE, GREEN, PURPLE)
    image = canvas.grid(
        20,
        64,
        4,
        4,
        32,
        fill=lambda r, c: tint(colours[r // 2 * 2 + c // 2], 0.5),
        label=lambda r, c: 4 * r + c,
    )
    for patch in range(4):
        canvas.outline(image, patch // 2 * 2, patch % 2 * 2, 2, 2, colour=MUTED)
    rows = canvas.grid(
        212,
        64,
        4,
        4,
        32,
        fill=lambda r, _: tint(colours[r], 0.5),
        label=lambda r, c: 4 * (r // 2 * 2 + c // 2) + r % 2 * 2 + c % 2,
    )
    filters = canvas.grid(376, 64, 4, 5, (18, 32), fill=tint(MUTED, 0.3))
    tokens = canvas.grid(526, 64, 4, 5, (18, 32), fill=lambda r, _: tint(colours[r], 0.9))
    canvas.arrow((158, 128), (202, 128))
    canvas.text(358, 128, "\N{MULTIPLICATION SIGN}", size=22)
    canvas.text(496, 128, "=", size=22)
    for grid, name, note in (
        (image, "image", "windows that\ndo not overlap"),
        (rows, "patches", "each pixel\nappears once"),
        (filters, "filters", "a column for\neach filter"),
        (tokens, "tokens", "a row for\neach patch"),
    ):
        canvas.text(grid.middle[0], 36, name, bold=True)
        canvas.text(grid.middle[0], 226, note, size=15, colour=MUTED)
    return canvas
