"""The diagrams of the lab "Occupancy and pipelining"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, INK, MUTED, ORANGE, PAPER, PURPLE, RED, RULE, tint

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE)


def belt() -> Canvas:
    c = Canvas(
        300,
        "Three belts of equal length from memory to an SM. One warp with one load leaves the belt "
        "nearly empty. Four warps with one load each, and one warp with four loads, both carry "
        "four times as much.",
    )
    c.bracket((110, 38), (550, 38), "the latency: the same for all three")
    c.box(16, 56, 90, 228, "memory", radius=8)
    c.box(554, 56, 70, 228, "SM", radius=8)
    belts = (
        ("one warp, one load", (BLUE,)),
        ("four warps, one load each", _COLOURS),
        ("one warp, four loads", (BLUE,) * 4),
    )
    for row, (name, loads) in enumerate(belts):
        y = 112 + 78 * row
        c.text(120, y - 42, name, anchor="start", size=15)
        c.arrow((110, y), (550, y), colour=RULE, thickness=4)
        for place, colour in enumerate(loads):
            fill = tint(colour, 0.5)
            c.box(136 + 100 * place, y - 28, 70, 25, "128 B", fill=fill, stroke="none", size=14)
    return c


def stages() -> Canvas:
    c = Canvas(
        320,
        "Timelines of four tiles, each of which travels for two units of time and is worked on "
        "for one. With one buffer they take twelve units. With three buffers the journeys overlap "
        "the work, and they take six.",
    )
    left, unit = 92, 44
    for top, buffers, title in ((42, 1, "One stage"), (138, 3, "Three stages")):
        c.text(16, top - 20, title, anchor="start", bold=True)
        for buffer in range(buffers):
            c.text(82, top + 36 * buffer + 15, f"buffer {buffer}", anchor="end", size=15)
        done = [0] * buffers
        for tile, colour in enumerate(_COLOURS):
            asked, y = done[-buffers], top + 36 * (tile % buffers)
            start = max(asked + 2, done[-1])
            done.append(start + 1)
            c.line((left + unit * asked, y + 15), (left + unit * start, y + 15), dashed=True)
            pale, strong = tint(colour, 0.18), tint(colour, 0.7)
            c.box(left + unit * asked, y, 2 * unit, 30, f"tile {tile}", fill=pale, size=14)
            c.box(left + unit * start, y, unit, 30, "work", fill=strong, stroke=PAPER, size=14)
    c.box(412, 142, 44, 22, "tile", fill=tint(BLUE, 0.18), size=14)
    c.line((412, 189), (456, 189), dashed=True)
    c.box(412, 214, 44, 22, "work", fill=tint(BLUE, 0.7), stroke=PAPER, size=14)
    for row, meaning in enumerate(("on its way", "waiting in its buffer", "being worked on")):
        c.text(466, 153 + 36 * row, meaning, size=15, anchor="start")
    c.line((left, 266), (left + 12 * unit, 266))
    for time in range(13):
        c.line((left + unit * time, 266), (left + unit * time, 272))
        c.text(left + unit * time, 286, str(time), size=14, colour=MUTED)
    c.text(76, 286, "time", anchor="end", size=14, colour=MUTED)
    return c


def budget() -> Canvas:
    c = Canvas(
        250,
        "The 228 KiB of shared memory of an H100's SM, filled with stages of 32 KiB. It has room "
        "for three blocks of two stages, two blocks of three, or one block of four.",
    )
    left, per_kib = 92, 2.0
    c.bracket((left, 40), (left + 228 * per_kib, 40), "an H100's SM: 228 KiB of shared memory")
    for row, depth in enumerate((2, 3, 4)):
        y, size = 56 + 54 * row, 32 * depth + 1  # the system keeps 1 KiB for each block
        c.text(left - 10, y + 19, f"{depth} stages", anchor="end", size=15)
        c.box(left, y, 228 * per_kib, 38)
        for block in range(228 // size):
            x, fill = left + size * per_kib * block, tint(_COLOURS[block], 0.5)
            cell = (32 * per_kib, 38)
            stack = c.grid(x, y, 1, depth, cell, fill=fill, label=lambda *_: "32 KiB")
            c.outline(stack, 0, 0, 1, depth, colour=INK)
    x = left + 129 * per_kib
    c.box(x, 164, 129 * per_kib, 38, fill="none", stroke=RED, dashed=True)
    c.text(x + 99, 183, "no room for a second", size=15)
    note = "Each cell is a stage, and each colour a block. Registers may set a lower limit."
    c.text(320, 228, note, size=15, colour=MUTED)
    return c
