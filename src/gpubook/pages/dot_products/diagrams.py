"""The diagrams of the lab "Dot products"."""

import numpy as np

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import FAINT, MUTED, SCORES, K, Q, dark, tint


def reduction() -> Canvas:
    c = Canvas(
        270,
        "A query of four numbers multiplies each row of a tile of three keys. Adding up each row "
        "of products leaves three scores: 5, minus 3 and 1.",
    )
    q = np.array([1, 2, 0, -1])
    k = np.array([[2, 1, 3, -1], [0, -1, 1, 1], [1, 1, -2, 2]])
    products = k * q
    query = c.grid(70, 36, 1, 4, 36, fill=tint(Q, 0.45), label=lambda _, i: signed(q[i]))
    keys = c.grid(70, 116, 3, 4, 36, fill=tint(K, 0.45), label=lambda j, i: signed(k[j, i]))
    for i in range(4):
        x = query.centre(0, i)[0]
        c.arrow((x, query.bottom + 4), (x, keys.top - 4), colour=Q)
    c.text(56, 54, "q", colour=Q, bold=True, anchor="end")
    c.text(56, 170, "k", colour=dark(K), bold=True, anchor="end")
    c.text(query.right + 14, 54, "the same query meets every row", anchor="start", colour=Q)
    c.arrow((keys.right + 8, 170), (282, 170))
    c.text(252, 152, "×", size=20)
    middle = c.grid(290, 116, 3, 4, 36, fill=FAINT, label=lambda j, i: signed(products[j, i]))
    out = c.grid(
        540, 116, 3, 1, 36, fill=tint(SCORES, 0.55), label=lambda j, _: signed(products[j].sum())
    )
    for j in range(3):
        y = out.centre(j, 0)[1]
        c.arrow((middle.right + 8, y), (out.left - 8, y))
    c.text(487, 112, "add up", size=15)
    for grid, name in ((keys, "keys (BN, D)"), (middle, "products (BN, D)"), (out, "scores (BN,)")):
        c.text(grid.middle[0], 246, name, size=15, colour=MUTED)
    return c


def tile() -> Canvas:
    c = Canvas(
        330,
        "Four rows of Q and four rows of K, turned on their side, make a four by four tile of "
        "scores. Eight rows are loaded for sixteen scores.",
    )
    q = c.grid(70, 130, 8, 4, 21, fill=lambda i, _: tint(Q, 0.7 if i >= 4 else 0.15))
    k = c.grid(174, 30, 4, 12, 21, fill=lambda _, j: tint(K, 0.7 if 4 <= j < 8 else 0.15))
    out = c.grid(
        174, 130, 8, 12, 21, fill=lambda i, j: tint(SCORES, 0.8 if i >= 4 and 4 <= j < 8 else 0.15)
    )
    c.outline(q, 4, 0, 4, 4)
    c.outline(k, 0, 4, 4, 4)
    c.outline(out, 4, 4, 4, 4)
    x, y = out.centre(5.5, 5.5)
    c.arrow((q.right + 3, y), (x - 46, y), colour=Q, thickness=2)
    c.arrow((x, k.bottom + 3), (x, y - 46), colour=dark(K), thickness=2)
    c.text(q.left - 10, y, "BM", anchor="end", mono=True, size=15)
    c.text(x, 17, "BN", mono=True, size=15)
    c.text(q.middle[0], 314, "Q", colour=Q, bold=True)
    c.text(k.left - 14, k.middle[1], "Kᵀ", colour=dark(K), bold=True, anchor="end")
    c.text(out.middle[0], 314, "scores", colour=dark(SCORES), bold=True)
    c.text(444, k.middle[1], "each key loaded\nserves BM queries", anchor="start", colour=dark(K))
    c.text(444, y, "BM + BN rows in,\nBM × BN scores out", anchor="start")
    return c


def walk() -> Canvas:
    c = Canvas(
        260,
        "Two queries meet ten keys in three tiles. After each tile only the largest score so far "
        "is kept for each query. The last tile has two places with no key.",
    )
    scores = np.array([[1, 3, 0, 2, 2, 7, 1, 4, 5, 0], [-6, -4, -9, -5, -7, -5, -8, -6, -2, -3]])

    def turn(step: int) -> None:
        x, start = 96 + 180 * step, 4 * step
        c.text(x + 68, 24, f"start = {start}", mono=True, size=15)
        piece = c.grid(
            *(x, 42, 2, 4, 34),
            fill=lambda _, j: tint(SCORES, 0.4) if start + j < 10 else FAINT,
            label=lambda i, j: signed(scores[i, start + j]) if start + j < 10 else "?",
        )
        top = c.grid(
            *(x + 51, 152, 2, 1, 34),
            fill=tint(Q, 0.4),
            label=lambda i, _: signed(scores[i, : start + 4].max()),
        )
        c.arrow((piece.middle[0], piece.bottom + 4), (piece.middle[0], top.top - 4))
        if step < 2:
            c.arrow((top.right + 6, 186), (top.left + 174, 186), colour=Q, thickness=2)
            c.text(top.left + 106, 170, "keep the larger", size=14)

    for step in range(3):
        turn(step)
    c.text(562, 124, "no key", size=14, colour=MUTED)
    c.text(82, 76, "scores", anchor="end", colour=dark(SCORES), bold=True)
    c.text(82, 186, "top", anchor="end", colour=Q, bold=True)
    c.text(320, 242, "Each tile is dropped after its turn. Only the last top is stored.", size=15)
    return c
