"""The diagrams of the lab "Naive attention"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import FAINT, MUTED, OUT, RULE, SCORES, K, Q, V, dark, tint


def heads() -> Canvas:
    c = Canvas(
        270,
        "The queries, keys and scores of three heads as they lie in memory. Head 2 starts two "
        "whole matrices into each array, and the matrices of the three arrays differ in size.",
    )

    def array(y: int, name: str, colour: str, size: int, step: str) -> None:
        cells = c.grid(
            *(90, y, 1, 3 * size, (14.5, 26)),
            fill=lambda _, i: tint(colour, 0.75 if i >= 2 * size else 0.2),
        )
        for head in range(3):
            c.outline(cells, 0, head * size, 1, size, colour=dark(colour))
        c.text(78, y + 13, name, anchor="end", bold=True, colour=dark(colour))
        x = cells.centre(0, 2 * size - 0.5)[0]
        c.arrow((90, y - 12), (x, y - 12), colour=dark(colour))
        c.text(90, y - 27, step, anchor="start", mono=True, size=14)

    array(50, "Q", Q, 6, "head * n_queries * D")
    array(134, "K", K, 8, "head * n_keys * D")
    array(218, "scores", SCORES, 12, "head * n_queries * n_keys")
    c.text(
        614, 52, "head 2, with 3 queries,\n4 keys and D = 2", anchor="end", size=15, colour=MUTED
    )
    return c


def mix() -> Canvas:
    c = Canvas(
        310,
        "A program walks along a band of the weights and down the values, a tile at a time. Each "
        "pair of tiles is multiplied and added to the same rows of the output.",
    )

    def weight_fill(i: int, j: int) -> str:
        return FAINT if not 3 <= i < 6 else tint(SCORES, 0.8 if 4 <= j < 8 else 0.3)

    weights = c.grid(60, 76, 9, 12, 18, fill=weight_fill)
    v = c.grid(346, 49, 12, 3, 18, fill=lambda j, _: tint(V, 0.75 if 4 <= j < 8 else 0.25))
    out = c.grid(490, 76, 9, 3, 18, fill=lambda i, _: tint(OUT, 0.6) if 3 <= i < 6 else FAINT)
    c.outline(weights, 3, 4, 3, 4)
    c.outline(v, 4, 0, 4, 3)
    c.outline(out, 3, 0, 3, 3)
    c.arrow((weights.left, 62), (weights.right, 62), colour=dark(SCORES))
    c.text(weights.middle[0], 44, "BN keys a turn", size=15, colour=dark(SCORES))
    c.arrow((v.right + 12, v.top), (v.right + 12, v.bottom), colour=dark(V))
    c.text(50, 157, "BM", anchor="end", mono=True, size=15)
    c.text(v.middle[0], 32, "D", mono=True, size=15)
    c.text(311, 157, "×", size=22)
    c.arrow((430, 157), (482, 157))
    c.text(455, 140, "add", size=15)
    c.text(556, 157, "acc", anchor="start", mono=True, colour=dark(OUT))
    for grid, name, colour in ((weights, "weights", SCORES), (v, "V", V), (out, "output", OUT)):
        c.text(grid.middle[0], 288, name, bold=True, colour=dark(colour))
    return c


def lifetimes() -> Canvas:
    c = Canvas(
        330,
        "What is in memory while each kernel runs. The scores live through the first two kernels "
        "and the weights through the last two, so both are held during the softmax. Each is "
        "written once and read once. The output is a sliver beside them.",
    )
    left, step = 100, 170
    for number, name in enumerate(("make_scores", "softmax", "mix")):
        c.text(left + step * (number + 0.5), 24, name, mono=True, size=15)
    for number in range(4):
        c.line((left + step * number, 40), (left + step * number, 284), colour=RULE, dashed=True)
    for number, (name, y) in enumerate((("scores", 50), ("weights", 154))):
        x = left + step * number
        c.box(x, y, 2 * step, 96, fill=tint(SCORES, 0.35 + 0.25 * number), stroke="none")
        c.text(88, y + 48, name, anchor="end", bold=True, colour=dark(SCORES))
        c.text(x + step / 2, y + 48, "written")
        c.text(x + 1.5 * step, y + 48, "read")
    c.box(left + 2 * step, 266, step, 2, fill=OUT, stroke="none")
    c.text(88, 267, "output", anchor="end", bold=True, colour=dark(OUT))
    c.box(left + step, 46, step, 208, fill="none", stroke=MUTED, thickness=2)
    c.text(left + 1.5 * step, 268, "the peak", size=15, bold=True)
    c.arrow((left, 296), (left + 3 * step, 296))
    c.text(left + 1.5 * step, 313, "time (the height of a bar is its size)", size=15, colour=MUTED)
    return c


def slices() -> Canvas:
    c = Canvas(
        230,
        "Three calls each take four of twelve queries and all the keys. Only one band of the "
        "square exists at a time, but by the end the whole square has been through memory.",
    )

    def call(number: int) -> None:
        x = 36 + 204 * number

        def fill(colour: str, row: int) -> str:
            return tint(colour, 0.75) if row // 4 == number else FAINT

        c.text(x + 86, 22, f"call {number + 1}", bold=True, size=15)
        c.grid(x, 72, 12, 3, 10, fill=lambda i, _: fill(Q, i))
        c.grid(x + 38, 36, 3, 12, 10, fill=tint(K, 0.75))
        square = c.grid(x + 38, 72, 12, 12, 10, fill=lambda i, _: fill(SCORES, i))
        c.outline(square, 4 * number, 0, 4, 12)

    for number in range(3):
        call(number)
    c.text(22, 92, "Q", colour=Q, bold=True)
    c.text(58, 51, "Kᵀ", colour=dark(K), bold=True)
    c.text(320, 212, "Some of the queries, all of the keys: one band exists at a time.", size=15)
    return c
