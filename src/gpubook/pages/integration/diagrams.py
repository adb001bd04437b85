"""The diagrams of the lab "Your kernel in a real model"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    MUTED,
    ORANGE,
    PAPER,
    RED,
    SCORES,
    dark,
    tint,
)


def promise() -> Canvas:
    canvas = Canvas(
        270,
        "Six rows of output in memory. The kernel writes them one head after another. A fake that "
        "copies the strides of a transposed query promises one token after another. Code compiled "
        "for that promise takes four of the six rows for something that they are not.",
    )
    by_head = [(head, token) for head in range(2) for token in range(3)]
    by_token = sorted(by_head, key=lambda pair: pair[1])
    for place, (written, promised) in enumerate(zip(by_head, by_token, strict=True)):
        x = 196 + 72 * place
        canvas.text(x + 36, 24, str(place), colour=MUTED, size=15)
        for top, (head, token) in ((42, written), (154, promised)):
            label, fill = f"head {head}\ntoken {token}", tint((BLUE, ORANGE)[head], 0.4)
            canvas.box(x, top, 72, 50, label, fill=fill, stroke=PAPER, size=15)
        verdict, colour = ("right", MUTED) if written == promised else ("wrong", dark(RED))
        canvas.arrow((x + 36, 96), (x + 36, 150), colour=colour)
        canvas.text(x + 36, 222, verdict, colour=colour, size=15, bold=written != promised)
    canvas.text(184, 24, "row in memory", anchor="end", colour=MUTED, size=15)
    canvas.text(184, 123, "is read as", anchor="end", colour=MUTED, size=15)
    for y, title, layout in (
        (67, "The kernel wrote", "contiguous"),
        (179, "The fake promised", "the strides of q"),
    ):
        canvas.text(184, y - 10, title, anchor="end", bold=True, size=15)
        canvas.text(184, y + 10, layout, anchor="end", size=15)
    canvas.text(412, 250, "Both have the same shape: 2 heads of 3 tokens.", size=15)
    return canvas


def addresses() -> Canvas:
    canvas = Canvas(
        330,
        "A CUDA graph that doubles its input reads one fixed buffer and writes another. Pointing "
        "the Python name at a new tensor, 7, 8, 9, leaves the old 1, 2, 3 at the recorded address, "
        "so the result is stale. Copying the new tensor in gives 14, 16, 18. The next replay "
        "overwrites that result, unless it has been copied out.",
    )

    def tensor(x: float, y: float, values: list[int], colour: str) -> None:
        canvas.grid(x, y, 1, 3, 30, fill=tint(colour, 0.4), label=lambda _, i: values[i])

    old, new = [1, 2, 3], [7, 8, 9]
    canvas.box(184, 12, 280, 306, fill="none", dashed=True, radius=8)
    canvas.text(324, 30, "the two recorded addresses", colour=MUTED, size=15)
    for y, held, colour, title, named in (
        (94, old, MUTED, "Moving the name", 61),
        (228, new, BLUE, "Moving the data", 245),
    ):
        canvas.text(16, y - 42, title, bold=True, anchor="start")
        canvas.text(61, y - 13, "new input", size=15)
        tensor(16, y, new, BLUE)
        tensor(200, y, held, colour)
        tensor(358, y, [2 * value for value in held], colour)
        canvas.arrow((296, y + 15), (352, y + 15), thickness=2)
        canvas.text(324, y - 2, "replay", size=15)
        canvas.text(324, y + 32, "× 2", size=15)
        canvas.arrow((named, y + 56), (named, y + 34), dashed=True)
        canvas.text(named, y + 66, "buffer", mono=True, size=15)
    canvas.text(
        476,
        109,
        "stale: only the\nname has moved",
        anchor="start",
        colour=dark(RED),
        size=15,
    )
    for start, words in ((112, "copy in"), (454, "copy out")):
        canvas.arrow((start, 243), (start + 80, 243), thickness=2)
        canvas.text(start + (34 if start < 200 else 44), 226, words, size=15)
    tensor(538, 228, [2 * value for value in new], GREEN)
    canvas.text(583, 276, "yours to keep", size=15)
    canvas.text(403, 286, "lasts until the\nnext replay", colour=dark(RED), size=15)
    return canvas


def masks() -> Canvas:
    canvas = Canvas(
        350,
        "Three masks of three queries by eight keys. With a growing cache the mask is the "
        "kernel's own, whose diagonal ends in the bottom right corner. Padding adds dead keys on "
        "the left, and a fixed-size cache adds dead keys on the right. In each, the last row "
        "marks the keys that are real.",
    )
    for top, first, end, title, said in (
        (44, 0, 8, "A growing cache", "the diagonal ends in the corner,\nas the kernel assumes"),
        (154, 2, 8, "Padding on the left", "the kernel would attend\nto two tokens of padding"),
        (
            264,
            0,
            6,
            "A cache of fixed size",
            "the kernel would attend to the\nfuture, and to empty slots",
        ),
    ):
        canvas.text(104, top - 18, title, bold=True, anchor="start")
        grid = canvas.grid(104, top, 3, 8, (32, 24), fill=FAINT)
        for query in range(3):
            seen = end - 2 + query
            y = top + 24 * query
            canvas.grid(104 + 32 * first, y, 1, seen - first, (32, 24), fill=tint(SCORES, 0.6))
            for key in range(6 + query):
                if not first <= key < seen:
                    canvas.text(*grid.centre(query, key), "×", colour=dark(RED), size=18)
        canvas.outline(grid, 2, first, 1, end - first)
        canvas.text(94, grid.middle[1], "3 new\nqueries", anchor="end", colour=MUTED, size=15)
        canvas.text(378, grid.middle[1], said, anchor="start", size=15)
    return canvas


def window() -> Canvas:
    canvas = Canvas(
        215,
        "A mask of three queries by eight keys, with a window of four. Each row sees four keys, "
        "one place to the right of the row above, so the last row misses two keys that earlier "
        "queries need. The six columns that hold any pink are the keys to keep.",
    )
    canvas.text(104, 24, "A window of 4", bold=True, anchor="start")
    grid = canvas.grid(104, 44, 3, 8, (32, 24), fill=FAINT)
    for query in range(3):
        canvas.grid(168 + 32 * query, 44 + 24 * query, 1, 4, (32, 24), fill=tint(SCORES, 0.6))
    canvas.outline(grid, 2, 4, 1, 4)
    canvas.text(94, grid.middle[1], "3 new\nqueries", anchor="end", colour=MUTED, size=15)
    canvas.text(
        378, 94, "the last row misses two keys\nthat the others need", anchor="start", size=15
    )
    for key in range(2, 8):
        canvas.arrow((120 + 32 * key, 122), (120 + 32 * key, 156), colour=MUTED)
    canvas.grid(104, 160, 1, 8, (32, 24), fill=FAINT)
    canvas.grid(168, 160, 1, 6, (32, 24), fill=tint(SCORES, 0.6))
    canvas.text(94, 172, "keep", anchor="end", colour=MUTED, size=15)
    canvas.text(378, 172, "every key that some query sees", anchor="start", size=15)
    return canvas
