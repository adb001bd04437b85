"""The diagrams of the lab "A stable softmax"."""

import numpy as np

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, RED, SCORES, dark, tint


def _signed(value: float) -> str:
    return signed(f"{value:.2g}") if abs(value) < 10 else signed(f"{value:.0f}")


def window() -> Canvas:
    c = Canvas(
        300,
        "A line of scores. In float32 the exponential works from about minus 87 to 89, and in "
        "float16 from minus 10 to 11. A row that is too high and one that is too low both slide "
        "until their tops are at zero.",
    )

    def at(score: float) -> float:
        return 320 + 2.1 * score

    c.box(20, 44, 600, 206, fill=tint(RED, 0.12), stroke="none")
    for kind, strength in ((np.float32, 0.14), (np.float16, 0.4)):
        low, high = np.log([float(np.finfo(kind).tiny), float(np.finfo(kind).max)])
        c.box(at(low), 44, at(high) - at(low), 206, fill=tint(GREEN, strength), stroke="none")
        for edge in (low, high):
            c.text(at(edge), 264, _signed(round(edge)), size=14)
    c.text(at(-50), 62, "float32 works", size=15, colour=dark(GREEN))
    c.text(at(0), 28, "float16 works", size=15, colour=dark(GREEN))
    c.text(76, 72, "terms fade\nto 0", size=15, colour=dark(RED))
    c.text(564, 72, "terms\nare ∞", size=15, colour=dark(RED))
    c.text(320, 286, "score", size=15, colour=MUTED)
    gaps = np.array([-28, -17, -8, 0])
    for top, y in ((128, 140), (-108, 212)):
        for gap in gaps:
            c.dot(at(top + gap), y, 5, fill=MUTED)
            c.dot(at(gap), y, 5, fill=dark(SCORES))
        ends = (at(top), y - 9), (at(top), y - 24), (at(0), y - 24), (at(0), y - 8)
        c.arrow(*ends, colour=BLUE)
        c.text(at(top * 0.42), y - 36, "subtract the top", size=15, colour=BLUE)
    return c


def row_tops() -> Canvas:
    c = Canvas(
        290,
        "A tile with one row near 200 and one near zero. With a top for each row, both get "
        "healthy terms. With one top for the tile, every term of the lower row is zero.",
    )
    x = np.array([[200, 198, 199], [1, 2, 0]])
    tile = c.grid(20, 112, 2, 3, (44, 34), fill=tint(SCORES, 0.4), label=lambda i, j: x[i, j])
    c.text(tile.middle[0], 96, "scores", bold=True, size=15)

    def branch(y: int, code: str, tops: np.ndarray) -> None:
        terms = np.exp((x - tops[:, None]).astype(np.float32))
        c.arrow((tile.right + 6, 146), (190, 146), (190, y + 34), (250, y + 34))
        c.text(280, y - 16, code, mono=True, size=15)
        c.grid(258, y, 2, 1, (44, 34), fill=tint(BLUE, 0.35), label=lambda i, _: tops[i])
        c.arrow((310, y + 34), (382, y + 34))
        c.text(344, y + 18, "subtract,", size=14)
        c.text(344, y + 50, "then exp", size=14)
        out = c.grid(
            *(390, y, 2, 3, (48, 34)),
            fill=lambda i, _: tint(GREEN if terms[i].any() else RED, 0.35),
            label=lambda i, j: _signed(terms[i, j]),
        )
        c.text(out.middle[0], y - 16, "terms", bold=True, size=15)
        for i, total in enumerate(terms.sum(axis=1)):
            words, colour = (f"total {total:.1f}", GREEN) if total else ("total 0", RED)
            c.text(546, out.centre(i, 0)[1], words, anchor="start", size=15, colour=dark(colour))

    branch(44, "tl.max(x, axis=1)", x.max(axis=1))
    branch(196, "tl.max(x)", np.full(2, x.max()))
    return c


def lengths() -> Canvas:
    c = Canvas(
        280,
        "The scores of four words padded to six tokens. The words see 1, 2, 3 and 4 keys. The "
        "two padding tokens have a length of zero, so their whole rows are hidden.",
    )
    words, seen = ("dogs", "chase", "red", "balls", "(pad)", "(pad)"), (1, 2, 3, 4, 0, 0)
    grid = c.grid(
        *(90, 50, 6, 6, (52, 35)),
        fill=lambda i, j: tint(SCORES, 0.6) if j < seen[i] else FAINT,
        label=lambda i, j: "" if j < seen[i] else "−∞",
    )
    for i, word in enumerate(words):
        x, y = grid.centre(i, i)
        c.text(x, 34, word, size=14)
        c.text(80, y, word, size=14, anchor="end")
        c.text(442, y, str(seen[i]), bold=True)
    c.text(442, 34, "length", size=15, bold=True)
    c.outline(grid, 4, 0, 2, 6, colour=RED)
    c.text(
        476, grid.centre(1.5, 0)[1], "each word sees\nitself and the past", anchor="start", size=15
    )
    c.text(476, grid.centre(4.5, 0)[1], "nothing to see", anchor="start", size=15, colour=dark(RED))
    return c


def empty_row() -> Canvas:
    c = Canvas(
        290,
        "An empty row on its way through softmax. Unguarded, minus infinity less itself is NaN. "
        "Subtracting zero instead gives terms of zero, but then zero over zero is NaN. Dividing "
        "by one as well gives weights of zero.",
    )
    columns = (
        ("no guard", "− (−∞)", "NaN", "÷ NaN", "NaN"),
        ("one guard", "− 0", "0", "÷ 0", "NaN"),
        ("two guards", "− 0", "0", "÷ 1", "0"),
    )

    def row(x: int, y: int, value: str) -> None:
        fill = {"NaN": tint(RED, 0.4), "0": tint(GREEN, 0.35)}.get(value, FAINT)
        c.grid(x, y, 1, 3, (46, 34), fill=fill, label=lambda *_: value)

    for number, (title, subtract, term, divide, weight) in enumerate(columns):
        x = 110 + 176 * number
        c.text(x + 69, 26, title, bold=True)
        for y, value in ((48, "−∞"), (142, term), (236, weight)):
            row(x, y, value)
        for y, step in ((86, f"{subtract}, exp"), (180, divide)):
            c.arrow((x + 23, y), (x + 23, y + 52))
            c.text(x + 36, y + 24, step, anchor="start", size=15)
    for y, name in ((65, "scores"), (159, "terms"), (253, "weights")):
        c.text(94, y, name, anchor="end", size=15, colour=MUTED)
    return c
