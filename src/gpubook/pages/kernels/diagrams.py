"""The diagrams of chapter 3, Kernels. Their numbers are those of the chapter's small examples."""

import numpy as np

from gpubook.figures.canvas import Canvas, Grid, highlight
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    OUT,
    PAPER,
    PURPLE,
    RED,
    RULE,
    SCORES,
    K,
    Q,
    V,
    dark,
    tint,
)

_QUERIES = np.array([[1, 0, 2], [2, 1, 0], [0, 3, 1], [1, 1, 1]])
_KEYS = np.array([[1, 2, 0], [0, 1, 1], [3, 1, 2], [2, 0, 1]])


def _chip_and_memory(c: Canvas, chip_middle: float, top: float, height: float) -> None:
    """Draw HBM as a band below the chip."""
    c.box(12, top, 616, height, fill=FAINT, stroke="none", radius=6)
    c.text(20, top + height / 2, "HBM", anchor="start", colour=MUTED, size=15)
    c.text(20, chip_middle, "chip", anchor="start", colour=MUTED, size=15)


def scores() -> Canvas:
    c = Canvas(
        320,
        "Q stands to the left of the scores and K transposed above them. The score in row 1 and "
        "column 2 lies where query 1 and key 2 cross, and is their dot product, 7.",
    )
    product = _QUERIES @ _KEYS.T
    q = c.grid(
        70, 150, 4, 3, 36, fill=lambda i, _: highlight(Q, i == 1), label=lambda i, t: _QUERIES[i, t]
    )
    k = c.grid(
        196, 24, 3, 4, 36, fill=lambda _, j: highlight(K, j == 2), label=lambda t, j: _KEYS[j, t]
    )
    s = c.grid(
        *(196, 150, 4, 4, 36),
        fill=lambda i, j: highlight(SCORES, (i, j) == (1, 2)),
        label=lambda i, j: product[i, j],
    )
    c.outline(q, 1, 0, 1, 3, colour=Q)
    c.outline(k, 0, 2, 3, 1, colour=dark(K))
    c.outline(s, 1, 2)
    c.text(q.middle[0], q.top - 18, "Q: a query a row", colour=Q, bold=True, size=15)
    c.text(
        k.right + 14, k.middle[1], "Kᵀ: a key a column", colour=dark(K), anchor="start", bold=True
    )
    c.text(q.left - 8, q.centre(1, 0)[1], "query 1", anchor="end", size=14, colour=Q)
    y = s.centre(1, 0)[1]
    c.arrow((s.right + 40, y), (s.right + 6, y))
    c.text(s.right + 50, y, "2·3 + 1·1 + 0·2 = 7", anchor="start", size=18)
    c.text(
        s.right + 50,
        y + 46,
        "d multiplications and d additions\nfor each of the n × n scores",
        anchor="start",
        colour=MUTED,
        size=15,
    )
    return c


def repeats() -> Canvas:
    c = Canvas(
        270,
        "Four threads work on the four scores of one row. Each loads a different key, but all "
        "four load the same query. Down a column, the same happens to a key.",
    )
    for j in range(4):
        x = 22 + 156 * j
        c.text(x + 64, 26, f"thread (1, {j})", bold=True)
        c.grid(x, 122, 4, 3, 18, fill=lambda i, _: highlight(Q, i == 1))
        k = c.grid(x + 60, 62, 3, 4, 18, fill=tint(K, 0.14))
        c.grid(k.left + 18 * j, k.top, 3, 1, 18, fill=tint(K, 0.6))
        s = c.grid(x + 60, 122, 4, 4, 18, fill=tint(SCORES, 0.14))
        c.grid(s.left + 18 * j, s.top + 18, 1, 1, 18, fill=SCORES)
        c.text(x + 27, 110, "Q", colour=Q, size=15, bold=True)
        c.text(x + 44, 76, "Kᵀ", colour=dark(K), size=15, bold=True)
        c.text(s.middle[0], 204, "scores", colour=dark(SCORES), size=14)
        c.arrow((x - 10, 216), (x - 10, 149), (x, 149), colour=Q)
    c.line((12, 216), (480, 216), colour=Q)
    c.text(320, 242, "The same query is loaded four times: once for each key.", colour=Q)
    return c


