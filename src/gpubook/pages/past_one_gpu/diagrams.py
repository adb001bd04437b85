"""The diagrams of the capstone's last page, "Past one GPU"."""

from gpubook.figures.canvas import Canvas, Grid
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PAPER,
    PURPLE,
    RULE,
    dark,
    tint,
)

_RANKS = (BLUE, ORANGE, GREEN)


def _halves(
    canvas: Canvas, x: float, y: float, rows: int, columns: int, axis: int, cell: float = 18
) -> Grid:
    """A matrix cut in two along `axis`, each half in the colour of the GPU that holds it."""

    def fill(*place: int) -> str:
        return tint(_RANKS[2 * place[axis] // (rows, columns)[axis]], 0.55)

    return canvas.grid(x, y, rows, columns, cell, fill=fill)


def _key(canvas: Canvas, y: float) -> None:
    fills = (tint(BLUE, 0.55), tint(ORANGE, 0.55), RULE)
    for x, fill, name in zip((140, 270, 400), fills, ("GPU 0", "GPU 1", "on both"), strict=True):
        canvas.legend(x, y, [(fill, name)])


def three_ways() -> Canvas:
    canvas = Canvas(
        290,
        "A model of four blocks on two GPUs. Data parallelism gives each a whole copy. Pipeline "
        "parallelism gives each half the blocks, with one message between. Tensor parallelism "
        "gives each half of every block, with messages in every block.",
    )
    for way, (title, said) in enumerate(
        (
            ("Data", "a copy each;\nno messages"),
            ("Pipeline", "some blocks each;\none message"),
            ("Tensor", "part of every block;\nmany messages"),
        )
    ):
        left = 16 + 212 * way
        canvas.text(left + 92, 22, title, bold=True)
        canvas.text(left + 92, 256, said, size=15, colour=MUTED)
        for gpu in range(2):
            x, fill = left + 108 * gpu, tint(_RANKS[gpu], 0.55)
            canvas.text(x + 38, 52, f"GPU {gpu}", size=15)
            for block in range(4):
                y = 68 + 40 * block
                canvas.box(x, y, 76, 32, fill=PAPER, dashed=True)
                if way == 2:
                    canvas.box(x + 38 * (1 - gpu), y, 38, 32, "½", fill=fill, size=14)
                    ends = [(left + 78, y + 10 + 12 * gpu), (left + 106, y + 10 + 12 * gpu)]
                    canvas.arrow(*ends[:: 1 - 2 * gpu], colour=INK)
                elif way == 0 or block // 2 == gpu:
                    canvas.box(x, y, 76, 32, f"block {block}", fill=fill, size=14)
        if way == 1:
            canvas.arrow((left + 78, 126), (left + 106, 162), colour=INK)
    return canvas


def two_cuts() -> Canvas:
    canvas = Canvas(
        300,
        "Cut a matrix by rows, and each GPU needs the whole input and makes half the output. Cut "
        "it by columns, and each needs half the input and makes a partial sum of the whole output.",
    )
    for top, title, axis in ((22, "By rows", 0), (146, "By columns", 1)):
        middle = top + 48
        canvas.text(16, middle, title, bold=True, anchor="start")
        _halves(canvas, 140, top, 4, 4, axis, 24)
        canvas.text(254, middle, "×", size=20)
        canvas.text(314, middle, "=", size=20)
        if axis == 0:
            canvas.grid(272, top, 4, 1, 24, fill=RULE)
            _halves(canvas, 332, top, 4, 1, 0, 24)
            said = "whole input,\nhalf the output each"
        else:
            _halves(canvas, 272, top, 4, 1, 0, 24)
            for gpu in range(2):
                canvas.grid(332 + 58 * gpu, top, 4, 1, 24, fill=tint(_RANKS[gpu], 0.55))
            canvas.text(373, middle, "+", size=20)
            said = "half the input each,\nand a sum to finish"
        canvas.text(440, middle, said, size=15, anchor="start", colour=MUTED)
    _key(canvas, 274)
    return canvas


def split_mlp() -> Canvas:
    canvas = Canvas(
        350,
        "Each GPU multiplies the whole of x by its rows of gate and its rows of up, and SwiGLU "
        "makes its half of the hidden vector. That half meets the GPU's own columns of down. Only "
        "the two short partial sums cross between the GPUs, to be added.",
    )
    for x, name in (
        (62, "x"),
        (142, "its rows"),
        (332, "its half\nof hidden"),
        (416, "its columns\nof down"),
        (506, "partial\nsum"),
    ):
        canvas.text(x, 26, name, size=14, colour=MUTED)
    for gpu in range(2):
        y, colour = 122 + 146 * gpu, _RANKS[gpu]
        fill = tint(colour, 0.55)
        canvas.box(38, y - 69, 496, 138, fill=PAPER, stroke=colour, radius=10, dashed=True)
        canvas.text(20, y, f"GPU {gpu}", colour=dark(colour), bold=True, rotate=-90)
        canvas.grid(56, y - 24, 4, 1, 12, fill=RULE)
        for side, name in ((-1, "gate"), (1, "up")):
            middle = y + 33 * side
            canvas.arrow((72, y + 6 * side), (114, middle))
            canvas.grid(118, middle - 30, 5, 4, 12, fill=fill)
            canvas.text(172, middle + 16 * side, name, size=15, anchor="start")
            canvas.arrow((170, middle), (220, y + 8 * side))
        canvas.box(222, y - 15, 76, 30, "SwiGLU", fill=PAPER, radius=15, size=15)
        canvas.grid(326, y - 30, 5, 1, 12, fill=fill)
        canvas.grid(386, y - 24, 4, 5, 12, fill=fill)
        canvas.grid(500, y - 24, 4, 1, 12, fill=fill)
        for start, end in ((298, 323), (342, 382), (450, 496)):
            canvas.arrow((start, y), (end, y))
        canvas.arrow((516, y), (564, y), (564, (181, 209)[gpu]), colour=dark(colour), thickness=3)
    canvas.box(551, 182, 26, 26, "+", fill=PAPER, stroke=INK, radius=13)
    canvas.arrow((577, 195), (604, 195))
    canvas.grid(608, 171, 4, 1, 12, fill=RULE)
    canvas.text(586, 94, "the only\nmessages", size=15)
    canvas.text(608, 234, "result", size=14, colour=MUTED)
    return canvas


def split_heads() -> Canvas:
    canvas = Canvas(
        260,
        "Eight query heads in four groups, each with one KV head and its cache. Two whole groups "
        "go to each GPU, so no query needs a key from the other side.",
    )
    for y, name in ((66, "queries"), (132, "KV heads"), (196, "KV cache")):
        canvas.text(96, y, name, size=15, anchor="end")
    for gpu in range(2):
        left, colour = 108 + 264 * gpu, _RANKS[gpu]
        canvas.box(left, 36, 252, 206, fill=PAPER, stroke=colour, radius=10, dashed=True)
        canvas.text(left + 126, 20, f"GPU {gpu}", colour=dark(colour), bold=True)
        for group in range(2):
            x, head = left + 66 + 120 * group, 2 * gpu + group
            for side in range(2):
                at = x - 26 + 52 * side
                canvas.box(at - 22, 50, 44, 32, str(2 * head + side), fill=tint(colour, 0.3))
                canvas.arrow((at, 82), (x - 10 + 20 * side, 115))
            canvas.box(x - 22, 116, 44, 32, str(head), fill=tint(colour, 0.6))
            canvas.arrow((x, 148), (x, 167))
            canvas.grid(x - 22, 168, 6, 1, (44, 10), fill=tint(colour, 0.6))
    return canvas


def ring() -> Canvas:
    canvas = Canvas(
        430,
        "Three GPUs sum vectors of three pieces. In each hop, every GPU passes one piece to the "
        "next. After two hops of adding, each has one piece of the total. After two more of "
        "copying, all have 111, 222 and 333. Heavy arrows follow the first piece round the ring.",
    )
    finished = tint(PURPLE, 0.45)
    held = [[unit * (piece + 1) for piece in range(3)] for unit in (1, 10, 100)]
    for gpu in range(3):
        canvas.text(190 + 176 * gpu, 18, f"GPU {gpu}", colour=dark(_RANKS[gpu]), bold=True)
    for hop in range(5):
        y = 36 + 78 * hop
        for gpu in range(3):
            for piece, value in enumerate(held[gpu]):
                fill = finished if value == 111 * (piece + 1) else FAINT
                canvas.box(118 + 176 * gpu + 48 * piece, y, 48, 30, str(value), fill=fill, size=15)
        if hop == 4:
            break
        canvas.text(16, y + 54, f"{hop + 1}. {'add' if hop < 2 else 'copy'}", anchor="start")
        for gpu in range(3):
            piece, to = (gpu - hop) % 3, (gpu + 1) % 3
            held[to][piece] = held[gpu][piece] + (held[to][piece] if hop < 2 else 0)
            start, end = (142 + 176 * which + 48 * piece for which in (gpu, to))
            lane = y + (42, 50, 59)[gpu]
            path = ((start, y + 30), (start, lane), (end, lane), (end, y + 77))
            canvas.arrow(*path, colour=RULE if piece else INK, thickness=1.5 if piece else 2.5)
    canvas.arrow((118, 408), (152, 408), colour=INK, thickness=2.5)
    canvas.text(160, 408, "the first piece", size=15, anchor="start")
    canvas.arrow((294, 408), (328, 408), colour=RULE)
    canvas.text(336, 408, "the other two", size=15, anchor="start")
    canvas.legend(470, 408, [(finished, "a finished sum")])
    return canvas


def two_meetings() -> Canvas:
    canvas = Canvas(
        220,
        "Two GPUs go through a block side by side. Each computes its heads, they sum their "
        "results, and each adds the sum to its own copy of x. Then the same happens for the MLP.",
    )
    for gpu, (stream, y) in enumerate(((30, 78), (190, 142))):
        canvas.text(36, stream, f"GPU {gpu}", colour=dark(_RANKS[gpu]), bold=True)
        canvas.arrow((72, stream), (628, stream), colour=INK, thickness=2.5)
        canvas.text(86, stream + (-14, 14)[gpu], "x")
        for left, name in ((100, "its heads"), (366, "its MLP")):
            canvas.arrow((left, stream), (left, y), (left + 22, y))
            canvas.box(left + 22, y - 18, 96, 36, name, fill=tint(_RANKS[gpu], 0.55), size=15)
            canvas.arrow((left + 118, y), (left + 146, y))
            plus = left + 218
            canvas.arrow((left + 184, y), (plus, y), (plus, stream + (13, -13)[gpu]))
            canvas.box(plus - 12, stream - 12, 24, 24, "+", fill=PAPER, stroke=INK, radius=12)
    for left in (246, 512):
        canvas.box(left, 56, 38, 108, fill=INK, stroke="none", radius=6)
        canvas.text(left + 19, 110, "all-reduce", colour=PAPER, size=15, rotate=-90)
    return canvas
