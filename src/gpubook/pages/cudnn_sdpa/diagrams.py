"""The diagrams of the guide's page on attention."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import FAINT, INK, MUTED, SCORES, K, Q, V, dark, tint


def band() -> Canvas:
    c = Canvas(
        322,
        "Three squares of scores, with queries down and keys across. With no bound every score "
        "counts. A right bound of 0 keeps the diagonal and all to its left. Adding a left bound "
        "of 3 keeps three keys in each row, the query's own among them.",
    )
    panels = (
        ("Every key", "no bounds", 8, 8),
        ("Causal", "right bound 0", 8, 0),
        ("Sliding window", "right bound 0\nleft bound 3", 3, 0),
    )
    for number, (title, setting, left, right) in enumerate(panels):

        def fill(i: int, j: int, left: int = left, right: int = right) -> str:
            return tint(SCORES, 0.9 if i == j else 0.5) if i - left < j <= i + right else FAINT

        grid = c.grid(52 + 200 * number, 66, 8, 8, 20, fill=fill)
        c.outline(grid, 5, 0, 1, 8)
        c.text(grid.middle[0], 24, title, bold=True)
        c.text(grid.middle[0], 52, "keys →", size=14, colour=dark(K))
        c.text(grid.middle[0], 258, setting, size=15, mono=True)
    c.text(14, 146, "← queries", size=14, colour=Q, rotate=-90)
    c.text(38, 176, "5", size=14, colour=Q)
    c.legend(52, 302, [(tint(SCORES, 0.5), "a key that counts")])
    c.legend(252, 302, [(tint(SCORES, 0.9), "the query's own key")])
    c.legend(452, 302, [(FAINT, "hidden by the mask")])
    return c


def shared_heads() -> Canvas:
    c = Canvas(
        240,
        "Eight query heads and two key and value heads. Query heads 0 to 3 all read KV head 0, "
        "and query heads 4 to 7 read KV head 1. Nothing is copied.",
    )
    c.text(16, 56, "query\nheads", anchor="start", size=15, colour=MUTED)
    c.text(16, 176, "KV\nheads", anchor="start", size=15, colour=MUTED)
    for shared in range(2):
        left = 96 + 276 * shared
        for member in range(4):
            x = left + 62 * member
            c.grid(x, 36, 4, 4, 12, fill=tint(Q, 0.55))
            c.text(x + 24, 22, str(4 * shared + member), size=15)
            c.arrow((left + 117, 140), (x + 24, 88), colour=INK)
        c.box(left + 54, 140, 126, 88, fill="none", stroke=INK, radius=8)
        c.grid(left + 66, 150, 4, 4, 12, fill=tint(K, 0.7))
        c.grid(left + 120, 150, 4, 4, 12, fill=tint(V, 0.7))
        c.text(left + 90, 212, f"k {shared}", size=15, colour=dark(K))
        c.text(left + 144, 212, f"v {shared}", size=15, colour=dark(V))
    return c


def padding() -> Canvas:
    c = Canvas(
        252,
        "A batch of three sequences padded to eight tokens. Their lengths, 8, 5 and 3, cut a "
        "smaller square out of each square of scores. Padded keys get no weight, and the rows "
        "of padded queries are not part of the answer.",
    )
    for number, length in enumerate((8, 5, 3)):

        def fill(i: int, j: int, length: int = length) -> str:
            return tint(SCORES, 0.6) if max(i, j) < length else FAINT

        grid = c.grid(52 + 200 * number, 76, 8, 8, 20, fill=fill)
        c.grid(grid.left, 54, 1, length, (20, 14), fill=tint(K, 0.7))
        c.grid(grid.left - 22, 76, length, 1, (14, 20), fill=tint(Q, 0.55))
        c.text(grid.middle[0], 18, f"length {length}", bold=True)
        c.text(grid.left, 42, "keys", size=14, colour=dark(K), anchor="start")
    c.text(16, 156, "queries", size=14, colour=Q, rotate=-90)
    c.text(562, 106, "padded\nkeys", size=14, colour=MUTED)
    c.text(532, 186, "padded queries", size=14, colour=MUTED)
    return c
