"""The diagrams of the lab on Tensor Cores."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, OUT, PAPER, RULE, tint

_EXPONENT, _FRACTION = tint(BLUE, 0.5), tint(GREEN, 0.55)


def fragments() -> Canvas:
    c = Canvas(
        400,
        "The 16 by 8 result, with each element labelled by the lane that holds it. Lanes 0 to 3 "
        "hold two neighbours each of row 0, lanes 4 to 7 of row 1, and so on, and the pattern "
        "repeats from row 8. Lane 6 has columns 4 and 5 of row 1 in registers 0 and 1, and of row "
        "9 in registers 2 and 3.",
    )

    def lane(row: int, column: int) -> int:
        return row % 8 * 4 + column // 2

    def fill(row: int, column: int) -> str:
        if lane(row, column) == 6:
            return tint(OUT, 0.55)
        return FAINT if (row + column // 2) % 2 else tint(BLUE, 0.15)

    d = c.grid(76, 44, 16, 8, (36, 21), fill=fill, label=lane)
    for row in range(16):
        c.text(d.left - 8, d.centre(row, 0)[1], f"row {row}", size=14, anchor="end", colour=MUTED)
    for column in range(8):
        c.text(d.centre(0, column)[0], 28, str(column), size=14, colour=MUTED)
    c.text(d.left - 8, 28, "column", size=14, anchor="end", colour=MUTED)
    c.text(
        510, 336, "Each cell is an element of D.\nIts number is the lane\nthat holds it.", size=15
    )
    c.text(530, 92, "lane 6’s registers", bold=True)
    held = c.grid(
        486, 112, 4, 1, (120, 32), fill=tint(OUT, 0.55), size=15,
        label=lambda i, _: f"D[{1 + 8 * (i // 2)}, {4 + i % 2}]",
    )  # fmt: skip
    for register in range(4):
        c.text(474, held.centre(register, 0)[1], str(register), size=15, mono=True)
    for pair, row in enumerate((1, 9)):
        c.outline(d, row, 4, 1, 2)
        c.arrow((d.right + 4, d.centre(row, 0)[1]), (458, 144 + 64 * pair), colour=OUT)
    return c


def formats() -> Canvas:
    c = Canvas(
        250,
        "The bits of four formats. float32 has 8 exponent and 23 fraction bits. TF32 keeps the 8 "
        "and only 10 of the 23. float16 has 5 and 10, and bfloat16 has 8 and 7.",
    )
    rows = (("float32", 8, 23), ("TF32", 8, 10), ("float16", 5, 10), ("bfloat16", 8, 7))
    point, bit = 244, 16
    for i, (name, exponent, fraction) in enumerate(rows):
        y = 54 + 46 * i
        c.text(88, y + 15, name, anchor="end", bold=True)
        c.grid(point - bit * (exponent + 1), y, 1, 1, (bit, 30), fill=RULE, label=lambda *_: "±")
        c.grid(point - bit * exponent, y, 1, exponent, (bit, 30), fill=_EXPONENT)
        c.grid(point, y, 1, fraction, (bit, 30), fill=_FRACTION)
    c.box(
        point + 10 * bit, 100, 13 * bit, 30, "stored, but ignored", fill=PAPER, dashed=True, size=15
    )
    c.bracket((point - 8 * bit, 48), (point - 2, 48), "exponent: range")
    c.bracket((point + 2, 48), (point + 23 * bit, 48), "fraction: digits")
    return c


def split() -> Canvas:
    c = Canvas(
        210,
        "The 24 significant bits of a float32, split in two. The high part takes the first 11 and "
        "the low part the next 11, so two TF32 numbers hold all but the last two.",
    )
    left, bit = 110, 21
    high, low = "10110100101", "11001011010"
    for y, name, first, bits in (
        (46, "x", 0, high + low + "11"),
        (102, "high", 0, high),
        (158, "low", 11, low),
    ):
        c.text(left - 14, y + 15, name, anchor="end", mono=True)
        for place, digit in enumerate(bits, start=first):
            fill = (_FRACTION, tint(ORANGE, 0.6), FAINT)[place // 11]
            c.box(left + bit * place, y, bit, 30, digit, fill=fill, stroke=PAPER, size=14)
    c.text(
        left + 5.5 * bit,
        173,
        "each part has the 11 bits\nthat TF32 can hold",
        size=15,
        colour=MUTED,
    )
    c.bracket((left, 40), (left + 24 * bit, 40), "a leading 1 and 23 fraction bits")
    c.arrow((left + 5.5 * bit, 79), (left + 5.5 * bit, 100))
    c.arrow((left + 16.5 * bit, 79), (left + 16.5 * bit, 156))
    c.text(left + 17 * bit, 117, "x − high", mono=True, size=15, anchor="start")
    c.box(left + 22 * bit, 158, 2 * bit, 30, "lost", fill=PAPER, dashed=True, size=14)
    return c
