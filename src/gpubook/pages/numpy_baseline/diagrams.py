"""The diagrams of the lab "A NumPy baseline"."""

from collections.abc import Callable

import numpy as np

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, OUT, PURPLE, dark, tint


def overhead() -> Canvas:
    c = Canvas(
        210,
        "Two timelines for six subtractions. In a Python loop, each sliver of arithmetic follows "
        "a long stretch of the interpreter's work. An array operation has one such stretch, and "
        "then all the arithmetic together.",
    )
    for y, name, calls in ((40, "a Python loop", 6), (100, "one array operation", 1)):
        c.text(20, y - 14, name, anchor="start", bold=True, size=15)
        for call in range(calls):
            c.box(20 + 100 * call, y, 88, 26, fill=tint(ORANGE, 0.4), stroke="none")
            c.grid(108 + 100 * call, y, 1, 6 // calls, (11, 26), fill=BLUE)
    c.arrow((440, 140), (620, 140))
    c.text(530, 158, "time (a sketch)", colour=MUTED, size=15)
    c.legend(20, 156, [(tint(ORANGE, 0.4), "Python decides what to do"), (BLUE, "a subtraction")])
    return c


def lining_up() -> Canvas:
    c = Canvas(
        330,
        "Three row means are subtracted from a square matrix. With keepdims they form a column, "
        "and each row loses its own mean. Without it they form a row, and each column loses the "
        "mean of a different row.",
    )
    x = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    fills = [tint(colour) for colour in (BLUE, GREEN, PURPLE)]
    for y, keepdims in ((46, True), (206, False)):
        kept = x.mean(axis=-1, keepdims=keepdims).astype(int)
        owner = np.broadcast_to(np.arange(3).reshape(kept.shape), x.shape)
        title = f"keepdims={keepdims}: the means have shape {kept.shape}"
        c.text(40, y - 22, title, anchor="start", bold=True)
        panels = ((x, np.indices(x.shape)[0]), (np.broadcast_to(kept, x.shape), owner))
        for place, (values, colours) in enumerate((*panels, (x - kept, None))):
            grid = c.grid(
                40 + 180 * place,
                y,
                3,
                3,
                (40, 34),
                fill=FAINT if colours is None else _reader(np.array(fills)[colours]),
                label=_reader(values),
            )
            if place == 1:
                c.outline(grid, 0, 0, *((3, 1) if keepdims else (1, 3)))
        c.text(190, y + 51, "−", size=24)
        c.text(370, y + 51, "=", size=24)
        verdict, colour = ("right", GREEN) if keepdims else ("wrong, with\nno error", OUT)
        c.text(578, y + 51, verdict, colour=dark(colour), bold=True, size=15)
    return c


def _reader(values: np.ndarray) -> Callable[[int, int], str]:
    return lambda row, column: signed(values[row, column])


def runs() -> Canvas:
    c = Canvas(
        260,
        "A sketch of eight timings of one function. The first is long, and is thrown away as a "
        "warm-up. One later run is interrupted, which lifts the mean above every ordinary run "
        "but leaves the median among them.",
    )
    times = np.array([160, 44, 40, 46, 170, 42, 48, 43])
    for i, time in enumerate(times):
        fill = tint(MUTED) if i == 0 else tint(OUT if i == 4 else BLUE, 0.6)
        c.box(40 + 62 * i, 215 - time, 44, time, fill=fill, stroke="none")
    c.text(62, 38, "warm-up", size=15)
    c.text(310, 28, "another program interrupts", size=15)
    for name, time, colour in (
        ("mean", times[1:].mean(), OUT),
        ("median", np.median(times[1:]), BLUE),
    ):
        c.line((96, 215 - time), (530, 215 - time), colour=colour, dashed=True)
        c.text(538, 215 - time, name, anchor="start", colour=dark(colour))
    c.text(290, 238, "the time of each run, in order (a sketch)", colour=MUTED, size=15)
    return c
