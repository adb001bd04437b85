"""The diagrams of the lab on a fast matmul."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, OUT, PAPER, dark, tint


def room() -> Canvas:
    c = Canvas(
        380,
        "What one program keeps on its SM. Its rows of A and W lie in GPU memory, cut into pieces "
        "along K. Three pairs of pieces have a stage each in shared memory: one in use, one "
        "arriving and one asked for. The pair in use is multiplied into the tile of sums, which "
        "lies in registers, shared out among the warps.",
    )
    c.box(12, 12, 226, 222, stroke="none", radius=8)
    c.box(248, 12, 380, 222, stroke="none", radius=8)
    c.text(125, 32, "registers: the sums", bold=True)
    c.text(438, 32, "shared memory: the inputs", bold=True)
    c.grid(26, 94, 4, 2, (72, 26), fill=tint(OUT, 0.4), label=lambda i, j: f"warp {2 * i + j}")
    c.text(98, 78, "BM × BN float32s", size=15)
    c.arrow((274, 146), (174, 146), thickness=3)
    c.text(205, 128, "tl.dot", size=14, mono=True)

    strengths = {2: 0.65, 3: 0.42, 4: 0.2}  # by the piece's place along K
    for stage, state in enumerate(("in use", "arriving", "asked for")):
        x, strength = 280 + 114 * stage, strengths[2 + stage]
        c.text(x + 50, 68, f"stage {stage + 1}\n{state}", size=15)
        c.box(x, 94, 100, 50, "A\nBM × BK", fill=tint(BLUE, strength), stroke=BLUE, size=15)
        c.box(x, 148, 100, 70, "Wᵀ\nBK × BN", fill=tint(ORANGE, strength), stroke=ORANGE, size=15)
        c.arrow((x + 50, 276), (x + 50, 222), thickness=2, dashed=state == "asked for")

    c.text(26, 260, "GPU memory", bold=True, anchor="start")
    for y, name, hue in ((280, "A", BLUE), (310, "W", ORANGE)):
        c.text(28, y + 13, name, colour=dark(hue), bold=True)
        for piece in range(5):
            fill = tint(hue, strengths[piece]) if piece in strengths else FAINT
            c.box(
                48 + 113 * piece,
                y,
                113,
                26,
                "" if piece in strengths else "done",
                fill=fill,
                size=14,
            )
    c.text(48, 358, "the program's rows, BK at a time", size=15, colour=MUTED, anchor="start")
    c.arrow((290, 358), (590, 358))
    c.text(606, 358, "K", size=15, colour=MUTED)
    return c


def waves() -> Canvas:
    c = Canvas(
        250,
        "Four SMs work through eight tiles in two waves. Nine tiles take three waves, with three "
        "SMs idle in the last, and so take as long as twelve would.",
    )
    for left, tiles in ((72, 8), (252, 9), (452, 12)):

        def number(sm: int, wave: int, tiles: int = tiles) -> str:
            return str(4 * wave + sm) if 4 * wave + sm < tiles else "idle"

        count = -(-tiles // 4)
        grid = c.grid(
            left,
            50,
            4,
            count,
            (54, 34),
            fill=lambda i, j: FAINT if number(i, j) == "idle" else tint(GREEN, 0.45),
            label=number,
        )
        c.text(grid.middle[0], 28, f"{tiles} tiles", bold=True)
        c.arrow((left, 202), (grid.right, 202))
        c.text(grid.middle[0], 224, f"{count} waves", size=15)
    for sm in range(4):
        c.text(62, 67 + 34 * sm, f"SM {sm}", size=15, anchor="end", colour=MUTED)
    return c


def order() -> Canvas:
    c = Canvas(
        300,
        "An output of 5 by 6 tiles, numbered in bands of 3. Numbers run down each column of the "
        "first band, then down each column of the last band, which is only two tiles high. The "
        "first nine tiles form a square that needs three strips of A and three of W.",
    )

    def number(row: int, column: int) -> int:
        return 3 * column + row if row < 3 else 18 + 2 * column + row - 3

    out = c.grid(
        130,
        70,
        5,
        6,
        (48, 42),
        fill=lambda i, j: tint(OUT, 0.4) if number(i, j) < 9 else FAINT,
        label=number,
        size=16,
    )
    c.grid(60, 70, 5, 1, (62, 42), fill=lambda i, _: tint(BLUE, 0.6 if i < 3 else 0.12))
    c.grid(130, 18, 1, 6, (48, 44), fill=lambda _, j: tint(ORANGE, 0.7 if j < 3 else 0.15))
    c.text(40, out.middle[1], "A", colour=BLUE, bold=True)
    c.text(108, 40, "Wᵀ", colour=dark(ORANGE), bold=True)
    for top, height, words in (
        (0, 3, "a full band,\n3 tiles high"),
        (3, 2, "the last band,\n2 high"),
    ):
        c.outline(out, top, 0, height, 6, colour=MUTED)
        c.bracket((426, 74 + 42 * top), (426, 66 + 42 * (top + height)), words)
    c.legend(438, 26, [(tint(OUT, 0.4), "a wave of nine tiles")])
    c.box(438, 43, 9, 18, fill=tint(BLUE, 0.6), stroke=PAPER)
    c.box(447, 43, 9, 18, fill=tint(ORANGE, 0.7), stroke=PAPER)
    c.text(464, 52, "the six strips it reads", size=15, anchor="start")
    return c
