"""The diagrams of the lab on INT8 and INT4."""

import numpy as np

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, OUT, PURPLE, dark, tint
from gpubook.pages._bit_fields import EXPONENT, MANTISSA, SIGN


def epilogue() -> Canvas:
    c = Canvas(
        370,
        "The codes of A, with a scale beside each row, and of W transposed, with a scale above "
        "each column. Their product is a tile of whole numbers. The marked sum, 3210, is then "
        "multiplied by its row's scale, 0.01, and its column's scale, 0.02, to give 0.642.",
    )
    a = np.array([[127, 9, -41], [80, -127, 20], [-6, 33, 127]])
    w = np.array([[15, -127, 64], [127, 50, -30], [-72, 8, 127]]).T
    a_scales, w_scales, sums = (0.03, 0.01, 0.05), (0.04, 0.02, 0.01), a @ w

    def shade(colour: str, marked: bool) -> str:
        return tint(colour, 0.5 if marked else 0.15)

    rows = c.grid(
        104, 214, 3, 3, (48, 34), size=15,
        fill=lambda i, _: shade(BLUE, i == 1), label=lambda i, k: signed(a[i, k]),
    )  # fmt: skip
    columns = c.grid(
        268, 88, 3, 3, (68, 34), size=15,
        fill=lambda _, j: shade(ORANGE, j == 1), label=lambda k, j: signed(w[k, j]),
    )  # fmt: skip
    tile = c.grid(
        268, 214, 3, 3, (68, 34), size=15,
        fill=lambda i, j: shade(OUT, i == j == 1), label=lambda i, j: signed(sums[i, j]),
    )  # fmt: skip
    left = c.grid(30, 214, 3, 1, (56, 34), label=lambda i, _: a_scales[i], size=15)
    top = c.grid(268, 38, 1, 3, (68, 34), label=lambda _, j: w_scales[j], size=15)
    c.outline(left, 1, 0, colour=BLUE)
    c.outline(top, 0, 1, colour=ORANGE)
    c.outline(tile, 1, 1)
    c.text(top.left - 12, top.middle[1], "a scale for each output", anchor="end", size=15)
    c.text(columns.left - 12, columns.middle[1], "codes of Wᵀ, int8", anchor="end", size=15)
    c.text(left.middle[0], 342, "a scale for\neach token", size=15)
    c.text(rows.middle[0], 333, "codes of A, int8", size=15)
    c.text(tile.middle[0], 333, "the loop’s sums, int32", size=15)
    c.arrow((tile.right + 6, 265), (520, 265))
    c.text(574, 190, "epilogue", bold=True)
    c.text(604, 220, str(sums[1, 1]), anchor="end")
    c.text(604, 244, f"× {a_scales[1]}", anchor="end", colour=dark(BLUE))
    c.text(604, 268, f"× {w_scales[1]}", anchor="end", colour=dark(ORANGE))
    c.line((544, 284), (608, 284))
    c.text(604, 301, f"{sums[1, 1] * a_scales[1] * w_scales[1]:.3f}", anchor="end", bold=True)
    return c


def words() -> Canvas:
    c = Canvas(
        330,
        "A group of 32 weights packed into four words. Weights 0 to 3 go in nibble 0, the lowest, "
        "of words 0 to 3, weights 4 to 7 in nibble 1, and so on. Shifting all four words right by "
        "8 bits and masking gives nibble 2, which holds the neighbours 8, 9, 10 and 11.",
    )

    def fill(eighth: int) -> str:
        return tint(ORANGE, 0.6) if eighth == 2 else tint(BLUE, 0.12 + 0.16 * (eighth % 2))

    c.text(16, 22, "a group of 32 weights, by position in the row", anchor="start", size=15)
    row = c.grid(
        16, 40, 1, 32, (19, 30), fill=lambda _, i: fill(i // 4),
        label=lambda _, i: i if i % 4 == 0 else "",
    )  # fmt: skip
    packed = c.grid(
        84, 150, 4, 8, (44, 32), size=15,
        fill=lambda _, place: fill(7 - place), label=lambda word, place: 4 * (7 - place) + word,
    )  # fmt: skip
    for word in range(4):
        c.text(76, packed.centre(word, 0)[1], f"word {word}", anchor="end", size=15)
    c.text(76, 136, "nibble", anchor="end", size=15, colour=MUTED)
    for place in range(8):
        c.text(packed.centre(0, place)[0], 136, str(7 - place), size=15, colour=MUTED)
    c.text(packed.left, 294, "highest bits", anchor="start", size=14, colour=MUTED)
    c.text(packed.right, 294, "lowest bits", anchor="end", size=14, colour=MUTED)
    c.outline(row, 0, 8, 1, 4)
    c.outline(packed, 0, 5, 4, 1)
    start, end = row.centre(0, 9.5)[0], packed.centre(0, 5)[0]
    c.arrow((start, 72), (start, 94), (end, 94), (end, 124), colour=dark(ORANGE))
    c.arrow((446, 214), (558, 214), colour=dark(ORANGE))
    c.text(500, 186, "shift by 8,\nkeep 4 bits", size=15)
    c.grid(568, 150, 4, 1, (44, 32), fill=fill(2), label=lambda word, _: 8 + word, size=15)
    c.text(624, 304, "neighbours again,\nas they are in x", anchor="end", size=15)
    return c


def disguise() -> Canvas:
    c = Canvas(
        200,
        "The 32 bits of the float 2 to the 23rd, whose fraction is all zeros. With the nibble 1101 "
        "written into the last four, the same bits are the float 8,388,621. Subtracting 8,388,616 "
        "leaves 5, which is the code.",
    )
    power = int(np.float32(2**23).view(np.uint32))
    bits = f"{power | 13:032b}"
    fills = [SIGN] + [EXPONENT] * 8 + [FAINT] * 19 + [MANTISSA] * 4
    row = c.grid(32, 56, 1, 32, (18, 32), fill=lambda _, i: fills[i], label=lambda _, i: bits[i])
    c.bracket((50, 50), (192, 50), "exponent: 2²³")
    c.bracket((196, 50), (row.right, 50), "23 bits of fraction, the last worth 1")
    c.bracket((row.right, 92), (538, 92), "nibble: 13")
    c.arrow((150, 94), (150, 132))
    c.text(162, 112, "read as a float32, which takes no instruction", anchor="start", size=15)
    c.box(70, 136, 160, 38, "8,388,608 + 13", fill=tint(PURPLE, 0.25))
    c.arrow((236, 155), (444, 155))
    c.text(340, 174, "subtract 8,388,608 + 8", size=15)
    c.box(450, 136, 140, 38, "the code: 5.0", fill=tint(GREEN, 0.3))
    return c
