"""Diagrams for the cuDNN guide's page on normalization."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, MUTED, ORANGE, RED, dark, tint


def two_norms() -> Canvas:
    canvas = Canvas(
        300,
        "A token holds 1, 7, 7, 1. RMSNorm divides it by 5 and keeps its shape: 0.2, 1.4, 1.4, "
        "0.2. LayerNorm subtracts 4 and divides by 3, which centres it: minus 1, 1, 1, minus 1.",
    )
    for left, title, note, colour, values in (
        (24, "a token", "root mean square 5\nmean 4, deviation 3", BLUE, (1, 7, 7, 1)),
        (236, "RMSNorm", "divide by 5", GREEN, (0.2, 1.4, 1.4, 0.2)),
        (448, "LayerNorm", "subtract 4,\nthen divide by 3", ORANGE, (-1, 1, 1, -1)),
    ):
        canvas.text(left + 84, 22, title, bold=True)
        for place, value in enumerate(values):
            x, end = left + 6 + 41 * place, 196 - 19 * value
            canvas.box(x, min(end, 196), 33, abs(end - 196), fill=tint(colour, 0.7), stroke="none")
            label = f"{value:g}".replace("-", "\N{MINUS SIGN}")
            canvas.text(x + 16, end + (-12 if value > 0 else 13), label, size=15)
        canvas.line((left, 196), (left + 168, 196))
        canvas.text(left + 84, 266, note, size=15, colour=MUTED)
    return canvas


def axes() -> Canvas:
    canvas = Canvas(
        270,
        "The input has a row for each token. The scale is one row long, so each row is averaged "
        "on its own, and the statistics form a column with one number for each token.",
    )
    canvas.grid(190, 24, 1, 8, 30, fill=tint(ORANGE, 0.6))
    x = canvas.grid(190, 84, 4, 8, 30, fill=lambda r, _: tint(BLUE, 0.6 if r == 1 else 0.2))
    canvas.grid(520, 84, 4, 1, 30, fill=lambda r, _: tint(RED, 0.8 if r == 1 else 0.2))
    canvas.outline(x, 1, 0, 1, 8)
    canvas.arrow((438, 129), (512, 129))
    canvas.text(474, 111, "average", size=14, colour=MUTED)
    canvas.text(x.middle[0], 218, "a row for each token", size=14, colour=MUTED)
    for column in range(8):
        canvas.arrow((205 + 30 * column, 58), (205 + 30 * column, 80), colour=dark(ORANGE))
    for left, y, name, dims in (
        (98, 28, "scale", "(1, 8, 1, 1)"),
        (98, 132, "input", "(4, 8, 1, 1)"),
        (535, 40, "statistics", "(4, 1, 1, 1)"),
    ):
        canvas.text(left, y, name, bold=True)
        canvas.text(left, y + 23, dims, size=15, mono=True)
    canvas.text(
        320,
        250,
        "The scale varies along axis 1, so axis 1 is averaged away.",
        size=15,
        colour=MUTED,
    )
    return canvas


def residual() -> Canvas:
    canvas = Canvas(
        250,
        "As two kernels, the addition reads two tensors and writes their total, and the norm reads "
        "the total back and writes its result: five trips. Fused, the total is written but not "
        "read back: four trips.",
    )
    names = (("residual", BLUE), ("update", BLUE), ("total", ORANGE), ("y", RED))
    for left, fused in ((14, False), (332, True)):
        title = "one kernel: 4 trips" if fused else "two kernels: 5 trips"
        canvas.text(left + 147, 24, title, bold=True)
        kernels = [(0, 294, "add and norm")] if fused else [(0, 180, "add"), (188, 106, "norm")]
        for x, width, name in kernels:
            canvas.box(left + x, 50, width, 44, name, fill=tint(GREEN, 0.2), stroke=GREEN, radius=8)
        for place, (name, colour) in enumerate(names):
            canvas.box(left + 75 * place, 164, 69, 40, name, fill=tint(colour, 0.3), size=14)
        for x in (34, 109):
            canvas.arrow((left + x, 160), (left + x, 98), thickness=2)
        for x in (184 if fused else 165, 260):
            canvas.arrow((left + x, 98), (left + x, 160), thickness=2)
        if not fused:
            canvas.arrow((left + 204, 160), (left + 204, 98), colour=RED, thickness=3.5)
            canvas.text(left + 212, 132, "read\nback", size=14, colour=dark(RED), anchor="start")
        canvas.text(left + 147, 226, "tensors in memory", size=15, colour=MUTED)
    return canvas
