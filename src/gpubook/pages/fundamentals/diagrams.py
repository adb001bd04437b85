"""The diagrams of chapter 1, GPU fundamentals."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PAPER,
    PURPLE,
    RED,
    RULE,
    SKY,
    dark,
    tint,
)

_BLOCKS = (BLUE, ORANGE, GREEN)


def scale_add() -> Canvas:
    c = Canvas(
        250,
        "Eight columns, each of which doubles one element of x and adds one element of y. "
        "No column uses anything from another.",
    )
    x, y = (3, 1, 4, 1, 5, 9, 2, 6), (2, 7, 1, 8, 2, 8, 1, 8)
    for top, name in ((24, "x"), (104, "y"), (190, "2x + y")):
        c.text(82, top + 18, name, anchor="end", bold=True)
    for i in range(8):
        left, strength = 104 + 65 * i, 0.55 if i == 2 else 0.25
        if i == 2:
            c.box(left - 8, 14, 60, 222, fill="none", stroke=INK, radius=8, dashed=True)
        cells = ((24, x[i], BLUE), (104, y[i], ORANGE), (190, 2 * x[i] + y[i], RED))
        for top, value, colour in cells:
            c.box(left, top, 44, 36, str(value), fill=tint(colour, strength), stroke="none")
        c.text(left + 22, 82, "× 2 +", size=14, colour=MUTED)
        c.arrow((left + 22, 146), (left + 22, 185))
    return c


def chips() -> Canvas:
    c = Canvas(
        372,
        "A CPU and a GPU, in outline. The CPU has a few large cores that are mostly control and "
        "cache. The GPU has many small SMs that are mostly arithmetic units.",
    )
    control, cache, arithmetic = tint(PURPLE, 0.55), tint(SKY, 0.45), tint(GREEN, 0.75)
    for left, title in ((16, "CPU: a few quick workers"), (330, "GPU: a vast, patient crowd")):
        c.text(left + 147, 24, title, bold=True)
        c.box(left, 44, 294, 250, radius=8)
    for core in range(4):
        x, y = 26.0 + 141 * (core % 2), 54 + 90 * (core // 2)
        c.box(x, y, 78, 50, fill=control, stroke=PAPER)
        c.box(x, y + 50, 133, 32, fill=cache, stroke=PAPER)
        c.grid(x + 78, y, 4, 4, (13.75, 12.5), fill=arithmetic)
    c.box(26, 234, 274, 50, fill=cache, stroke="none")
    for sm in range(24):
        x, y = 340 + 46.5 * (sm % 6), 54 + 52 * (sm // 6)
        c.box(x, y, 42, 4, fill=control, stroke="none")
        c.grid(x, y + 4, 5, 6, 7, fill=arithmetic)
        c.box(x, y + 39, 42, 7, fill=cache, stroke="none")
    c.box(340, 264, 274, 20, fill=cache, stroke="none")
    for x, y, width, height, name in ((26, 144, 133, 82, "a core"), (340, 210, 42, 46, "an SM")):
        c.box(x - 2, y - 2, width + 4, height + 4, fill="none", stroke=INK, thickness=2)
        c.line((x + 21, y + height + 2), (x + 21, 302), colour=INK)
        c.text(x + 21, 314, name, size=15)
    c.legend(60, 350, [(arithmetic, "arithmetic")])
    c.legend(200, 350, [(control, "deciding what to do next")])
    c.legend(430, 350, [(cache, "memory on the chip")])
    return c


def host_and_device() -> Canvas:
    c = Canvas(
        300,
        "The host and the device each have their own memory. Arrays cross a narrow link between "
        "them, while the path from the device's memory to its SMs is very wide.",
    )
    for left, title in ((16, "host"), (394, "device")):
        c.box(left, 40, 230, 244, radius=8)
        c.text(left + 115, 22, title, bold=True)
        c.box(left + 14, 172, 202, 100, fill=PAPER, radius=4)
    c.box(66, 56, 130, 56, "CPU\nruns Python", fill=tint(PURPLE, 0.4), stroke="none", size=15)
    c.grid(413, 56, 4, 12, (16, 14), fill=tint(GREEN, 0.6))
    c.box(120, 112, 22, 60, fill=RULE, stroke="none")
    c.box(424, 112, 170, 60, "a very wide path\nto the SMs", fill=RULE, stroke="none", size=14)
    for row, (name, colour) in enumerate((("x", BLUE), ("y", ORANGE), ("out", RED))):
        top = 183 + 28 * row
        c.text(72, top + 10, name, anchor="end", mono=True, size=14)
        c.grid(82, top, 1, 7, 20, fill=tint(colour, 0.5))
        c.grid(416, top, 1, 6, 20, fill=tint(colour, 0.5))
        c.text(542, top + 10, f"{name}_gpu", anchor="start", mono=True, size=14)
    c.arrow((200, 84), (408, 84), colour=INK, dashed=True)
    c.text(320, 68, "orders", size=15)
    c.arrow((234, 207), (406, 207), colour=INK, thickness=2)
    c.text(320, 191, "cp.asarray(x)", mono=True, size=14)
    c.arrow((406, 249), (234, 249), colour=INK, thickness=2)
    c.text(320, 233, "out_gpu.get()", mono=True, size=14)
    c.text(320, 272, "a narrow link", size=14, colour=MUTED)
    return c


def grid() -> Canvas:
    c = Canvas(
        290,
        "A grid of three blocks of four threads covers ten elements. Thread 2 of block 1 takes "
        "element 1 times 4 plus 2, which is 6. The last two threads have no element.",
    )
    c.bracket((76, 40), (616, 40), "the grid")
    c.text(66, 112, "thread", anchor="end", size=15)
    c.text(66, 210, "element", anchor="end", size=15)
    for block, colour in enumerate(_BLOCKS):
        left = 76 + 184 * block
        c.box(left, 52, 172, 88, fill=tint(colour, 0.12), stroke=colour, radius=8)
        c.text(left + 86, 72, f"block {block}", colour=dark(colour), bold=True)
        for thread in range(4):
            i, x = 4 * block + thread, left + 26 + 40 * thread
            fill, target = tint(colour, 0.85 if i == 6 else 0.45), 126 + 40 * i
            c.dot(x, 112, 16, fill=fill if i < 10 else RULE)
            c.text(x, 112, str(thread))
            if i < 10:
                pen = INK if i == 6 else tint(colour, 0.8)
                c.arrow((x, 130), (target, 188), colour=pen, thickness=2.5 if i == 6 else 1.5)
                c.box(target - 20, 190, 40, 40, str(i), fill=fill, stroke=PAPER)
    c.text(574, 172, "spare: these\ndo nothing", size=14, colour=MUTED)
    c.text(340, 260, "element = block × block size + thread,  so  6 = 1 × 4 + 2")
    return c


def queue() -> Canvas:
    c = Canvas(
        270,
        "A timeline of host and device. Python makes four short launches and reaches the end of "
        "its loop while the device is still on the first kernel. Only synchronising, or a pair of "
        "events in the stream, covers all four kernels.",
    )
    c.text(70, 92, "host", anchor="end", bold=True)
    c.text(70, 182, "device", anchor="end", bold=True)
    for i, colour in enumerate((*_BLOCKS, PURPLE)):
        launch, kernel, fill = 84 + 26 * i, 116 + 124 * i, tint(colour, 0.5)
        c.box(launch, 76, 26, 32, str(i + 1), fill=fill, stroke=PAPER, size=14)
        c.box(kernel, 166, 124, 32, f"kernel {i + 1}", fill=fill, stroke=PAPER, size=15)
        c.arrow((launch + 18, 110), (kernel + 4, 163), colour=tint(colour, 0.8))
    c.box(192, 76, 420, 32, "synchronize() waits", dashed=True, size=15)
    c.bracket((84, 68), (188, 68), "launches only", colour=RED)
    c.bracket((84, 36), (612, 36), "the time that the work took", colour=INK)
    for x, name, anchor in ((116, "start event", "start"), (612, "end event", "end")):
        c.line((x, 164), (x, 216), colour=INK, thickness=2)
        c.dot(x, 216, 5)
        c.text(x, 234, name, size=15, anchor=anchor)
    c.arrow((290, 236), (400, 236))
    c.text(345, 252, "time", size=14, colour=MUTED)
    return c


def divergence() -> Canvas:
    c = Canvas(
        330,
        "Two warps meet a branch. When each warp's 32 lanes agree, each runs one side, in three "
        "steps. When their lanes alternate, each runs both sides with half of its lanes off, in "
        "six steps.",
    )
    sides = (tint(BLUE, 0.75), tint(ORANGE, 0.75))
    for top, title, run in ((44, "Each warp agrees", 32), (166, "Each warp is split", 1)):
        c.text(40, top - 20, title, anchor="start", bold=True)
        for warp in range(2):
            way = [(32 * warp + lane) // run % 2 for lane in range(32)]
            steps = [side for side in sorted(set(way)) for _ in range(3)]
            for row, side in enumerate(steps):
                fills = [sides[side] if mine == side else FAINT for mine in way]
                _strip(c, 40 + 296 * warp, top + 17 * row, fills, (9, 17))
            below = top + 17 * len(steps) + 14
            c.text(184 + 296 * warp, below, f"warp {warp}: {len(steps)} steps", size=15)
        c.arrow((26, top), (26, top + 17 * len(steps)))
        c.text(12, top + 24, "time", size=14, colour=MUTED, rotate=-90)
    c.text(624, 24, "a column for each of the 32 lanes", anchor="end", size=14, colour=MUTED)
    for x, entry in ((110, (sides[0], "if side")), (240, (sides[1], "else side"))):
        c.legend(x, 312, [entry])
    c.legend(380, 312, [(FAINT, "lane switched off")])
    return c


def _strip(c: Canvas, x: float, y: float, fills: list[str], cell: tuple[float, float]) -> None:
    c.grid(x, y, 1, len(fills), cell, fill=lambda _, column: fills[column])


def latency() -> Canvas:
    c = Canvas(
        340,
        "A scheduler with one warp works for one step and then idles while the warp waits for "
        "memory. With six warps, each waits just as long, but one is always ready, so the "
        "scheduler never idles.",
    )
    colours, period, steps, width = (*_BLOCKS, PURPLE, RED, SKY), 6, 24, 22
    for top, warps, title in ((42, 1, "One warp"), (144, 6, "Six warps")):
        c.text(16, top - 20, title, anchor="start", bold=True)
        for warp in range(warps):
            y = top + 22 * warp
            c.text(88, y + 9, f"warp {warp}", anchor="end", size=14, colour=MUTED)
            start = 98 + width * warp
            c.line((start, y + 9), (98 + width * steps, y + 9), colour=RULE, dashed=True)
            for step in range(warp, steps, period):
                c.box(98 + width * step, y, width, 18, fill=colours[warp], stroke=PAPER)
        y = top + 22 * warps + 8
        c.text(88, y + 11, "scheduler", anchor="end", size=15)
        busy = [colours[s % period] if s % period < warps else FAINT for s in range(steps)]
        _strip(c, 98, y, busy, (width, 22))
    c.bracket((120, 40), (230, 40), "waits for memory", size=14)
    c.text(626, 108, "idle five steps in six", anchor="end", size=14, colour=MUTED)
    c.text(626, 322, "never idle", anchor="end", size=14, colour=MUTED)
    c.arrow((98, 322), (170, 322))
    c.text(178, 322, "time", anchor="start", size=14, colour=MUTED)
    return c


def occupancy() -> Canvas:
    c = Canvas(
        320,
        "Four resources of an H100's SM, with three blocks moved in. Places for blocks, places "
        "for warps and shared memory have room to spare, but a fourth block's registers would "
        "not fit, so only 24 of 64 warps are present.",
    )
    c.text(320, 24, "Blocks of 256 threads, 80 registers a thread, 16 KiB shared", bold=True)
    resources = (
        ("32 places\nfor blocks", 1 / 32),
        ("64 places\nfor warps", 8 / 64),
        ("65,536\nregisters", 256 * 80 / 65536),
        ("228 KiB of\nshared memory", 17 / 228),
    )
    left, whole = 140, 384
    for row, (name, share) in enumerate(resources):
        y, width = 56 + 56 * row, whole * share
        c.text(left - 12, y + 18, name, anchor="end", size=15)
        c.box(left, y, whole, 36)
        for block, colour in enumerate(_BLOCKS):
            label = f"block {block}" if width > 80 else ""
            c.box(left + width * block, y, width, 36, label, fill=tint(colour, 0.55), stroke=PAPER)
        if 4 * share > 1:
            c.box(left + 3 * width, y, width, 36, fill="none", stroke=RED, dashed=True)
            c.text(
                left + whole + 10,
                y + 18,
                "room for 3,\nnot a fourth",
                anchor="start",
                size=14,
                bold=True,
                colour=dark(RED),
            )
        else:
            c.text(left + whole + 10, y + 18, f"room for {int(1 / share)}", anchor="start", size=15)
    c.text(320, 294, "3 blocks × 8 warps = 24 of the 64 places: an occupancy of 37.5%")
    return c


def attention_blocks() -> Canvas:
    c = Canvas(
        300,
        "Attention's work as tiles: two texts, three heads and eight tiles of tokens make 48 "
        "blocks, which keep only 48 of an H100's 132 SMs busy.",
    )
    c.bracket((104, 46), (296, 46), "length: 8 tiles")
    for text, colour in enumerate(_BLOCKS[:2]):
        top = 54 + 104 * text
        c.text(22, top + 42, f"text {text}", colour=dark(colour), bold=True, rotate=-90)
        for head in range(3):
            c.text(96, top + 28 * head + 12, f"head {head}", anchor="end", size=14)
            c.grid(104, top + 28 * head, 1, 8, 24, fill=tint(colour, 0.35 + 0.25 * head))

    def fill(row: int, column: int) -> str:
        block = 12 * row + column
        return tint(_BLOCKS[block // 24], 0.35 + 0.25 * (block // 8 % 3)) if block < 48 else FAINT

    sms = c.grid(396, 46, 11, 12, 19, fill=fill)
    c.text(sms.middle[0], 28, "an H100's 132 SMs", size=15, colour=MUTED)
    c.text(*sms.centre(7, 5.5), "idle", colour=MUTED)
    c.arrow((308, 146), (386, 146), colour=INK)
    c.text(346, 118, "a block\nfor each", size=14)
    c.text(320, 280, "batch × heads × tiles = 2 × 3 × 8 = 48 blocks")
    return c
