"""The diagrams of the lab on the roofline."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, INK, MUTED, ORANGE, SKY, dark, tint


def clocks() -> Canvas:
    c = Canvas(
        330,
        "Three jobs that move the same bytes and do more and more arithmetic. Each ends when the "
        "longer of its two bars does, so the time stays the same until the arithmetic overtakes "
        "the memory.",
    )
    left, memory = 180, 220
    for i, (title, arithmetic) in enumerate(
        (("memory-bound", 120), ("at the ridge", 220), ("compute-bound", 390))
    ):
        y, end = 22 + 90 * i, left + max(memory, arithmetic)
        c.text(left - 16, y + 31, title, bold=True, anchor="end")
        c.box(left, y, memory, 30, "bytes ÷ bandwidth", fill=tint(SKY, 0.6), stroke="none", size=15)
        c.box(
            left,
            y + 32,
            arithmetic,
            30,
            "FLOPs ÷ peak",
            fill=tint(GREEN, 0.5),
            stroke="none",
            size=15,
        )
        c.line((end, y - 6), (end, y + 68), colour=INK, thickness=2)
        c.text(end + 8, y + 31, "done", size=15, anchor="start")
    c.arrow((left, 296), (570, 296))
    c.text(598, 296, "time", size=15, colour=MUTED)
    return c


def reuse() -> Canvas:
    c = Canvas(
        290,
        "Three tokens and one row of weights. A token at a time, the row travels from memory to "
        "the chip three times. As a batch it travels once and meets all three tokens there.",
    )
    c.box(12, 42, 616, 104, stroke="none", radius=8)
    c.box(12, 196, 616, 82, stroke="none", radius=8)
    c.text(22, 58, "chip", size=15, anchor="start", colour=MUTED)
    c.text(22, 262, "memory", size=15, anchor="start", colour=MUTED)
    for middle, title, trips in ((196, "a token at a time", 3), (490, "as a batch", 1)):
        c.text(middle, 22, title, bold=True)
        c.grid(middle - 36, 208, 5, 6, 12, fill=lambda i, _: tint(ORANGE, 1 if i == 0 else 0.3))
        c.text(middle + 52, 238, "w", colour=dark(ORANGE), bold=True)
        for token in range(3):
            x = middle + 90 * (token - 1)
            c.text(x, 60, f"x[{token}]", mono=True, size=14, colour=BLUE)
            c.grid(x - 36, 72, 1, 6, 12, fill=tint(BLUE, 0.7))
            home = x if trips == 3 else middle
            c.line((x, 87), (home, 119))
            if trips == 3 or token == 1:
                c.grid(home - 36, 122, 1, 6, 12, fill=ORANGE)
                start = (middle + 24 * (token - 1), 204)
                c.arrow(start, (home, 139), colour=ORANGE, thickness=4)
    return c
