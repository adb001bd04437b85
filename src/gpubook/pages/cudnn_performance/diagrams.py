"""Diagrams for the cuDNN guide's page on memory and optimization."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    RED,
    RULE,
    dark,
    tint,
)


def alignment() -> Canvas:
    canvas = Canvas(
        250,
        "Memory, marked every 16 bytes. Rows of seven 16-bit numbers drift, so that all but the "
        "first start between two marks. With one spare number after each row, all start on a mark.",
    )
    colours = (BLUE, ORANGE, PURPLE, GREEN)

    def strip(top: float, pitch: int, title: str) -> None:
        def fill(_: int, place: int) -> str:
            row, column = divmod(place, pitch)
            return tint(colours[row], 0.55) if row < 4 and column < 7 else FAINT

        canvas.text(32, top, title, bold=True, anchor="start")
        grid = canvas.grid(32, top + 26, 1, 32, (18, 28), fill=fill)
        for mark in range(5):
            x = grid.left + 144 * mark
            canvas.line((x, grid.top - 8), (x, grid.bottom + 2), colour=INK, thickness=2)
        for row in range(4):
            x, colour = grid.left + 18 * pitch * row, RED if pitch * row % 8 else MUTED
            canvas.arrow((x, grid.bottom + 26), (x, grid.bottom + 4), colour=colour)
            words = f"byte {2 * pitch * row}"
            canvas.text(x + 8, grid.bottom + 22, words, colour=colour, size=15, anchor="start")

    strip(24, 7, "Rows of 7 numbers start between the 16-byte marks")
    strip(144, 8, "Padded to 8, every row starts on one")
    return canvas


def _lane(canvas: Canvas, y: float, name: str) -> None:
    canvas.text(108, y + 15, name, colour=MUTED, size=15, anchor="end")
    canvas.arrow((118, y + 15), (628, y + 15), colour=RULE)


def streams() -> Canvas:
    canvas = Canvas(
        270,
        "Two timelines. When the handle follows the current stream, the layer queues behind the "
        "copy that fills its input. When it is left on the main stream, the layer runs at once, "
        "before its input has been written.",
    )
    canvas.text(16, 22, "The handle follows the current stream", bold=True, anchor="start")
    canvas.text(16, 124, "The handle was left behind", bold=True, anchor="start")
    for y in (46, 148):
        _lane(canvas, y, "side stream")
        canvas.box(126, y, 230, 30, "earlier work", size=15)
        canvas.box(360, y, 120, 30, "write input", fill=tint(ORANGE), stroke=ORANGE, size=15)
    canvas.box(484, 46, 110, 30, "layer", fill=tint(GREEN), stroke=GREEN, size=15)
    _lane(canvas, 196, "main stream")
    canvas.box(150, 196, 110, 30, "layer", fill=tint(RED), stroke=RED, size=15)
    canvas.text(150, 246, "reads an input that is not there yet", colour=dark(RED), anchor="start")
    canvas.text(626, 232, "time", colour=MUTED, size=15, anchor="end")
    return canvas


def replay() -> Canvas:
    canvas = Canvas(
        290,
        "Launched from Python, each of five short kernels waits for a longer call on the CPU, and "
        "the GPU is mostly idle. Replayed, one call starts all five, and they run back to back.",
    )
    for top, title in ((0, "Launched from Python"), (142, "Replayed from a CUDA graph")):
        canvas.text(16, top + 22, title, bold=True, anchor="start")
        _lane(canvas, top + 44, "CPU")
        _lane(canvas, top + 96, "GPU")
    for number in range(5):
        x = 126 + 90 * number
        canvas.box(x, 44, 87, 30, "run", fill=tint(BLUE), stroke=BLUE, size=15)
        canvas.arrow((x + 80, 74), (x + 92, 95))
        for left, y in ((x + 88, 96), (184 + 30 * number, 238)):
            canvas.box(left, y, 28, 30, str(number + 1), fill=tint(GREEN), stroke=GREEN, size=15)
    canvas.box(126, 186, 58, 30, "replay", fill=tint(BLUE), stroke=BLUE, size=15)
    canvas.arrow((176, 216), (188, 237))
    canvas.bracket((338, 240), (602, 240), "time saved")
    return canvas
