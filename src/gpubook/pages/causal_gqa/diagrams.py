"""The diagrams of the lab "Causal masks, shared heads and windows"."""

import numpy as np

from gpubook.figures.canvas import Canvas, Grid, Point
from gpubook.figures.palette import FAINT, INK, MUTED, PAPER, RED, RULE, SCORES, K, Q, dark, tint

_SEEN, _WASTED = tint(SCORES, 0.85), tint(MUTED, 0.3)


def _scores(
    c: Canvas, x: float, y: float, visible: np.ndarray, cell: float | Point, hidden: str = FAINT
) -> Grid:
    rows, columns = visible.shape
    return c.grid(x, y, rows, columns, cell, fill=lambda i, j: _SEEN if visible[i, j] else hidden)


def _band(positions: range, keys: int, window: int) -> np.ndarray:
    age = np.array(positions)[:, None] - np.arange(keys)
    return (age >= 0) & (age < window)


def tiles() -> Canvas:
    c = Canvas(
        300,
        "Sixteen tokens in tiles of four queries by two keys. A mask alone visits all 32 tiles. "
        "Stopping at the diagonal visits 20. With a window of five, the walks also start late, "
        "and visit 14.",
    )
    panels = ((28, "mask only", 16, False), (232, "skipping", 16, True), (436, "window", 5, True))
    for left, title, window, skip in panels:
        visible, visits = _band(range(16), 16, window), 0
        c.grid(left, 44, 4, 8, (22, 44), fill=PAPER, stroke=RULE)
        for row, column in np.ndindex(4, 8):
            tile = visible[4 * row : 4 * row + 4, 2 * column : 2 * column + 2]
            if tile.any() or not skip:
                x, y, visits = left + 22 * column, 44 + 44 * row, visits + 1
                _scores(c, x, y, tile, 11, _WASTED)
                c.box(x, y, 22, 44, fill="none", stroke=INK)
        c.text(left + 88, 15, title, bold=True)
        c.text(left + 88, 33, "keys", size=14, colour=dark(K))
        c.text(left + 88, 238, f"{visits} tiles visited", size=15)
    c.text(14, 132, "queries", rotate=-90, size=14, colour=dark(Q))
    c.legend(70, 276, [(_SEEN, "visible")])
    c.legend(200, 276, [(_WASTED, "computed, then masked")])
    c.legend(440, 276, [(PAPER, "never touched")])
    return c


def corners() -> Canvas:
    c = Canvas(
        240,
        "Three new tokens attend to eight keys, five of them cached. A diagonal from the top left "
        "lets them see only the first one, two and three keys. A diagonal that ends at the bottom "
        "right lets each see the whole cache and the new keys up to its own.",
    )
    for left, title, offset in ((84, "top left: wrong", 0), (392, "bottom right", 5)):
        grid = _scores(c, left, 108, _band(range(offset, offset + 3), 8, 8), 28)
        c.text(grid.middle[0], 22, title, bold=True, colour=INK if offset else dark(RED))
        c.grid(left, 74, 1, 8, 28, fill=lambda _, j: tint(K, 0.25 if j < 5 else 0.7))
        for key in range(8):
            c.text(left + 14 + 28 * key, 88, str(key), size=14)
        c.bracket((left, 68), (left + 138, 68), "cached keys", size=14)
        c.bracket((left + 142, 68), (grid.right, 68), "new", size=14)
        for row in range(3):
            c.text(left - 8, 122 + 28 * row, f"token {5 + row}", size=14, anchor="end")
            c.dot(*grid.centre(row, 5 + row))
    c.legend(200, 218, [(_SEEN, "visible")])
    c.dot(324, 218)
    c.text(336, 218, "the token's own key", size=15, anchor="start")
    return c


def groups() -> Canvas:
    c = Canvas(
        300,
        "Four queries, one from each head of a group. With copies, each is multiplied by its own "
        "copy of the same keys. Stacked as the rows of one matrix, they are multiplied by the keys "
        "once, and give the same four rows of scores.",
    )
    c.text(160, 22, "a copy for each head", bold=True)
    c.text(488, 22, "the group as rows", bold=True)
    for head in range(4):
        y, strength = 66 + 52 * head, 0.3 + 0.2 * head
        c.text(14, y, f"head {head}", size=14, anchor="start")
        c.grid(66, y - 6, 1, 3, 12, fill=tint(Q, strength))
        c.text(115, y, "@", size=15)
        c.grid(128, y - 18, 3, 7, 12, fill=tint(K, 0.6))
        c.text(223, y, "=", size=15)
        c.grid(234, y - 6, 1, 7, 12, fill=tint(SCORES, strength))
        c.grid(364, 120 + 12 * head, 1, 3, 12, fill=tint(Q, strength))
        c.grid(532, 120 + 12 * head, 1, 7, 12, fill=tint(SCORES, strength))
    c.text(413, 144, "@", size=15)
    c.grid(426, 126, 3, 7, 12, fill=tint(K, 0.6))
    c.text(521, 144, "=", size=15)
    for x, name, hue in ((382, "queries", Q), (468, "keys", K), (574, "scores", SCORES)):
        c.text(x, 104, name, size=14, colour=dark(hue), bold=True)
    c.line((340, 44), (340, 250), colour=RULE)
    c.text(160, 272, "every key is read four times", size=15)
    c.text(488, 272, "every key is read once", size=15)
    return c


def window() -> Canvas:
    c = Canvas(
        300,
        "One program's eight queries, at positions 8 to 15, with a window of five and tiles of "
        "four keys. The walk starts at key 4 for the sake of the first query. The last four "
        "queries see nothing in that first tile.",
    )
    grid = _scores(c, 96, 62, _band(range(8, 16), 16, 5), (32, 24))
    for key in range(16):
        c.text(*grid.centre(-0.95, key), str(key), size=14, colour=dark(K))
    c.text(88, grid.centre(-0.95, 0)[1], "key", size=14, anchor="end", colour=dark(K))
    for row in range(8):
        c.text(88, grid.centre(row, 0)[1], f"token {8 + row}", size=14, anchor="end")
    for tile, name in enumerate(("skipped", "step 1", "step 2", "step 3")):
        c.text(grid.centre(0, 4 * tile + 1.5)[0], 24, name, bold=tile > 0, size=15)
        if tile:
            c.outline(grid, 0, 4 * tile, 8, 4)
    c.grid(224, 158, 4, 4, (32, 24), fill=tint(RED, 0.2), label=lambda i, j: "−∞")
    c.outline(grid, 4, 4, 4, 4, colour=RED)
    c.text(288, 276, "these rows begin with no real score", colour=dark(RED), size=15)
    return c
