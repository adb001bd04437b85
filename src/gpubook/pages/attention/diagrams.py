"""The diagrams of chapter 5, Attention. Their numbers are those of the chapter's small example."""

import numpy as np

from gpubook.figures.canvas import Canvas, Grid, signed
from gpubook.figures.palette import (
    FAINT,
    GREEN,
    INK,
    MUTED,
    OUT,
    PAPER,
    RULE,
    SCORES,
    K,
    Q,
    V,
    dark,
    tint,
)

_WORDS = ("dogs", "chase", "red", "balls")
_QUERY = np.array([2, 1])
_KEYS = np.array([[-1, 1], [1, -2], [1, 1], [1, -1]])
_VALUES = np.array([[0, 4], [2, 2], [4, 0], [0, 0]])
_SCORES = _KEYS @ _QUERY / np.sqrt(2)
_WEIGHTS = np.exp(_SCORES) / np.exp(_SCORES).sum()


def _number(value: float, digits: int = 2) -> str:
    return signed(f"{value:.{digits}f}")


def _bars(
    c: Canvas, left: float, base: float, values: np.ndarray, per_unit: float, fills: list[str]
) -> None:
    """Draw one labelled bar for each of the first few words."""
    c.line((left, base), (left + 176, base), colour=RULE)
    for i, value in enumerate(values):
        x, height = left + 6 + 44 * i, value * per_unit
        c.box(x, min(base, base - height), 32, abs(height), fill=fills[i], stroke="none")
        c.text(x + 16, min(base, base - height) - 12, _number(value), size=14)


def dot_products() -> Canvas:
    c = Canvas(
        300,
        "A query and four keys as arrows in a plane. The key of 'red' points nearly the same way "
        "as the query and scores 3; that of 'chase' is at a right angle and scores 0; that of "
        "'dogs' points away and scores minus 1.",
    )
    unit, x0, y0 = 66, 125, 130
    c.grid(x0 - unit, y0 - unit, 3, 3, unit, fill=PAPER, stroke=FAINT)
    for word, (x, y) in zip(_WORDS, _KEYS, strict=True):
        tip = (x0 + unit * x, y0 - unit * y)
        c.arrow((x0, y0), tip, colour=K, thickness=3)
        label = signed(f"{word}\n({x}, {y})")
        c.text(tip[0] + (0 if y > 0 else 32), tip[1] - (24 if y > 0 else -6), label, colour=dark(K))
    c.arrow((x0, y0), (x0 + 2 * unit, y0 - unit), colour=Q, thickness=4)
    query = "query of “balls”\n(2, 1)"
    c.text(x0 + 2 * unit + 40, y0 - unit - 24, query, colour=Q, bold=True)
    c.text(x0 - 34, y0 + 1.5 * unit, "the four\nkeys", colour=dark(K), bold=True)
    c.dot(x0, y0)

    c.text(440, 78, "query · key", bold=True)
    c.text(580, 78, "score", bold=True)
    for i, (word, (x, y)) in enumerate(zip(_WORDS, _KEYS, strict=True)):
        row, score = 118 + 42 * i, _KEYS[i] @ _QUERY
        c.text(375, row, word, colour=dark(K), anchor="end")
        c.text(392, row, signed(f"2·({x}) + 1·({y})"), anchor="start")
        fill = tint(SCORES, 0.2 + 0.16 * (score + 1))
        c.box(556, row - 16, 48, 32, _number(score, 0), fill=fill, stroke="none", radius=4)
    return c


def softmax_steps() -> Canvas:
    c = Canvas(
        270,
        "Softmax in two steps. Four scores, one of them negative, become four positive numbers "
        "under exp, and dividing by their sum makes weights that add up to one. The largest "
        "score takes 70 percent.",
    )
    exps = np.exp(_SCORES)
    panels = (
        ("scores / √d", _SCORES, 42),
        (f"all positive, sum {exps.sum():.2f}", exps, 14),
        ("weights, sum 1", _WEIGHTS, 166),
    )
    for i, (title, values, per_unit) in enumerate(panels):
        left = 14 + 218 * i
        c.text(left + 88, 26, title, bold=True)
        _bars(c, left, 195, values, per_unit, [tint(SCORES, 0.5 + 0.25 * i)] * 4)
        for j, word in enumerate(_WORDS):
            c.text(left + 22 + 44 * j, 246, word, size=14, colour=MUTED)
    for x, step in ((188, "exp"), (406, "÷ sum")):
        c.arrow((x, 118), (x + 52, 118), colour=INK)
        c.text(x + 24, 100, step)
    return c


