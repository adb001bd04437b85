"""The diagrams of the lab "A paged KV cache"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PAPER,
    RED,
    K,
    dark,
    tint,
)

_COLOURS = {"A": BLUE, "B": ORANGE, "C": GREEN}


def life() -> Canvas:
    canvas = Canvas(
        330,
        "A pool of five pages through five events. A takes two pages and B one. A fills its "
        "second page and takes a third, which is not next to it. B leaves, and C takes B's page "
        "and the last free one.",
    )
    a_later = [("A", 4), ("A", 4)]
    events: list[tuple[str, list[tuple[str, int]]]] = [
        ("A brings 6 tokens", [("A", 4), ("A", 2), ("", 0), ("", 0), ("", 0)]),
        ("B brings 3", [("A", 4), ("A", 2), ("B", 3), ("", 0), ("", 0)]),
        ("A grows by 3", [*a_later, ("B", 3), ("A", 1), ("", 0)]),
        ("B leaves", [*a_later, ("", 0), ("A", 1), ("", 0)]),
        ("C brings 5", [*a_later, ("C", 4), ("A", 1), ("C", 1)]),
    ]
    for page in range(5):
        canvas.text(218 + 90 * page, 24, f"page {page}", colour=MUTED, size=15)
    for row, (event, pages) in enumerate(events):
        y = 42 + 42 * row
        canvas.text(164, y + 14, event, anchor="end")
        for page, (owner, used) in enumerate(pages):
            x = 178 + 90 * page
            colour = _COLOURS.get(owner, MUTED)
            canvas.grid(x, y, 1, 4, (20, 28), fill=tint(colour, 0.15) if owner else FAINT)
            canvas.grid(x, y, 1, used, (20, 28), fill=tint(colour, 0.55))
            canvas.text(x + 10, y + 14, owner, size=14, bold=True)
            canvas.box(x, y, 80, 28, fill="none")
    for x, owner, table in ((178, "A", "[0, 1, 3]"), (420, "C", "[2, 4]")):
        words = f"{owner}'s table: {table}"
        canvas.text(x, 272, words, anchor="start", colour=dark(_COLOURS[owner]), bold=True)
    for x, fill, meaning in (
        (178, tint(BLUE, 0.55), "a token"),
        (290, tint(BLUE, 0.15), "owned, but empty"),
        (466, FAINT, "free"),
    ):
        canvas.legend(x, 306, [(fill, meaning)])
    return canvas


def layout() -> Canvas:
    canvas = Canvas(
        260,
        "The pool in memory is a run of rows of d numbers: page after page, within a page one KV "
        "head after another, and within a head one slot after another. With two KV heads and "
        "four slots, slot 2 of head 1 in page 2 is row 22.",
    )
    rows = canvas.grid(
        32,
        92,
        1,
        24,
        (24, 56),
        fill=lambda _, i: tint(K, 1 if i == 22 else (0.2, 0.5)[i // 4 % 2]),
        label=lambda _, i: i,
    )
    for page in range(3):
        x = 32 + 192 * page
        canvas.bracket((x + 3, 46), (x + 189, 46), f"page {page}", colour=INK)
        for head in range(2):
            left = x + 96 * head
            canvas.bracket((left + 3, 86), (left + 93, 86), f"KV head {head}", colour=dark(K))
    canvas.outline(rows, 0, 22)
    canvas.text(
        32,
        166,
        "the pool of keys: each cell is one key, a row of D numbers",
        colour=MUTED,
        size=15,
        anchor="start",
    )
    formula = "row = (page * KV_HEADS + kv_head) * PAGE + slot"
    numbers = " 22 = (  2  *     2    +    1   ) *   4  +   2".replace(" ", "\N{NO-BREAK SPACE}")
    canvas.text(32, 214, f"{formula}\n{numbers}", mono=True, anchor="start")
    target = rows.centre(0, 22)[0]
    canvas.arrow((500, 224), (target, 224), (target, rows.bottom + 4), colour=INK)
    return canvas


def walk() -> Canvas:
    canvas = Canvas(
        270,
        "A request of 9 tokens has the table 4, 0, 2. A program visits those pages in that order. "
        "In the last, only one slot is live, and the other three hold junk that must be masked.",
    )
    table = (4, 0, 2)
    entries = canvas.grid(
        230,
        24,
        1,
        4,
        (46, 30),
        fill=lambda _, i: tint(BLUE, 0.55) if i < 3 else FAINT,
        label=lambda _, i: table[i] if i < 3 else "−1",
        size=16,
    )
    canvas.text(220, 39, "its row of the table", anchor="end")
    canvas.text(426, 39, "length 9", anchor="start")
    for page in range(5):
        x = 30 + 118 * page
        grid = canvas.grid(x, 150, 1, 4, (27, 30))
        canvas.text(x + 54, 196, f"page {page}", colour=MUTED, size=15)
        if page not in table:
            continue
        entry = table.index(page)
        start = entries.centre(0, entry)[0], entries.bottom
        canvas.arrow(start, (grid.middle[0], 146), colour=dark(BLUE))
        for slot in range(4):
            token = 4 * entry + slot
            label, fill = (str(token), tint(BLUE, 0.55)) if token < 9 else ("?", tint(RED))
            canvas.box(x + 27 * slot, 150, 27, 30, label, fill=fill, stroke=PAPER, size=15)
        canvas.text(x + 54, 220, f"turn {entry}", colour=dark(BLUE), bold=True)
    canvas.text(30, 250, "a slot shows its token's position", anchor="start", size=15)
    canvas.text(
        610,
        250,
        "? is whatever the page's last owner left",
        anchor="end",
        colour=dark(RED),
        size=15,
    )
    return canvas
