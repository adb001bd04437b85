"""The diagrams of the guide's page on serving with attention."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    FAINT,
    GREEN,
    INK,
    MUTED,
    OUT,
    PAPER,
    RULE,
    SCORES,
    SKY,
    K,
    Q,
    V,
    dark,
    tint,
)


def corners() -> Canvas:
    c = Canvas(
        330,
        "Three new queries, tokens 5 to 7, face a cache that holds eight keys and has room for "
        "twelve. A diagonal from the top left lets them see only tokens 0 to 2. A diagonal that "
        "ends at the last key in use lets each see every token up to itself.",
    )
    c.text(104, 56, "cache", anchor="end", size=15, colour=dark(K))
    c.grid(
        116,
        42,
        1,
        12,
        28,
        fill=lambda _, j: tint(K, 0.35 if j < 5 else 0.8) if j < 8 else FAINT,
        label=lambda _, j: j if j < 8 else "",
    )
    for first, last, words in ((0, 5, "earlier"), (5, 8, "new"), (8, 12, "unused")):
        c.bracket((118 + 28 * first, 38), (114 + 28 * last, 38), words, size=14)
    for top, shift, title, note in (
        (96, 0, "TOP_LEFT", "blind to most\nof the past"),
        (214, 5, "BOTTOM_RIGHT", "each token sees\nup to itself"),
    ):

        def fill(i: int, j: int, shift: int = shift) -> str:
            return tint(SCORES, 0.9 if j == i + shift else 0.5) if j <= i + shift else FAINT

        grid = c.grid(116, top, 3, 12, 28, fill=fill)
        c.grid(80, top, 3, 1, 28, fill=tint(Q, 0.45), label=lambda i, _: 5 + i)
        c.text(62, grid.middle[1], "queries", size=14, colour=Q, rotate=-90)
        c.text(472, top + 14, title, anchor="start", mono=True, bold=True)
        c.text(472, top + 52, note, anchor="start", size=15, colour=MUTED)
    c.line((340, 42), (340, 304), colour=INK, dashed=True)
    c.text(340, 316, "seq_len_kv = 8", size=14, mono=True)
    return c


def pages() -> Canvas:
    c = Canvas(
        284,
        "Two sequences share a pool of eight pages of four tokens. The table row of the first "
        "lists pages 5, 0 and 3, and its length of 10 half fills the last of them. The second "
        "lists pages 6 and 2, and has 5 tokens. The other pages are free.",
    )
    sequences = ((SKY, 130, (5, 0, 3), 10), (MUTED, 400, (6, 2), 5))
    for page in range(8):
        c.grid(24 + 75 * page, 186, 1, 4, (17, 34), fill=FAINT)
        c.text(58 + 75 * page, 238, f"page {page}", size=14, colour=MUTED)
    c.text(16, 68, "page table", size=15, colour=MUTED, anchor="start")
    for number, (colour, left, table, length) in enumerate(sequences):
        c.text(left + 66, 28, f"sequence {number}, length {length}", size=15, colour=dark(colour))
        c.grid(left, 50, 1, 3, (44, 36), fill=FAINT)
        for place, page in enumerate(table):
            x = left + 44 * place
            c.box(x, 50, 44, 36, str(page), fill=tint(colour, 0.45), stroke=PAPER)
            used = min(4, length - 4 * place)
            c.grid(24 + 75 * page, 186, 1, used, (17, 34), fill=tint(colour, 0.45))
            for slot in range(used):
                c.text(32.5 + 75 * page + 17 * slot, 203, str(4 * place + slot), size=14)
            c.arrow((x + 22, 88), (58 + 75 * page, 182), colour=dark(colour), thickness=2)
    note = "The pool. A slot's number is its token's position in the sequence."
    c.text(320, 266, note, size=15, colour=MUTED)
    return c


def fp8_scales() -> Canvas:
    c = Canvas(
        300,
        "FP8 attention alternates between two levels. FP8 queries and keys are multiplied and "
        "descaled to float32 scores. After the softmax the weights are scaled down to FP8, "
        "multiplied by FP8 values and descaled again. The result is scaled to an FP8 output.",
    )
    c.box(10, 20, 620, 76, fill=tint(GREEN, 0.07), stroke="none", radius=8)
    c.box(10, 204, 620, 76, stroke="none", radius=8)
    c.text(26, 58, "float32", size=14, colour=MUTED, rotate=-90)
    c.text(26, 242, "FP8", size=14, colour=MUTED, rotate=-90)
    for x, y, width, name, colour in (
        (52, 222, 40, "q", Q),
        (116, 222, 40, "k", K),
        (52, 38, 104, "scores", SCORES),
        (244, 38, 84, "weights", SCORES),
        (278, 222, 84, "weights", SCORES),
        (386, 222, 40, "v", V),
        (356, 38, 220, "weighted sum", OUT),
        (520, 222, 56, "out", OUT),
    ):
        c.box(x, y, width, 40, name, fill=tint(colour, 0.4), stroke=RULE, radius=4)
    c.text(104, 242, "×")
    c.text(374, 242, "×")
    c.arrow((158, 58), (242, 58), colour=INK)
    c.text(200, 44, "softmax", size=14)
    for x in (104, 374):
        c.arrow((x, 218), (x, 80), colour=INK)
    for x in (300, 548):
        c.arrow((x, 80), (x, 220), colour=INK)
    for x, words, anchor in (
        (112, "descale_q\ndescale_k", "start"),
        (292, "scale_s", "end"),
        (382, "descale_s\ndescale_v", "start"),
        (556, "scale_o", "start"),
    ):
        c.text(x, 150, words, size=14, mono=True, anchor=anchor)
    return c