def one_query() -> Canvas:
    c = Canvas(
        290,
        "Each token's value is multiplied by its weight and the products are added. The value of "
        "'red' has most of the weight, so the output lies close to it.",
    )
    products = _WEIGHTS[:, None] * _VALUES
    for x, title in ((130, "weight"), (255, "value"), (405, "product"), (570, "output")):
        c.text(x, 30, title, bold=True)
    for i, word in enumerate(_WORDS):
        y = 56 + 54 * i
        c.text(80, y + 19, word, anchor="end")
        fill = tint(SCORES, 0.15 + _WEIGHTS[i])
        c.box(100, y, 60, 38, _number(_WEIGHTS[i]), fill=fill, stroke="none")
        c.text(184, y + 19, "×")
        c.text(326, y + 19, "=")
        for j in range(2):
            c.box(207 + 48 * j, y, 48, 38, str(_VALUES[i, j]), fill=tint(V, 0.45), stroke=PAPER)
            fill = tint(V, 0.1 + 0.5 * _WEIGHTS[i])
            c.box(349 + 56 * j, y, 56, 38, _number(products[i, j]), fill=fill, stroke=PAPER)
        c.line((465, y + 19), (510, 156), colour=tint(V, 0.7), thickness=1 + 10 * _WEIGHTS[i])
    total = products.sum(axis=0)
    c.grid(
        514,
        137,
        1,
        2,
        (56, 38),
        fill=tint(OUT, 0.45),
        label=lambda _, j: _number(total[j]),
        size=16,
    )
    c.text(570, 196, "the sum of\nthe products", size=14, colour=MUTED)
    return c


def matrices() -> Canvas:
    c = Canvas(
        350,
        "Attention as two matrix products. A row of Q meets every column of K transposed to give "
        "a row of n scores. After softmax, that row of weights mixes the n rows of V into one row "
        "of the output.",
    )
    n, d, cell, row = 8, 3, 17, 5

    def matrix(x: float, y: float, rows: int, columns: int, colour: str, whole: bool) -> Grid:
        def fill(i: int, _: int) -> str:
            return tint(colour, 0.8 if whole or i == row else 0.22)

        return c.grid(x, y, rows, columns, cell, fill=fill)

    q = matrix(46, 172, n, d, Q, False)
    k = matrix(109, 109, d, n, K, True)
    scores = matrix(109, 172, n, n, SCORES, False)
    weights = matrix(365, 172, n, n, SCORES, False)
    v = matrix(513, 24, n, d, V, True)
    out = matrix(513, 172, n, d, OUT, False)
    for grid, name, colour in (
        (q, "Q", Q),
        (scores, "scores", SCORES),
        (weights, "weights", SCORES),
        (out, "output", OUT),
    ):
        c.text(grid.middle[0], 328, name, colour=dark(colour), bold=True)
    c.text(k.left - 12, k.middle[1], "Kᵀ", colour=dark(K), bold=True, anchor="end")
    c.text(v.left - 12, v.middle[1], "V", colour=dark(V), bold=True, anchor="end")
    c.bracket((k.left, k.top - 4), (k.right, k.top - 4), "n keys, one a column")
    c.bracket((k.right + 4, k.top), (k.right + 4, k.bottom), "d")
    c.bracket((q.left - 4, q.bottom), (q.left - 4, q.top), "n")
    c.bracket((v.right + 4, v.top), (v.right + 4, v.bottom), "n")
    y = scores.centre(row, 0)[1]
    c.arrow((scores.right + 10, y), (weights.left - 10, y), colour=INK)
    c.text(305, y - 30, "÷ √d, softmax\nalong each row", size=15)
    return c


