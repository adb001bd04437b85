"""The diagrams of the capstone page See an image."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    MUTED,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    K,
    Q,
    dark,
    tint,
)

_SCENE = ("......s.", "........", "..r.....", ".rrr.tt.", ".www.tt.", ".www.r..", "gggggggg")
_PAINT = {
    ".": tint(SKY, 0.4), "s": ORANGE, "r": MUTED, "w": RED, "t": dark(GREEN), "g": tint(GREEN, 0.5)
}  # fmt: skip
_QUARTERS = (BLUE, ORANGE, GREEN, PURPLE)


def _paint(row: int, column: int) -> str:
    return _PAINT[_SCENE[min(row, len(_SCENE) - 1)][column]]


def _quarter(row: int, column: int) -> int:
    return 2 * (row // 2) + column // 2


def route() -> Canvas:
    c = Canvas(
        372,
        "A picture is cut into a grid of patches, each patch becomes a vector, and neighbouring "
        "vectors are merged into a few image tokens. Those are laid among the embeddings of the "
        "prompt's words, and the language model reads them all alike.",
    )
    c.grid(24, 52, 8, 8, 16, fill=_paint)
    c.text(88, 30, "1,024 patches", bold=True)
    for depth in (12, 6, 0):
        c.grid(250 + depth, 58 - depth, 8, 8, 16, fill=tint(BLUE, 0.5 - depth / 40))
    c.text(320, 30, "1,024 vectors", bold=True)
    c.grid(488, 52, 2, 2, 64, fill=tint(PURPLE, 0.55), label=lambda r, k: 2 * r + k, size=16)
    c.text(552, 30, "64 image tokens", bold=True)
    for left, words in ((162, "vision\nencoder"), (400, "pixel\nshuffle")):
        c.arrow((left, 128), (left + 78, 128))
        c.text(left + 38, 100, words, size=15)

    prompt = ("User", ":", 0, 1, 2, 3, "What", "is", "this", "?")
    row = c.grid(
        24, 246, 1, 10, (59.2, 36),
        fill=lambda _, k: tint(PURPLE, 0.55) if 2 <= k < 6 else FAINT,
        label=lambda _, k: prompt[k], size=16,
    )  # fmt: skip
    c.arrow((552, 184), (552, 212), (261, 212), (261, 242), colour=PURPLE, thickness=2)
    c.text(24, 228, "the prompt", anchor="start", bold=True)
    c.bracket((row.right, 288), (row.left, 288), "the language model gets a vector for each")
    c.text(320, 350, "Drawn with 64 patches and 4 image tokens.", colour=MUTED, size=14)
    return c


def patches() -> Canvas:
    c = Canvas(
        256,
        "A picture of 4 by 4 numbered pixels is cut into four patches of 2 by 2. Each patch is "
        "unrolled into one row of a matrix, so the first row holds pixels 0, 1, 4 and 5. One "
        "matrix product then turns every row into a vector.",
    )
    c.grid(
        20, 52, 4, 4, 32,
        fill=lambda r, k: tint(_QUARTERS[_quarter(r, k)], 0.4), label=lambda r, k: 4 * r + k,
    )  # fmt: skip
    c.arrow((156, 116), (196, 116))
    c.grid(
        204, 52, 4, 4, 32, fill=lambda r, _: tint(_QUARTERS[r], 0.4),
        label=lambda r, k: 8 * (r // 2) + 2 * (r % 2) + 4 * (k // 2) + k % 2,
    )  # fmt: skip
    c.text(352, 116, "×", size=22)
    c.grid(372, 52, 4, 3, 32, fill=tint(MUTED, 0.25))
    c.text(492, 116, "=", size=22)
    c.grid(516, 52, 4, 3, 32, fill=lambda r, _: tint(_QUARTERS[r], 0.75))
    for x, name, shape in (
        (84, "picture", "3 × 512 × 512"),
        (268, "a row per patch", "1,024 × 768"),
        (420, "weights", "768 × 768"),
        (564, "vectors", "1,024 × 768"),
    ):
        c.text(x, 30, name, bold=True)
        c.text(x, 202, shape, colour=MUTED, size=15)
    note = "Drawn with one number a pixel and patches of 2 × 2. The sizes are the real ones."
    c.text(320, 236, note, colour=MUTED, size=14)
    return c


def masks() -> Canvas:
    c = Canvas(
        316,
        "The patches that one patch of the roof can see. Under a causal mask it sees only those "
        "before it in reading order, which are nearly all sky. With no mask it sees the whole "
        "picture, with the wall below it.",
    )
    for left, title, last in ((60, "with a causal mask", 18), (372, "with no mask", 63)):

        def seen(row: int, column: int, last: int = last) -> str:
            return _paint(row, column) if 8 * row + column <= last else FAINT

        grid = c.grid(left, 48, 8, 8, 26, fill=seen)
        if last < 63:
            c.text(*grid.centre(5, 3.5), "hidden", colour=MUTED)
        c.outline(grid, 2, 2, colour=Q)
        c.arrow((left - 14, 113), (left + 48, 113), colour=Q, thickness=2)
        c.text(left - 26, 113, "query", colour=Q, rotate=-90)
        c.text(grid.middle[0], 26, title, bold=True)
        c.text(grid.middle[0], 284, f"it sees {last + 1} of the 64 keys", colour=dark(K))
    return c


def shuffle() -> Canvas:
    c = Canvas(
        266,
        "Sixteen patch vectors in a 4 by 4 grid. Pixel shuffle lays each 2 by 2 group of "
        "neighbours end to end, which gives four rows that are four times as long and lose "
        "nothing. A matrix product then shortens each row to one image token.",
    )
    c.grid(
        20, 60, 4, 4, 34,
        fill=lambda r, k: tint(_QUARTERS[_quarter(r, k)], 0.4), label=lambda r, k: 4 * r + k,
    )  # fmt: skip
    c.arrow((164, 128), (198, 128))
    for group, colour in enumerate(_QUARTERS):
        first, y = 8 * (group // 2) + 2 * (group % 2), 60 + 36 * group
        for place, step in enumerate((0, 1, 4, 5)):
            for part in range(4):
                x = 206 + 68 * place + 16 * part
                c.box(x, y, 16, 28, fill=tint(colour, 0.4), stroke=tint(colour, 0.25))
            c.text(238 + 68 * place, y + 14, str(first + step), size=14)
        c.arrow((484, y + 14), (548, y + 14))
        c.grid(556, y, 1, 3, (16, 28), fill=tint(colour, 0.75))
    for x, name, shape in (
        (88, "a vector in\neach square", "1,024 × 768"),
        (340, "neighbours, end to end:\nnothing is lost", "64 × 12,288"),
        (580, "image\ntokens", "64 × 576"),
    ):
        c.text(x, 30, name, size=15, bold=True)
        c.text(x, 218, shape, colour=MUTED, size=15)
    c.text(514, 58, "matmul", colour=MUTED, size=14)
    c.text(320, 248, "Drawn with groups of 2 × 2; the model's are 4 × 4.", colour=MUTED, size=14)
    return c
