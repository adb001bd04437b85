"""The diagrams of the lab "Bank conflicts"."""

from collections.abc import Callable

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, PAPER, RED, dark, tint


def queues() -> Canvas:
    c = Canvas(
        290,
        "Eight lanes queue at eight banks. Three lanes want word 2 and share one broadcast. "
        "Words 5, 13 and 21 are all in bank 5, so the load takes three passes.",
    )
    wanted = (0, 2, 2, 2, 5, 21, 13, 7)
    c.text(
        16,
        24,
        "lanes, and the word that each wants (a model with 8 banks)",
        anchor="start",
        size=15,
        colour=MUTED,
    )
    c.grid(100, 236, 1, 8, (66, 32), fill=tint(MUTED, 0.25), label=lambda _, j: f"bank {j}")
    for turn in range(3):
        c.text(88, 214 - 36 * turn, f"pass {turn + 1}", anchor="end", size=15)
    for lane, word in enumerate(wanted):
        colour = RED if word % 8 == 5 else GREEN
        x, y = 133 + 66 * (word % 8), 214 - 36 * (word // 8)
        c.box(113 + 66 * lane, 44, 40, 28, str(word), fill=tint(colour), stroke="none", radius=14)
        start = 133 + 66 * lane
        if colour == RED and start != x:  # come in from the side, past the rest of the queue
            c.arrow((start, 74), (start, y), (x + (26 if start > x else -26), y), colour=colour)
        else:
            c.arrow((start, 74), (x + (start - x) / 6, y - 16), colour=colour)
        c.box(x - 25, y - 15, 50, 30, str(word), fill=tint(colour, 0.5), stroke="none")
    return c


def layouts() -> Canvas:
    c = Canvas(
        346,
        "Where one column of a tile is kept. In the plain layout it lies in a single bank. With "
        "padding it lies on a diagonal, but spills into a ninth line of memory. The layout to "
        "be found must reach every bank with no extra words.",
    )

    def frame(left: float, title: str, note: str) -> None:
        c.text(left + 84, 24, title, bold=True)
        c.grid(left, 42, 1, 8, 21, fill=tint(MUTED, 0.3), label=lambda _, bank: bank)
        c.text(left + 84, 286, note, size=15, colour=MUTED)

    def panel(left: float, title: str, note: str, place: Callable[[int, int], int]) -> None:
        columns = {place(i, j): j for i in range(8) for j in range(8)}

        def fill(i: int, j: int) -> str:
            column = columns.get(8 * i + j)
            return PAPER if column is None else tint(RED, 0.55) if column == 2 else tint(BLUE, 0.15)

        lines = max(columns) // 8 + 1
        c.grid(left, 70, lines, 8, 21, fill=fill, label=lambda i, j: columns.get(8 * i + j, "·"))
        frame(left, title, note)

    c.text(50, 52, "bank", size=15, anchor="end")
    panel(58, "plain", "64 words; column 2\nis all in one bank", lambda i, j: 8 * i + j)
    panel(256, "padded", "72 words; column 2\nis in every bank", lambda i, j: 9 * i + j)
    frame(454, "yours", "64 words; any column\nis in every bank")
    c.grid(454, 70, 8, 8, 21, fill=FAINT)
    c.text(538, 154, "?", size=48, colour=MUTED)
    c.legend(130, 326, [(tint(RED, 0.55), "column 2 of the tile")])
    c.legend(350, 326, [(PAPER, "a word of padding")])
    c.text(359, 326, "·", size=14)
    return c


def phases() -> Canvas:
    c = Canvas(
        250,
        "The three phases of the running sum. While copying in and out, a warp's lanes lie along "
        "a row of the tile. In the middle each lane walks along its own row, so the warp touches "
        "a column. A barrier stands between the phases.",
    )
    for left, title, down in (
        (20, "copy in", False),
        (240, "add up", True),
        (460, "copy out", False),
    ):
        grid = c.grid(left, 44, 8, 8, 20)
        for lane in range(8):
            x, y = grid.centre(*((lane - 0.5, 1.5) if down else (1.5, lane - 0.5)))
            fill = tint(ORANGE, 0.6) if down else tint(BLUE, 0.45)
            c.box(x, y, 20, 20, str(lane), fill=fill, stroke=PAPER, size=14)
            if down:
                c.arrow(grid.centre(lane, 2.7), grid.centre(lane, 5.5), thickness=1)
        c.text(left + 80, 24, title, bold=True)
        c.text(left + 80, 226, f"lanes in a {'column' if down else 'row'}", size=15)
    for x in (210, 430):
        c.line((x, 44), (x, 204), colour=RED, dashed=True)
        c.text(x, 24, "barrier", colour=dark(RED), size=14)
    return c