def growth() -> Canvas:
    c = Canvas(
        345,
        "Q, K and V beside the score matrix, drawn to scale for 512, 1,024 and 2,048 tokens. "
        "Doubling the length doubles the thin inputs but makes the square of scores four times "
        "as large.",
    )
    left, base, d = 22.0, 280, 64
    for n in (512, 1024, 2048):
        side, strip = n / 8, d / 8
        for i, colour in enumerate((Q, K, V)):
            c.box(left + i * (strip + 2), base - side, strip, side, fill=colour, stroke="none")
        x = left + 3 * (strip + 2) + 4
        c.box(x, base - side, side, side, "scores", fill=tint(SCORES, 0.5), stroke="none")
        middle = (left + x + side) / 2
        c.text(middle, base + 20, f"n = {n:,}", bold=True)
        c.text(middle, base + 42, f"{n / (3 * d):.1f}× the inputs", size=15, colour=MUTED)
        left = x + side + 22
    c.legend(24, 36, [(Q, "Q, n × 64"), (K, "K"), (V, "V")])
    return c


def _memory_lanes(c: Canvas, steps: tuple[tuple[float, float, str], ...]) -> None:
    """Draw the chip above and GPU memory below, with kernels at (left, width, name)."""
    c.box(14, 14, 612, 86, fill=FAINT, stroke="none", radius=8)
    c.box(14, 170, 612, 132, fill=FAINT, stroke="none", radius=8)
    c.text(26, 30, "on the chip: fast, small", anchor="start", size=15, colour=MUTED)
    c.text(26, 286, "GPU memory (HBM): large, slower", anchor="start", size=15, colour=MUTED)
    for left, width, name in steps:
        c.box(left, 48, width, 42, name, fill=PAPER, stroke=MUTED, radius=6)


def _stored(c: Canvas, x: float, name: str, colour: str, *, read: bool) -> None:
    """Draw a thin matrix in GPU memory, and its one trip to or from the chip."""
    c.box(x - 7, 182, 14, 72, fill=colour, stroke="none")
    c.text(x, 266, name, size=14, colour=dark(colour), bold=True)
    ends = [(x, 178), (x, 94)]
    c.arrow(*(ends if read else ends[::-1]), colour=colour, thickness=2)


def round_trips() -> Canvas:
    c = Canvas(
        316,
        "Plain attention as three steps. The first writes the square of scores to GPU memory, the "
        "second reads it and writes a square of weights, and the third reads that. Four wide "
        "trips carry squares, and four thin ones carry Q, K, V and the output.",
    )
    _memory_lanes(c, ((40, 150, "Q Kᵀ"), (214, 160, "softmax"), (398, 200, "weights × V")))
    for x, name, colour in ((58, "Q", Q), (90, "K", K), (510, "V", V)):
        _stored(c, x, name, colour, read=True)
    _stored(c, 570, "output", OUT, read=False)
    for x, name in ((202, "scores"), (386, "weights")):
        c.box(x - 44, 182, 88, 88, f"{name}\nn × n", fill=tint(SCORES, 0.5), stroke="none")
        c.arrow((x - 30, 94), (x - 30, 178), colour=SCORES, thickness=11)
        c.arrow((x + 30, 178), (x + 30, 94), colour=SCORES, thickness=11)
    return c


def online_softmax() -> Canvas:
    c = Canvas(
        318,
        "Online softmax on two tiles of two scores. The first tile is measured against its own "
        "maximum. The second tile brings a larger maximum, so the first tile's terms shrink by "
        "one common factor, and then the new terms are added.",
    )
    old, new = _SCORES[:2].max(), _SCORES.max()
    fills = [tint(SCORES, 0.45)] * 2 + [SCORES] * 2
    panels = (
        ("1. first tile", _SCORES[:2], old),
        ("2. new top: shrink", _SCORES[:2], new),
        ("3. add second tile", _SCORES, new),
    )
    for i, (title, scores, top) in enumerate(panels):
        left, terms = 14 + 218 * i, np.exp(scores - top)
        c.text(left + 88, 26, title, bold=True)
        _bars(c, left, 205, terms, 125, fills)
        for j, word in enumerate(_WORDS):
            c.text(left + 22 + 44 * j, 222, word, size=14, colour=MUTED if j < len(terms) else RULE)
        state = f"top   = {top:.2f}\ntotal = {terms.sum():.2f}"
        c.box(left + 14, 246, 148, 54, fill=FAINT, stroke="none", radius=6)
        c.text(left + 88, 273, state, mono=True, size=15)
    c.arrow((120, 138), (250, 138), colour=INK)
    c.text(205, 102, f"× exp({old:.0f} − {new:.2f})\n= × {np.exp(old - new):.2f}", size=15)
    return c


