"""Diagrams for the cuDNN guide's page on custom graphs."""

import math

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, MUTED, ORANGE, RED, dark, tint


def cut() -> Canvas:
    canvas = Canvas(
        310,
        "A timeline of three blocks that share one row of logits. They run at different times, "
        "and each adds its share to the row's total, which grows from 5 to 7 to 11. Only after "
        "the first graph ends is the total complete, so the subtraction goes in a second graph.",
    )
    canvas.text(250, 24, "graph 1: logits and totals", bold=True)
    canvas.text(530, 24, "graph 2: subtract", bold=True)
    for block, (start, share, total) in enumerate(((280, 4, 11), (160, 2, 7), (100, 5, 5))):
        y = 50 + 46 * block
        canvas.text(16, y + 16, f"block {block}", size=15, anchor="start")
        canvas.box(start, y, 110, 32, f"adds {share}", fill=tint(BLUE, 0.3), size=15)
        canvas.box(468, y, 130, 32, "z \N{MINUS SIGN} log 11", fill=tint(GREEN, 0.3), size=15)
        end = start + 110
        canvas.arrow((end, y + 32), (end, 210), colour=dark(ORANGE), dashed=True)
        fill = tint(ORANGE, 0.7 if block == 0 else 0.25)
        canvas.box(end - 22, 214, 44, 32, str(total), fill=fill)
    canvas.text(16, 230, "the row's total", size=15, anchor="start")
    canvas.line((436, 42), (436, 256), colour=RED, thickness=2.5, dashed=True)
    canvas.text(436, 268, "the cut", colour=dark(RED), size=15, bold=True)
    canvas.arrow((414, 230), (533, 230), (533, 180), colour=dark(ORANGE))
    canvas.arrow((100, 290), (598, 290))
    canvas.text(16, 290, "time", size=15, anchor="start", colour=MUTED)
    return canvas


def walk() -> Canvas:
    canvas = Canvas(
        250,
        "One Triton program walks along a whole row of logits in three pieces. It carries the "
        "largest value so far, which goes from 4 to 9 and stays 9, with a total of 1.20, "
        "then 1.03, then 1.17. At the end it picks out the target word's logit, 7, and writes one "
        "score: 7 minus 9 minus the logarithm of 1.17, which is about minus 2.16.",
    )
    values = (1, 4, 0, 2, 3, 9, 5, 1, 2, 0, 7, 3)
    row = canvas.grid(
        24,
        60,
        1,
        12,
        40,
        fill=lambda _, c: tint(ORANGE, 0.7) if c == 10 else tint(BLUE, 0.25),
        label=lambda _, c: values[c],
        size=16,
    )
    canvas.text(24, 34, "one row, one program", bold=True, anchor="start")
    canvas.text(444, 44, "target", size=14, colour=dark(ORANGE))
    for piece in range(3):
        x = 104 + 160 * piece
        canvas.outline(row, 0, 4 * piece, 1, 4, colour=MUTED)
        canvas.arrow((x, 104), (x, 142))
        seen = values[: 4 * piece + 4]
        peak = max(seen)
        total = sum(math.exp(z - peak) for z in seen)
        state = f"peak {peak}\ntotal {total:.2f}"
        canvas.box(x - 58, 146, 116, 54, state, fill=tint(GREEN, 0.2), radius=8, size=15)
        canvas.arrow((x + 62, 173), (x + (98 if piece < 2 else 112), 173))
    score = values[10] - peak - math.log(total)
    canvas.box(540, 153, 80, 40, f"\N{MINUS SIGN}{-score:.2f}", fill=tint(RED, 0.4))
    canvas.text(
        560, 224, f"7 \N{MINUS SIGN} 9 \N{MINUS SIGN} log {total:.2f}", size=15, colour=MUTED
    )
    canvas.arrow((470, 44), (580, 44), (580, 149), colour=dark(ORANGE))
    canvas.text(264, 224, "two numbers, carried on the chip", size=15, colour=MUTED)
    return canvas
