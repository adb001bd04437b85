"""The diagrams of the lab "Coalescing"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, INK, MUTED, ORANGE, PAPER, PURPLE, tint

_HUES = (BLUE, ORANGE, GREEN, PURPLE)


def patterns() -> Canvas:
    c = Canvas(
        330,
        "Eight lanes read from four sectors of eight floats. In order or shuffled they need one "
        "sector. Shifted along they straddle two. Spread out they need all four.",
    )
    loads = {
        "in order": range(8),
        "shuffled": (5, 2, 7, 0, 3, 6, 1, 4),
        "shifted": range(6, 14),
        "spread out": (1, 4, 10, 15, 17, 22, 24, 29),
    }
    for row, (name, indices) in enumerate(loads.items()):
        top, lanes = 36 + 68 * row, {index: lane for lane, index in enumerate(indices)}
        fetched = {index // 8 for index in lanes}
        c.text(16, top - 14, name, anchor="start", bold=True, size=15)
        count = f"{len(fetched)} sector{'s' * (len(fetched) > 1)}"
        c.text(622, top - 14, count, anchor="end", size=15)
        for index in range(32):
            spare = tint(ORANGE, 0.4) if index // 8 in fetched else FAINT
            fill = tint(BLUE, 0.45) if index in lanes else spare
            x = 16 + 18 * index + 10 * (index // 8)
            c.box(x, top, 18, 26, str(lanes.get(index, "")), fill=fill, stroke=PAPER, size=14)
        for sector in range(4):
            c.box(16 + 154 * sector, top, 144, 26, fill="none", stroke=MUTED)
    c.legend(90, 302, [(tint(BLUE, 0.45), "read by that lane")])
    c.legend(320, 302, [(tint(ORANGE, 0.4), "fetched for nothing")])
    return c


def lookup() -> Canvas:
    c = Canvas(
        260,
        "An embedding lookup. Three token ids, 5, 0 and 3, pick rows from far apart in a table, "
        "and each row is copied whole to the next row of the output.",
    )
    ids = (5, 0, 3)
    table = c.grid(
        50,
        44,
        8,
        10,
        (19, 24),
        fill=lambda i, _: tint(_HUES[ids.index(i)], 0.5) if i in ids else FAINT,
    )
    out = c.grid(420, 104, 3, 10, (19, 24), fill=lambda i, _: tint(_HUES[i], 0.5))
    c.grid(384, 104, 3, 1, (26, 24), label=lambda i, _: ids[i])
    for row in range(8):
        c.text(*table.centre(row, -1.2), str(row), size=14, colour=MUTED)
    for token, row in enumerate(ids):
        c.arrow(
            table.centre(row, 9.8), (380, out.centre(token, 0)[1]), colour=_HUES[token], thickness=2
        )
    c.text(table.middle[0], 24, "table", bold=True)
    c.text(397, 86, "ids", bold=True)
    c.text(out.middle[0], 86, "out", bold=True)
    c.bracket((out.right, out.bottom + 6), (out.left, out.bottom + 6), "width")
    return c


def heads() -> Canvas:
    c = Canvas(
        230,
        "Three tokens with two heads each, as lines of memory. In the input a token's heads lie "
        "together; in the output a head's tokens do. Runs of dim numbers move as wholes.",
    )
    for token in range(3):
        for head in range(2):
            before, after = 58 + 95 * (2 * token + head), 58 + 95 * (3 * head + token)
            for left, top in ((before, 54), (after, 150)):
                c.grid(left, top, 1, 8, (11.5, 26), fill=tint(_HUES[head], 0.5))
            c.arrow((before + 46, 84), (after + 46, 146), colour=_HUES[head])
            for left, y in ((before, 30), (after, 200)):
                c.text(left + 46, y, f"token {token}\nhead {head}", size=14, colour=INK)
    c.text(46, 67, "x", anchor="end", bold=True)
    c.text(46, 163, "out", anchor="end", bold=True)
    return c