def tiles() -> Canvas:
    c = Canvas(
        420,
        "One FlashAttention program keeps one tile of queries and walks across the keys and "
        "values a tile at a time. Only the current tile of scores exists; earlier ones have been "
        "absorbed into the running output and thrown away.",
    )
    row, column = 1, 3

    def along(colour: str) -> list[str]:
        return [tint(colour, 0.9 if j == column else 0.22) for j in range(6)]

    def down(x: float, width: float, colour: str) -> Grid:
        return c.grid(
            x, 110, 3, 1, (width, 76), fill=lambda i, _: tint(colour, 0.9 if i == row else 0.22)
        )

    k = c.grid(104, 64, 1, 6, (46, 34), fill=lambda _, j: along(K)[j])
    v = c.grid(104, 350, 1, 6, (46, 34), fill=lambda _, j: along(V)[j])
    q, out = down(56, 36, Q), down(420, 36, OUT)
    scores = c.grid(104, 110, 3, 6, (46, 76), fill=PAPER, stroke=RULE)
    c.grid(104, 186, 1, column, (46, 76), fill=tint(SCORES, 0.14), stroke=RULE)
    c.box(124, 204, 98, 40, fill=tint(SCORES, 0.14), stroke="none")
    c.box(104 + 46 * column, 186, 46, 76, fill=SCORES, stroke=INK, thickness=2)
    c.text(*scores.centre(row, column), "scores", size=15, rotate=-90)
    c.text(173, 224, "absorbed,\nthen dropped", size=15)
    c.arrow((296, 224), (372, 224), colour=INK)
    for i in (0, 2):
        c.box(150, scores.centre(i, 0)[1] - 12, 184, 24, fill=PAPER, stroke="none")
        c.text(242, scores.centre(i, 0)[1], "another program’s rows", size=15, colour=MUTED)
    c.text(q.left - 12, q.middle[1], "Q", colour=Q, bold=True, anchor="end")
    c.text(k.left - 12, k.middle[1], "Kᵀ", colour=dark(K), bold=True, anchor="end")
    c.text(v.left - 12, v.middle[1], "Vᵀ", colour=dark(V), bold=True, anchor="end")
    c.text(out.middle[0], 92, "output", colour=dark(OUT), bold=True)
    c.bracket((242, 60), (288, 60), "BN keys")
    c.bracket((462, 186), (462, 262))
    c.text(
        476,
        224,
        "BM queries,\neach with its top,\ntotal and running\noutput",
        anchor="start",
        size=15,
    )
    c.text(
        320,
        402,
        "The four strongly coloured tiles and the running output are all that is on the chip.",
        size=14,
        colour=MUTED,
    )
    return c


def one_trip() -> Canvas:
    c = Canvas(
        316,
        "FlashAttention as one kernel. Q, K and V are read and the output is written; small tiles "
        "of scores stay on the chip, and the two squares in GPU memory are gone.",
    )
    _memory_lanes(c, ((40, 558, ""),))
    c.text(120, 69, "Q Kᵀ")
    c.text(309, 69, "online softmax")
    c.text(510, 69, "weights × V")
    for x in (202, 416):
        c.arrow((x - 36, 69), (x + 36, 69))
        c.box(x - 13, 59, 20, 20, fill=SCORES, stroke="none")
        c.line((x - 3, 81), (x - 3, 112), colour=SCORES, thickness=1)
        name = "scores" if x == 202 else "weights"
        c.text(x - 3, 124, f"one tile of {name}", size=14, colour=dark(SCORES))
    for x, name, colour in ((58, "Q", Q), (90, "K", K), (510, "V", V)):
        _stored(c, x, name, colour, read=True)
    _stored(c, 570, "output", OUT, read=False)
    for x in (202, 386):
        c.box(x - 44, 182, 88, 88, "never\nstored", fill="none", stroke=SCORES, dashed=True)
    return c


