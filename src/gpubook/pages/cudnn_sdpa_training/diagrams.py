"""The diagrams of the guide's page on training with attention."""

import math

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import FAINT, INK, MUTED, SCORES, SKY, tint


def stats() -> Canvas:
    c = Canvas(
        316,
        "The forward pass boils each row of scores down to one number, its log-sum-exp, and saves "
        "only that column: the scores 2, 1 and 1 give 2.55. The backward pass computes a tile of "
        "scores again, subtracts those numbers and exponentiates. The score 2 gives the weight "
        "0.58, with no need for the rest of its row.",
    )
    scores = ((1,), (0, 2), (2, 1, 1), (1, 0, 1, 2))
    logs = [math.log(sum(map(math.exp, row))) for row in scores]
    cell = (42, 36)
    forward = c.grid(
        16,
        48,
        4,
        4,
        cell,
        fill=lambda i, j: tint(SCORES, 0.3) if j <= i else FAINT,
        label=lambda i, j: scores[i][j] if j <= i else "",
    )
    saved = c.grid(
        292, 48, 4, 1, (52, 36), fill=tint(INK, 0.2), label=lambda i, _: f"{logs[i]:.2f}"
    )
    backward = c.grid(
        456,
        48,
        4,
        4,
        cell,
        fill=lambda i, j: tint(SCORES, 0.7) if j < 2 <= i else FAINT,
        label=lambda i, j: f"{math.exp(scores[i][j] - logs[i]):.2f}" if j < 2 <= i else "",
    )
    c.outline(forward, 2, 0, 1, 4)
    c.outline(saved, 2, 0)
    c.outline(backward, 2, 0)
    for start, end, words in (
        (forward, saved, "log of the\nsum of exp"),
        (saved, backward, "exp of\nscore − stat"),
    ):
        c.arrow((start.right + 6, 138), (end.left - 6, 138), colour=INK)
        c.text((start.right + end.left) / 2, 112, words, size=14)
    for grid, title, note in (
        (forward, "Forward", "n × n scores,\nnever stored"),
        (saved, "Stats", "n numbers,\nsaved"),
        (backward, "Backward", "weights made again,\na tile at a time"),
    ):
        c.text(grid.middle[0], 26, title, bold=True)
        c.text(grid.middle[0], 222, note, size=15, colour=MUTED)
    c.text(320, 270, f"The framed stat is log(exp 2 + exp 1 + exp 1) = {logs[2]:.2f}.", size=15)
    weight = f"exp(2 − {logs[2]:.2f}) = {math.exp(2 - logs[2]):.2f}"
    c.text(320, 294, f"The framed weight is {weight}.", size=15)
    return c


def ragged() -> Canvas:
    c = Canvas(
        300,
        "Three sequences of 8, 2 and 4 tokens. Padded, they take 24 slots, 10 of them empty. "
        "Packed end to end they take 14, and start at tokens 0, 8 and 10. With 512 numbers a "
        "token, the ragged offsets are 0, 4096, 5120 and 7168.",
    )
    lengths, fills = (8, 2, 4), (tint(SKY, 0.8), tint(MUTED, 0.45), tint(SKY, 0.35))
    c.text(16, 62, "Padded", bold=True, anchor="start")
    c.grid(
        128,
        20,
        3,
        8,
        (34, 28),
        fill=lambda row, j: fills[row] if j < lengths[row] else FAINT,
        label=lambda row, j: "ABC"[row] if j < lengths[row] else "",
    )
    c.text(
        416,
        62,
        "sequences A, B and C:\n10 of 24 slots hold nothing",
        size=15,
        colour=MUTED,
        anchor="start",
    )
    owners = [row for row, n in enumerate(lengths) for _ in range(n)]
    c.text(16, 160, "Ragged", bold=True, anchor="start")
    c.grid(
        128,
        146,
        1,
        14,
        (34, 28),
        fill=lambda _, j: fills[owners[j]],
        label=lambda _, j: "ABC"[owners[j]],
    )
    c.text(16, 222, "start", size=15, colour=MUTED, anchor="start")
    c.text(16, 252, "offset", size=15, bold=True, anchor="start")
    for start in (0, 8, 10, 14):
        x = 128 + 34 * start
        c.arrow((x, 208), (x, 178), colour=INK)
        c.text(x, 222, str(start), size=15, colour=MUTED)
        c.text(x, 252, str(512 * start), size=15, bold=True)
    c.text(366, 282, "offset = start × heads × dim, here start × 4 × 128", size=15, colour=MUTED)
    return c