def program() -> Canvas:
    c = Canvas(
        300,
        "In CUDA your code describes one thread, which holds one number. In Triton it describes "
        "a whole row of numbers, and the compiler deals runs of neighbours out to the threads.",
    )
    hues = (BLUE, ORANGE, GREEN, PURPLE)
    c.text(24, 26, "CUDA: your code is one thread", anchor="start", bold=True)
    row = c.grid(192, 50, 1, 16, 26, fill=lambda _, i: tint(BLUE, 0.6) if i == 5 else FAINT)
    c.outline(row, 0, 5)
    c.text(24, 63, "x = in[i]", anchor="start", mono=True, size=15)
    c.text(row.centre(0, 5)[0], 94, "one number", colour=MUTED, size=15)

    c.text(24, 138, "Triton: your code is one program", anchor="start", bold=True)
    row = c.grid(192, 162, 1, 16, 26, fill=lambda _, i: tint(hues[i // 4], 0.5))
    c.outline(row, 0, 0, 1, 16)
    c.text(24, 175, "x = tl.load(…)", anchor="start", mono=True, size=15)
    for thread, hue in enumerate(hues):
        x = row.centre(0, 4 * thread + 1.5)[0]
        for i in range(4):
            c.line((row.centre(0, 4 * thread + i)[0], row.bottom + 3), (x, 240), colour=hue)
        c.box(
            x - 42, 240, 84, 32, f"thread {thread}", fill=tint(hue), stroke=hue, radius=6, size=15
        )
    c.text(24, 246, "the compiler deals\nthe numbers out", anchor="start", colour=MUTED, size=15)
    return c


def padding() -> Canvas:
    c = Canvas(
        310,
        "Eight lanes load a row of five scores. The mask stops the last three from reading the "
        "next row. Filled with 0, they each add 1 to the sum of exponentials; filled with minus "
        "infinity, they add nothing.",
    )
    values = ("1", "0", "−1", "1", "0")
    cell = (46, 30)

    def strip(y: float, name: str, words: tuple[str, ...], real: str, rest: str) -> None:
        c.text(150, y + 15, name, anchor="end", size=15)
        c.grid(
            *(162, y, 1, 8, cell),
            fill=lambda _, i: real if i < 5 else rest,
            label=lambda _, i: words[i],
            size=15,
        )

    mine = tint(SCORES, 0.45)
    c.bracket((164, 38), (390, 38), "this row")
    c.bracket((394, 38), (528, 38), "the next row")
    strip(44, "memory", (*values, "4", "2", "7"), mine, FAINT)
    strip(82, "columns < width", ("yes",) * 5 + ("no",) * 3, tint(GREEN), FAINT)
    exps = ("2.7", "1", "0.4", "2.7", "1")
    for y, other, term, hue, total in ((140, "0", "1", RED, 10.8), (224, "−∞", "0", GREEN, 7.8)):
        strip(y, f"other = {other}", (*values, other, other, other), mine, tint(hue))
        strip(y + 32, "exp", (*exps, term, term, term), tint(SCORES, 0.2), tint(hue))
        verdict = "wrong" if hue == RED else "right"
        c.text(542, y + 38, f"{verdict}:\nsum {total}", anchor="start", colour=dark(hue), bold=True)
    return c


def fusion() -> Canvas:
    c = Canvas(
        350,
        "As five kernels, softmax reads the matrix five times and writes it three times: eight "
        "trips between HBM and the chip. Fused into one kernel, it makes two.",
    )
    steps = ("max", "subtract", "exp", "sum", "divide")

    def array(x: float, y: float, name: str, hue: str) -> None:
        c.box(x - 38, y, 76, 28, name, fill=tint(hue, 0.45), stroke="none", size=15)

    c.text(20, 20, "Five kernels", anchor="start", bold=True)
    _chip_and_memory(c, 55, 116, 44)
    places = (140, 290, 440, 580)
    for x, name in zip(places, ("x", "x − max", "terms", "weights"), strict=True):
        array(x, 124, name, SCORES if name in ("x", "weights") else MUTED)
    for i, (step, read, write) in enumerate(
        zip(steps, (0, 0, 1, 2, 2), (None, 1, 2, None, 3), strict=True)
    ):
        x = 110 + 108 * i
        c.box(x - 42, 38, 84, 34, step, fill=PAPER, stroke=INK, radius=6, size=15)
        start = places[read] + (-8 if write is None else 16)
        c.arrow((start, 122), (x - (0 if write is None else 16), 74), colour=BLUE, thickness=2.5)
        if write:
            c.arrow((x + 16, 74), (places[write] - 22, 122), colour=RED, thickness=2.5)

    c.text(20, 196, "One kernel", anchor="start", bold=True)
    _chip_and_memory(c, 231, 292, 44)
    array(140, 300, "x", SCORES)
    array(580, 300, "weights", SCORES)
    c.box(68, 214, 540, 34, " → ".join(steps), fill=PAPER, stroke=INK, radius=6, size=15)
    c.arrow((140, 298), (140, 250), colour=BLUE, thickness=2.5)
    c.arrow((580, 250), (580, 298), colour=RED, thickness=2.5)
    c.text(152, 272, "load", anchor="start", colour=BLUE, size=15)
    c.text(568, 272, "store", anchor="end", colour=dark(RED), size=15)
    return c


def reuse() -> Canvas:
    c = Canvas(
        300,
        "A tile of 1 by 1 loads two vectors for one score. A tile of 2 by 2 loads four for four "
        "scores, and a tile of 4 by 4 loads eight for sixteen.",
    )
    for panel, side in enumerate((1, 2, 4)):
        x = 22 + 208 * panel
        c.text(x + 90, 22, f"{side} × {side} tile", bold=True)
        for left, top, shape, lit, hue in (
            (x, 106, (8, 4), (side, 4), Q),
            (x + 62, 44, (4, 8), (4, side), K),
            (x + 62, 106, (8, 8), (side, side), SCORES),
        ):
            c.grid(left, top, *shape, 14, fill=tint(hue, 0.14))
            c.grid(left, top, *lit, 14, fill=tint(hue, 0.8))
        c.text(x + 28, 94, "Q", colour=Q, size=15, bold=True)
        c.text(x + 46, 58, "Kᵀ", colour=dark(K), size=15, bold=True)
        c.text(x + 118, 196, "scores", colour=dark(SCORES), size=15)
        made = "1 score" if side == 1 else f"{side * side} scores"
        c.text(x + 90, 244, f"{2 * side} vectors make {made}", size=15)
        uses = {1: "once", 2: "twice"}.get(side, f"{side} times")
        c.text(x + 90, 270, f"each is used {uses}", size=15, bold=True)
    return c


def addresses() -> Canvas:
    c = Canvas(
        270,
        "In a matrix of 8 columns, rows 2 and 3 start at offsets 16 and 24. Adding the column "
        "numbers 4 to 7 to each gives the eight offsets of a tile: 20 to 23 and 28 to 31.",
    )
    matrix = c.grid(
        *(40, 56, 6, 8, 30),
        fill=lambda m, k: tint(SCORES, 0.5) if m in (2, 3) and k >= 4 else FAINT,
        label=lambda m, k: 8 * m + k,
    )
    c.outline(matrix, 2, 4, 2, 4)
    for m in range(6):
        mine = m in (2, 3)
        c.text(*matrix.centre(m, -0.9), str(m), colour=BLUE if mine else MUTED, bold=mine, size=15)
    for k in range(8):
        hue = dark(ORANGE) if k >= 4 else MUTED
        c.text(*matrix.centre(-0.9, k), str(k), colour=hue, bold=k >= 4, size=15)
    c.text(matrix.middle[0], 254, "each element's offset; strides (8, 1)", colour=MUTED, size=15)

    c.grid(450, 70, 1, 4, 36, fill=tint(ORANGE, 0.5), label=lambda _, k: 4 + k, size=16)
    c.grid(404, 116, 2, 1, 36, fill=tint(BLUE, 0.45), label=lambda m, _: 16 + 8 * m, size=16)
    tile = c.grid(
        450, 116, 2, 4, 36, fill=tint(SCORES, 0.5), label=lambda m, k: 20 + 8 * m + k, size=16
    )
    c.outline(tile, 0, 0, 2, 4)
    c.text(422, 88, "+", size=22)
    c.text(522, 50, "columns[None, :] * 1", mono=True, size=15, colour=dark(ORANGE))
    c.text(422, 210, "rows[:, None] * 8", mono=True, size=15, colour=BLUE)
    c.arrow((394, 146), (matrix.right + 8, 146))
    c.text(340, 128, "tl.load", mono=True, size=15, colour=MUTED)
    return c


def edges() -> Canvas:
    c = Canvas(
        300,
        "Tiles of 4 by 4 hang over the right and bottom edges of a matrix of 6 rows and 7 "
        "columns. Unmasked, a lane beyond the right edge lands on the first element of the next "
        "row, and a lane below the bottom lands outside the matrix.",
    )

    def fill(m: int, n: int) -> str:
        if m >= 6 or n >= 7:
            return tint(PURPLE, 0.4) if m >= 6 else tint(ORANGE, 0.55)
        return tint(BLUE, 0.2)

    grid = c.grid(40, 30, 8, 8, 30, fill=fill, label=lambda m, n: 7 * m + n)
    for m in (0, 4):
        for n in (0, 4):
            c.outline(grid, m, n, 4, 4)
    c.outline(grid, 0, 7, colour=RED)
    c.outline(grid, 1, 0, colour=RED)
    c.arrow(
        *((grid.right - 15, grid.top), (grid.right - 15, 14), (18, 14)),
        *((18, grid.top + 45), (grid.left - 2, grid.top + 45)),
        colour=RED,
    )
    for y, colour, test, meaning in (
        (50, tint(BLUE, 0.2), "(m < M) & (n < N)", "inside the 6 × 7 matrix"),
        (
            126,
            tint(ORANGE, 0.55),
            "n >= N",
            "wraps round to the next row:\nlane (0, 7) is element (1, 0)",
        ),
        (218, tint(PURPLE, 0.4), "m >= M", "beyond the last element,\nin someone else's memory"),
    ):
        c.box(320, y - 10, 20, 20, fill=colour)
        c.text(352, y, test, anchor="start", mono=True, size=15, bold=True)
        c.text(352, y + 24 + 9 * meaning.count("\n"), meaning, anchor="start", size=15)
    return c


def walk() -> Canvas:
    c = Canvas(
        320,
        "One program in three steps. Its tile of A moves right and its tile of B moves down, "
        "while its tile of the output stays put and gains one product at each step.",
    )
    for step in range(3):
        x = 14 + 210 * step
        c.text(x + 98, 22, f"step {step + 1}", bold=True)
        a = c.grid(x, 146, 3, 3, 31)
        b = c.grid(x + 101, 45, 3, 3, 31)
        out = c.grid(x + 101, 146, 3, 3, 31)
        c.grid(a.left, a.top + 31, 1, 3, 31, fill=tint(Q, 0.2))
        c.grid(b.left + 31, b.top, 3, 1, 31, fill=tint(K, 0.2))
        c.box(a.left + 31 * step, a.top + 31, 31, 31, f"a{step + 1}", fill=tint(Q, 0.6), size=14)
        c.box(b.left + 31, b.top + 31 * step, 31, 31, f"b{step + 1}", fill=tint(K, 0.7), size=14)
        shade = tint(SCORES, 0.3 * (step + 1))
        c.box(out.left + 31, out.top + 31, 31, 31, "acc", fill=shade, stroke=INK, size=14)
        c.text(a.middle[0], a.top - 13, "A", colour=Q, bold=True)
        c.text(b.left - 13, b.middle[1], "B", colour=dark(K), bold=True)
        c.text(x + 98, 262, " + ".join(f"a{i}·b{i}" for i in range(1, step + 2)), size=15)
    c.text(
        320,
        298,
        "Each square is a tile: BM × BK in A, BK × BN in B and BM × BN in the output.",
        colour=MUTED,
        size=15,
    )
    return c


def pieces() -> Canvas:
    c = Canvas(
        330,
        "One 2 by 2 tile of the scores, summed in two steps. The first multiplies the first two "
        "numbers of two queries and two keys. The second multiplies their third numbers, padded "
        "with zeros, and brings the accumulator to 5, 1, 6 and 3.",
    )
    a, b = np.pad(_QUERIES[2:], ((0, 0), (0, 1))), np.pad(_KEYS[2:].T, ((0, 1), (0, 0)))

    def tile(x: float, y: float, values: np.ndarray, name: str, colour: str) -> Grid:
        cells = c.grid(x, y, 2, 2, 36, fill=tint(colour, 0.5), label=lambda i, j: values[i, j])
        c.text(cells.middle[0], y + 88, name, colour=MUTED, size=15)
        return cells

    acc = np.zeros((2, 2), int)
    for step, title in enumerate(["step 1: k = 0, 1", "step 2: k = 2, 3, and 3 is masked off"]):
        y, k = 44 + 158 * step, slice(2 * step, 2 * step + 2)
        c.text(64, y - 22, title, anchor="start", bold=True)
        tile(64, y, acc, "acc, before", SCORES)
        tile(210, y, a[:, k], "a: queries 2, 3", Q)
        tile(356, y, b[k], "b: keys 2, 3", K)
        acc = acc + a[:, k] @ b[k]
        result = tile(502, y, acc, "acc, to be stored" if step else "acc, after", SCORES)
        for x, sign in [(173, "+"), (319, "@"), (465, "=")]:
            c.text(x, y + 36, sign, size=20)
    c.grid(246, y, 2, 1, 36, fill=FAINT, label=lambda *_: 0)
    c.grid(356, y + 36, 1, 2, 36, fill=FAINT, label=lambda *_: 0)
    c.outline(result, 0, 0, 2, 2)
    return c


def graph() -> Canvas:
    c = Canvas(
        270,
        "A graph of a matmul and a multiplication. Q, K transposed, the scale and the output are "
        "in HBM. The unscaled scores between the two operations are virtual: they exist only on "
        "the chip, a tile at a time.",
    )
    _chip_and_memory(c, 68, 144, 112)
    c.grid(84, 152, 6, 2, 12, fill=tint(Q, 0.5))
    c.grid(132, 152, 2, 6, 12, fill=tint(K, 0.6))
    c.grid(424, 152, 1, 1, 12, fill=MUTED)
    c.grid(520, 152, 6, 6, 12, fill=tint(SCORES, 0.6))
    for x, y, name in ((96, 239, "Q"), (168, 191, "Kᵀ"), (430, 179, "scale"), (556, 239, "output")):
        c.text(x, y, name, size=15, bold=True)
    c.box(66, 14, 550, 96, fill="none", stroke=GREEN, thickness=2, radius=8)
    c.text(604, 32, "one kernel", anchor="end", colour=dark(GREEN), bold=True, size=15)
    c.box(82, 50, 104, 36, "matmul", fill=PAPER, stroke=INK, radius=18)
    c.box(390, 50, 80, 36, "mul", fill=PAPER, stroke=INK, radius=18)
    c.box(258, 40, 60, 60, fill="none", stroke=SCORES, dashed=True)
    c.grid(278, 60, 2, 2, 10, fill=SCORES)
    c.text(288, 27, "virtual: a tile at a time", size=14, colour=dark(SCORES))
    for x in (96, 168, 430):
        c.arrow((x, 150), (x, 87), colour=INK)
    c.arrow((186, 68), (256, 68), colour=INK)
    c.arrow((320, 68), (388, 68), colour=INK)
    c.arrow((470, 68), (556, 68), (556, 149), colour=INK)
    return c


def three_kernels() -> Canvas:
    c = Canvas(
        290,
        "Attention as three kernels. Q, K, V and the output are thin, but the scores and the "
        "weights are squares, and each square is written to HBM by one kernel and read back by "
        "the next.",
    )
    _chip_and_memory(c, 34, 104, 150)
    for x, width, name, hue in (
        (76, 12, "Q", Q),
        (102, 12, "K", K),
        (168, 112, "scores", SCORES),
        (358, 112, "weights", SCORES),
        (524, 12, "V", V),
        (580, 12, "output", OUT),
    ):
        c.box(x, 112, width, 112, fill=tint(hue, 0.6), stroke=RULE)
        c.text(x + width / 2, 239, name, size=15, bold=True)
    for x, width, name in ((68, 130, "matmul"), (246, 146, "softmax"), (440, 164, "matmul")):
        c.box(x, 16, width, 36, name, fill=PAPER, stroke=INK, radius=6)
    for x in (82, 108, 530):
        c.arrow((x, 110), (x, 54))
    c.arrow((586, 54), (586, 110))
    for x in (184, 374):
        c.arrow((x, 54), (x, 110), colour=dark(SCORES), thickness=7)
        c.arrow((x + 80, 110), (x + 80, 54), colour=dark(SCORES), thickness=7)
    c.text(320, 273, "Four trips of n × n numbers, for an answer of n × d.", size=15, colour=MUTED)
    return c
