"""The diagrams of the lab "Threads, blocks and warps"."""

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
    dark,
    tint,
)


def roll_call() -> Canvas:
    c = Canvas(
        270,
        "Two blocks of 40 threads. Each is cut into a full warp of 32 and a second warp with 8 "
        "threads and 24 empty lanes.",
    )
    for block, colour in enumerate((BLUE, ORANGE)):
        top = 14 + 126 * block
        c.box(12, top, 616, 116, fill=PAPER, stroke=colour, radius=8)
        c.text(32, top + 58, f"block {block}", colour=dark(colour), bold=True, rotate=-90)
        for warp, threads in enumerate((32, 8)):
            y, first = top + 28 + 50 * warp, 40 * block + 32 * warp
            c.text(100, y + 12, f"warp {warp}", anchor="end", size=15)
            lanes = c.grid(108, y, 1, 32, (16, 24))
            c.grid(108, y, 1, threads, (16, 24), fill=tint(colour, 0.6))
            c.text(108, y - 11, f"i = {first}", anchor="start", size=14)
            c.text(108 + 16 * threads, y - 11, str(first + threads - 1), anchor="end", size=14)
        c.text(*lanes.centre(0, 19.5), "24 empty lanes", size=14, colour=MUTED)
    return c


def two_axes() -> Canvas:
    c = Canvas(
        350,
        "A matrix of 5 rows and 7 columns under a grid of 2 by 2 blocks, each 4 threads wide and "
        "3 high. Threads beyond the right and bottom edges are spare. The thread at row 3, column "
        "5 owns place 3 times 7 plus 5, or 26, in memory.",
    )

    def fill(row: int, column: int) -> str:
        if row >= 5 or column >= 7:
            return FAINT
        colour = (BLUE, ORANGE, GREEN, PURPLE)[2 * (row // 3) + column // 4]
        return tint(colour, 0.9 if (row, column) == (3, 5) else 0.35)

    def place(row: int, column: int) -> object:
        return 7 * row + column if row < 5 and column < 7 else ""

    threads = c.grid(50, 50, 6, 8, 34, fill=fill, label=place)
    for block in range(4):
        c.outline(threads, 3 * (block // 2), 4 * (block % 2), 3, 4, colour=MUTED)
    c.arrow((50, 36), (322, 36))
    c.text(186, 20, "x: columns", size=15)
    c.arrow((36, 50), (36, 254))
    c.text(20, 152, "y: rows", size=15, rotate=-90)
    c.text(346, 70, "a grid of (2, 2) blocks,\neach of (4, 3) threads", anchor="start")
    c.text(346, 130, "Thread (1, 0) of block (1, 1):", anchor="start", bold=True)
    sums = "column = 1 × 4 + 1 = 5\nrow    = 1 × 3 + 0 = 3\nplace  = 3 × 7 + 5 = 26"
    c.text(346, 176, sums, anchor="start", mono=True, size=15)
    c.legend(346, 238, [(FAINT, "a spare thread")])
    memory = c.grid(40, 288, 1, 35, (16, 24), fill=lambda _, i: fill(i // 7, i % 7))
    for row in range(5):
        c.outline(memory, 0, 7 * row, 1, 7, colour=MUTED)
        c.text(memory.centre(0, 7 * row + 3)[0], 328, f"row {row}", size=14)
    c.text(40, 275, "in memory", anchor="start", size=14, colour=MUTED)
    c.text(memory.centre(0, 26)[0], 276, "26", bold=True, colour=INK, size=14)
    return c


def slowest_lane() -> Canvas:
    c = Canvas(
        270,
        "The same 64 threads in two orders. With the long-running threads scattered, both warps "
        "make eight turns and most lanes wait. With them together, one warp makes eight turns and "
        "the other two.",
    )
    mixed = [8 if i % 7 == 3 else 1 + i % 2 for i in range(64)]
    for top, title, steps in ((40, "Scattered", mixed), (160, "Like with like", sorted(mixed))):
        warps = [steps[:32], steps[32:]]
        total = " + ".join(str(max(warp)) for warp in warps)
        c.text(36, top - 18, f"{title}: {total} turns", anchor="start", bold=True)
        c.text(18, top + 32, "turns", size=14, colour=MUTED, rotate=-90)
        for number, warp in enumerate(warps):
            left = 36 + 300 * number
            c.text(left + 288, top - 12, f"warp {number}", size=14, colour=MUTED, anchor="end")
            c.grid(left, top, max(warp), 32, (9, 9), fill=tint(RED, 0.18))
            for lane, turns in enumerate(warp):
                c.grid(left + 9 * lane, top, turns, 1, (9, 9), fill=tint(BLUE, 0.85))
    c.legend(170, 252, [(tint(BLUE, 0.85), "a lane at work")])
    c.legend(340, 252, [(tint(RED, 0.18), "a lane that waits")])
    return c
