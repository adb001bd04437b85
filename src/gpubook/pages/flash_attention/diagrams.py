"""The diagrams of the lab "Write FlashAttention"."""

import numpy as np

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import FAINT, INK, MUTED, OUT, RULE, SCORES, K, Q, V, dark, tint


def walk() -> Canvas:
    c = Canvas(
        290,
        "Three moments in the life of three programs. Each owns a row of tiles. At any moment only "
        "one tile of scores exists in each row, and all the programs want the same keys and "
        "values. Their running results fill up as they move to the right.",
    )
    for step, left in ((0, 112), (1, 298), (3, 484)):
        c.text(left + 60, 22, f"step {step + 1} of 4", bold=True)
        for top, hue, name in ((44, K, "K"), (64, V, "V")):
            c.grid(left, top, 1, 4, (30, 16), fill=tint(hue, 0.2))
            c.box(left + 30 * step, top, 30, 16, fill=hue, stroke="none")
            c.text(left - 14, top + 8, name, colour=dark(hue), size=14, bold=True)
        c.grid(left - 22, 88, 3, 1, (16, 40), fill=tint(Q, 0.7))
        c.text(left - 14, 222, "Q", colour=dark(Q), size=14, bold=True)
        square = c.grid(left, 88, 3, 4, (30, 40), fill="none", stroke=RULE)
        if step:
            c.grid(left, 88, 3, step, (30, 40), fill=tint(MUTED, 0.2))
        c.grid(left + 30 * step, 88, 3, 1, (30, 40), fill=tint(SCORES, 0.9))
        for row in range(3 if step < 3 else 0):
            c.arrow(square.centre(row, step + 0.55), square.centre(row, step + 1.4), colour=INK)
        c.grid(left + 126, 88, 3, 1, (16, 40), fill=tint(OUT, 0.2 * (step + 1)))
        c.text(left + 134, 222, "acc", colour=dark(OUT), size=14, bold=True)
    for program in range(3):
        c.text(82, 108 + 40 * program, f"program {program}", anchor="end", size=14)
    c.legend(40, 262, [(tint(SCORES, 0.9), "BM × BN scores, on the chip")])
    c.legend(290, 262, [(tint(MUTED, 0.2), "used and forgotten")])
    c.legend(480, 262, [("none", "not yet made")])
    return c


def shapes() -> Canvas:
    c = Canvas(
        370,
        "The shapes and types in one step. Float16 queries times transposed keys give float32 "
        "scores, whose rows reduce to one top for each query. The terms, rounded to float16, times "
        "the values are added to the float32 accumulator, each row of which has its own shrink.",
    )

    def tile(x: float, y: float, shape: tuple[int, int], hue: str, name: str, note: str) -> None:
        grid = c.grid(x, y - 8 * shape[0], *shape, 16, fill=tint(hue, 0.35))
        if hue not in (K, V):
            c.grid(x, y - 8 * shape[0] + 16, 1, shape[1], 16, fill=tint(hue, 0.9))
        c.text(grid.middle[0], y - 62, name, mono=True, size=14, bold=True, colour=dark(hue))
        c.text(grid.middle[0], y + 72, note, size=14, colour=MUTED)

    tile(30, 86, (6, 5), Q, "q", "(BM, D)\nfloat16")
    c.text(132, 86, "@", size=20)
    tile(154, 86, (5, 4), K, "k.T", "(D, BN)\nfloat16")
    c.arrow((232, 86), (278, 86), colour=INK)
    tile(292, 86, (6, 4), SCORES, "scores", "(BM, BN)\nfloat32")
    c.arrow((370, 86), (500, 86), colour=INK)
    c.text(434, 70, "along axis 1", size=15)
    tile(524, 86, (6, 1), MUTED, "top, total, shrink", "(BM,)\nfloat32")

    tile(30, 270, (6, 4), SCORES, "terms", "(BM, BN)\nto float16")
    c.text(116, 270, "@", size=20)
    tile(138, 270, (4, 5), V, "v", "(BN, D)\nfloat16")
    c.text(242, 270, "+", size=20)
    tile(266, 270, (6, 5), OUT, "acc", "(BM, D)\nfloat32")
    c.text(378, 270, "×", size=20)
    tile(410, 270, (6, 1), MUTED, "shrink[:, None]", "(BM, 1)\nfloat32")
    c.arrow((446, 270), (506, 270), colour=INK)
    tile(520, 270, (6, 5), OUT, "acc", "(BM, D)\nfloat32")
    return c


def ghosts() -> Canvas:
    c = Canvas(
        250,
        "A tile of four keys, of which only two exist. Left alone, the missing two score zero and "
        "take two fifths of the weight. With scores of minus infinity they take none.",
    )
    for left, title, filler in ((84, "no mask", 0.0), (388, "masked", -np.inf)):
        scores = np.array([1, -1, filler, filler])
        weights = np.exp(scores) / np.exp(scores).sum()
        c.text(left + 112, 22, title, bold=True)
        for key, (score, weight) in enumerate(zip(scores, weights, strict=True)):
            x, real = left + 56 * key, key < 2
            words = signed(f"{score:g}").replace("inf", "∞")
            c.box(
                x + 2, 72, 52, 28, words, fill=tint(SCORES, 0.4) if real else FAINT, dashed=not real
            )
            height, fill = 110 * weight, SCORES if real else tint(MUTED, 0.5)
            c.box(x + 10, 228 - height, 36, height, fill=fill, stroke="none")
            c.text(x + 28, 216 - height, f"{weight:.2f}", size=14)
        c.bracket((left + 2, 66), (left + 110, 66), "real keys", size=14)
        c.bracket((left + 114, 66), (left + 222, 66), "past the end", size=14)
        c.line((left, 228), (left + 224, 228))
    c.text(74, 86, "score", anchor="end", size=15)
    c.text(74, 205, "weight", anchor="end", size=15)
    return c
