"""The diagrams of the lab "First steps with CuPy"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, INK, MUTED, ORANGE, PAPER, RED, dark, tint


def handle() -> Canvas:
    c = Canvas(
        270,
        "A NumPy array's description and its numbers are both in the host's memory. A CuPy "
        "array's description is on the host too, but its address points into the device's memory.",
    )
    c.box(16, 40, 380, 214, radius=8)
    c.box(436, 40, 188, 214, radius=8)
    c.text(206, 22, "host memory", bold=True)
    c.text(530, 22, "device memory", bold=True)
    for top, name, colour, data in ((56, "table", BLUE, 240), (156, "table_gpu", ORANGE, 460)):
        c.box(32, top, 140, 82, fill=PAPER, stroke=colour, radius=6)
        c.text(102, top + 17, name, mono=True, bold=True, colour=dark(colour), size=15)
        c.text(102, top + 42, "shape, dtype", size=15)
        c.text(102, top + 64, "address", size=15)
        c.dot(152, top + 64)
        c.arrow((152, top + 64), (data - 4, top + 64), colour=INK)
        c.grid(data, top + 6, 5, 10, 14, fill=tint(colour, 0.5))
    c.arrow((386, 86), (530, 86), (530, 156), dashed=True)
    c.text(530, 70, "cp.asarray copies", size=14, colour=MUTED)
    return c


def waiting() -> Canvas:
    c = Canvas(
        290,
        "Two timelines of four steps. When Python never asks for a value, its launches overlap "
        "the kernels. When it asks after each step, host and device take turns to stand idle, and "
        "the same work takes more than twice as long.",
    )
    for top, title, period in ((44, "Never asking", 50), (176, "Asking after every step", 132)):
        c.text(16, top - 22, title, anchor="start", bold=True)
        c.text(76, top + 14, "host", anchor="end", size=15)
        c.text(76, top + 68, "device", anchor="end", size=15)
        for step in range(4):
            x, label = 88 + period * step, str(step + 1)
            c.box(x, top, 50, 28, "launch", fill=tint(BLUE, 0.4), stroke=PAPER, size=14)
            c.box(x + 56, top + 54, 50, 28, label, fill=tint(GREEN, 0.5), stroke=PAPER, size=14)
            c.arrow((x + 44, top + 29), (x + 57, top + 53))
            if period > 50:
                c.box(x + 50, top, 82, 28, "waits", stroke=PAPER, size=14)
                c.arrow((x + 106, top + 56), (x + 131, top + 29), colour=RED)
    c.text(356, 112, "kernels run back to back", anchor="start", size=14, colour=MUTED)
    c.text(620, 274, "each red arrow is one number coming back", anchor="end", size=14, colour=RED)
    return c


def temporaries() -> Canvas:
    c = Canvas(
        250,
        "Three kernels make six trips between memory and the chip, and leave two temporary "
        "arrays. One fused kernel does the same three operations with two trips.",
    )
    c.box(12, 46, 616, 56, radius=8)
    c.box(12, 160, 616, 76, radius=8)
    c.text(196, 24, "Three kernels, six trips", bold=True)
    c.text(520, 24, "One kernel, two trips", bold=True)
    arrays = ((58, "x"), (150, "temporary"), (242, "temporary"), (334, "out"))
    for x, name in (*arrays, (468, "x"), (580, "out")):
        colour = RED if name == "temporary" else BLUE
        c.grid(x - 36, 174, 1, 6, (12, 24), fill=tint(colour, 0.5))
        c.text(x, 216, name, size=14)
    kernels = ((104, 70, "÷ 30"), (196, 70, "tanh"), (288, 70, "× 30"), (524, 170, "÷, tanh, ×"))
    for x, width, name in kernels:
        c.box(x - width / 2, 58, width, 32, name, fill=tint(GREEN, 0.4), stroke="none", radius=4)
        reach = 38 if width < 100 else 58
        c.arrow((x - reach, 172), (x - reach + 22, 92), colour=INK)
        c.arrow((x + reach - 22, 92), (x + reach, 172), colour=INK)
    c.text(401, 74, "chip", size=14, colour=MUTED)
    c.text(401, 216, "memory", size=14, colour=MUTED)
    return c
