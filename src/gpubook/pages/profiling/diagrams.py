"""The diagrams of the lab on profiling."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import FAINT, GREEN, INK, MUTED, PAPER, RED, RULE, SKY, tint

_LAUNCH, _KERNEL, _WAIT = tint(SKY, 0.7), tint(GREEN, 0.6), tint(RED, 0.5)


def patterns() -> Canvas:
    c = Canvas(
        400,
        "Three timelines. In the first, launches run ahead and long kernels fill the GPU's row. In "
        "the second, short kernels leave gaps between launches. In the third, the CPU waits for "
        "each kernel, and the GPU then waits for the next launch.",
    )
    left, launch = 66, 60
    for top, title, period, kernel in (
        (22, "1. The GPU is the limit", launch, 122),
        (138, "2. Launching is the limit", launch, 14),
        (254, "3. They take turns", 136, 70),
    ):
        c.text(16, top, title, bold=True, anchor="start")
        for y, name in ((top + 16, "CPU"), (top + 60, "GPU")):
            c.text(left - 8, y + 14, name, size=15, anchor="end")
            c.box(left, y, 558, 28, stroke="none")
        free = 0
        for i in range(8 if kernel < launch else 4):
            x = left + period * i
            start = max(x + launch, free)
            free = start + kernel
            c.box(x, top + 16, launch, 28, str(i + 1), fill=_LAUNCH, stroke=PAPER, size=14)
            c.box(start, top + 60, kernel, 28, str(i + 1), fill=_KERNEL, stroke=PAPER, size=14)
            c.line((x + launch, top + 44), (start, top + 60), thickness=1)
            if period > launch:
                c.box(x + launch, top + 16, period - launch, 28, fill=_WAIT, stroke=PAPER)
    entries = ((_LAUNCH, "launching"), (_KERNEL, "a kernel"), (_WAIT, "waiting"), (FAINT, "free"))
    for i, entry in enumerate(entries):
        c.legend(left + 140 * i, 374, [entry])
    return c


def busy() -> Canvas:
    c = Canvas(
        220,
        "Four kernels on two streams, whose lengths add up to 11. Two of them overlap others, so "
        "the GPU is busy for only 8 of the 10 units of time.",
    )
    left, unit = 100, 50
    for y, name, intervals, fill in (
        (22, "stream 1", ((0, 5), (8, 10)), _KERNEL),
        (60, "stream 2", ((1, 2), (3, 6)), _KERNEL),
        (124, "busy", ((0, 6), (8, 10)), RULE),
    ):
        c.text(left - 10, y + 15, name, size=15, anchor="end")
        c.box(left, y, 10 * unit, 30, stroke="none")
        for start, end in intervals:
            words = f"({start}, {end})" if fill == _KERNEL else str(end - start)
            width = unit * (end - start)
            c.box(left + unit * start, y, width, 30, words, fill=fill, stroke=PAPER, size=15)
    c.line((left, 172), (left + 10 * unit, 172))
    for time in range(11):
        c.line((left + unit * time, 172), (left + unit * time, 178))
        c.text(left + unit * time, 192, str(time), size=14, colour=MUTED)
    c.text(left - 18, 192, "time", size=14, colour=MUTED, anchor="end")
    return c


def triage() -> Canvas:
    c = Canvas(
        290,
        "Three pairs of gauges. Busy memory with idle SMs means move fewer bytes. Busy SMs with "
        "idle memory means use fewer or faster instructions. When both are idle, the kernel needs "
        "more work in flight.",
    )
    c.text(54, 50, "100%", size=14, colour=MUTED, anchor="end")
    c.text(54, 200, "0%", size=14, colour=MUTED, anchor="end")
    c.text(40, 125, "how busy", size=14, colour=MUTED, rotate=-90)
    for i, (title, levels, cure) in enumerate(
        (
            ("limited by memory", (0.2, 0.9), "move fewer bytes"),
            ("limited by the SMs", (0.9, 0.15), "use fewer or\nfaster instructions"),
            ("mostly waiting", (0.12, 0.15), "put more work\nin flight"),
        )
    ):
        middle = 128 + 204 * i
        c.text(middle, 24, title, bold=True)
        for x, name, level, fill in zip(
            (middle - 62, middle + 10), ("SMs", "memory"), levels, (_KERNEL, _LAUNCH), strict=True
        ):
            c.box(x, 50, 52, 150, stroke="none")
            c.box(x, 200 - 150 * level, 52, 150 * level, fill=fill, stroke="none")
            c.line((x - 4, 50), (x + 56, 50), colour=INK, dashed=True)
            c.text(x + 26, 216, name, size=15, colour=MUTED)
        c.text(middle, 256, cure, size=15)
    return c