def causal_tiles() -> Canvas:
    c = Canvas(
        370,
        "A causal score matrix cut into tiles. Tiles below the diagonal need no mask, tiles on it "
        "are partly masked, and tiles above it are never visited. The last row of tiles has four "
        "times the work of the first.",
    )

    def fill(query: int, key: int) -> str:
        if key // 4 > query // 4:
            return PAPER
        if key // 4 == query // 4:
            return SCORES if key <= query else RULE
        return tint(SCORES, 0.35)

    grid = c.grid(62, 56, 16, 16, 18, fill=fill)
    c.grid(62, 56, 4, 4, 72, fill="none", stroke=MUTED)
    c.arrow((grid.left, 40), (grid.right, 40))
    c.text(grid.middle[0], 24, "keys", colour=dark(K), bold=True)
    c.arrow((46, grid.top), (46, grid.bottom))
    c.text(28, grid.middle[1], "queries", colour=Q, bold=True, rotate=-90)
    c.legend(390, 76, [(PAPER, "all future: skip the tile")])
    c.legend(390, 160, [(SCORES, "on the diagonal: keep these"), (RULE, "and set these to −∞")])
    c.legend(390, 270, [(tint(SCORES, 0.35), "all past: no mask needed")])
    return c


def grouped_heads() -> Canvas:
    c = Canvas(
        240,
        "Eight query heads and two key and value heads. Query heads 0 to 3 all read key and value "
        "head 0, and heads 4 to 7 read head 1.",
    )
    for head in range(8):
        x, shared = 160 + 57 * head + 10 * (head // 4), 265 + 238 * (head // 4)
        c.box(x, 24, 40, 56, str(head), fill=tint(Q, 0.45), stroke="none")
        c.line((x + 20, 84), (shared, 140))
    for head in range(2):
        x = 225 + 238 * head
        c.box(x, 144, 40, 56, "K", fill=tint(K, 0.55), stroke=PAPER)
        c.box(x + 40, 144, 40, 56, "V", fill=tint(V, 0.5), stroke=PAPER)
        c.text(x + 40, 218, f"head // 4 == {head}", mono=True, size=15)
    c.text(20, 52, "8 query heads", anchor="start", colour=Q, bold=True)
    c.text(20, 172, "2 KV heads", anchor="start", bold=True)
    return c


def graph_steps() -> Canvas:
    c = Canvas(
        330,
        "The life of a cuDNN graph. Once for each shape: describe tensors that hold no data, let "
        "cuDNN rank candidate plans, and build one. On every call: bind real tensors to the "
        "descriptions and execute the plan.",
    )
    c.box(12, 12, 436, 306, fill=FAINT, stroke="none", radius=8)
    c.box(458, 12, 170, 306, fill=tint(GREEN, 0.12), stroke="none", radius=8)
    c.text(230, 32, "once for each shape (slow)", bold=True)
    c.text(543, 32, "every call (fast)", bold=True)

    def sdpa(x: float, name: str, *, filled: bool) -> None:
        places = ((x - 46, 66, "Q", Q), (x, 66, "K", K), (x + 46, 66, "V", V), (x, 214, "O", OUT))
        for middle, y, label, colour in places:
            fill = tint(colour, 0.55) if filled else PAPER
            c.box(
                middle - 17,
                y,
                34,
                40,
                label,
                fill=fill,
                stroke=colour,
                thickness=2,
                dashed=not filled,
            )
            if y < 100:
                c.arrow((middle, 109), (x + (middle - x) * 0.6, 138))
        c.arrow((x, 182), (x, 211))
        fill = tint(GREEN, 0.55) if filled else PAPER
        c.box(x - 48, 141, 96, 38, name, fill=fill, stroke=INK, radius=19)

    sdpa(92, "sdpa", filled=False)
    sdpa(543, "kernel", filled=True)
    for rank in range(3):
        c.box(
            200,
            103 + 40 * rank,
            84,
            34,
            f"plan {rank}",
            fill=PAPER,
            stroke=MUTED if rank else INK,
            radius=6,
        )
    c.box(336, 141, 96, 38, "kernel", fill=tint(GREEN, 0.55), stroke=INK, radius=19)
    c.arrow((146, 160), (194, 160), colour=INK)
    c.arrow((288, 120), (334, 146), colour=INK)
    c.arrow((436, 160), (491, 160), colour=INK)
    captions = (
        "describe: shapes,\nstrides, no data",
        "rank the\ncandidates",
        "build the\nfirst that fits",
        "bind real tensors\nand execute",
    )
    for x, caption in zip((92, 242, 384, 543), captions, strict=True):
        c.text(x, 286, caption, size=15)
    return c
