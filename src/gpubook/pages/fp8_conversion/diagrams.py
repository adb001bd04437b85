"""The diagrams of the lab "FP8 conversion"."""

import ml_dtypes
import numpy as np

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, INK, MUTED, ORANGE, RED, RULE, dark, tint
from gpubook.pages._bit_fields import EXPONENT, MANTISSA, SIGN, bit_row

_VALUES = np.arange(128, dtype=np.uint8).view(ml_dtypes.float8_e4m3fn).astype(float)


def codes() -> Canvas:
    c = Canvas(
        440,
        "All 128 codes of E4M3 with a sign bit of 0, with a row for each exponent and a column "
        "for each mantissa. The values rise in reading order. The first row is subnormal and "
        "starts at 0, each row from the third on is twice the one above, and the last code is NaN.",
    )

    def fill(row: int, column: int) -> str:
        if (row, column) == (15, 7):
            return tint(RED, 0.45)
        return tint(GREEN) if row == 0 else FAINT

    def label(row: int, column: int) -> str:
        return f"{round(_VALUES[8 * row + column], 4):.4g}".replace("nan", "NaN")

    grid = c.grid(64, 56, 16, 8, (61, 23), fill=fill, label=label)
    c.text(grid.middle[0], 18, "mantissa", colour=BLUE, bold=True)
    c.text(18, grid.middle[1], "exponent", colour=dark(ORANGE), bold=True, rotate=-90)
    for column in range(8):
        c.text(*grid.centre(-1, column), str(column), colour=BLUE, size=15)
    for row in range(16):
        c.text(54, grid.centre(row, 0)[1], str(row), anchor="end", colour=dark(ORANGE), size=15)
    c.text(558, grid.centre(0, 0)[1], "subnormal", anchor="start", colour=dark(GREEN), size=14)
    c.outline(grid, 9, 5)
    c.text(558, grid.centre(9, 0)[1], "code 77", anchor="start", size=14)
    return c


def ties() -> Canvas:
    c = Canvas(
        340,
        "Three stretches of E4M3's number line, with an arrow from each halfway point to the "
        "neighbour whose code is even. Near zero the steps are equal. At 16 the step doubles, and "
        "15.5 rounds up into the next exponent. At the top, 464 rounds down to 448 and anything "
        "larger becomes NaN.",
    )
    stretches = (
        ("near zero, in units of 2⁻⁹", 0, [0, 1, 2, 3, 4]),
        ("across a power of two", 86, [14, 15, 16, 18, 20]),
        ("at the top", 123, [352, 384, 416, 448, 480]),
    )
    for i, (title, first, values) in enumerate(stretches):
        y = 66 + 110 * i
        xs = [90 + 500 * (value - values[0]) / (values[-1] - values[0]) for value in values]
        c.text(14, y - 46, title, anchor="start", bold=True, size=15)
        c.text(14, y + 36, "code", anchor="start", size=14, colour=MUTED)
        c.line((xs[0], y), (xs[-1], y), colour=RULE)
        for j, (x, value) in enumerate(zip(xs, values, strict=True)):
            code = first + j
            c.dot(x, y, 5, fill=RED if code == 127 else MUTED if code % 2 else BLUE)
            c.text(x, y + 18, "NaN" if code == 127 else str(value), size=15)
            c.text(x, y + 36, str(code), size=14, colour=MUTED if code % 2 else BLUE)
            if j < 4:
                middle, even = (x + xs[j + 1]) / 2, xs[j + code % 2]
                c.line((middle, y - 14), (middle, y + 4), colour=INK, thickness=1)
                end = even + (7 if even < middle else -7)
                c.arrow((middle, y - 14), (end, y - 6), colour=BLUE)
                c.text(middle, y - 25, f"{(value + values[j + 1]) / 2:g}", size=14)
    return c


def top_byte() -> Canvas:
    c = Canvas(
        270,
        "The float16 number 3.875 has the same sign and exponent bits as E5M2. Cutting off its "
        "low byte gives 3.5. Adding half a step first carries from the mantissa into the exponent, "
        "and gives the nearest value, 4.",
    )
    bits = int(np.float16(3.875).view(np.uint16))
    rows = (("3.875", bits, "cut here: 3.5"), ("+ 128", 128, ""), ("=", bits + 128, "cut here: 4"))
    for i, (name, value, result) in enumerate(rows):
        y = 52 + 52 * i
        c.text(76, y + 16, name, anchor="end")
        bit_row(c, 88, y, f"{value:016b}", 5, (26, 32))
        c.text(516, y + 16, result, anchor="start", size=15, bold=i == 2)
    c.bracket((90, 44), (292, 44), "an E5M2 code")
    c.bracket((300, 44), (502, 44), "the low byte")
    c.line((296, 36), (296, 204), colour=INK, dashed=True, thickness=2)
    c.arrow((309, 192), (309, 210), (231, 210), (231, 192), colour=dark(RED))
    c.text(322, 210, "the carry runs into the exponent", anchor="start", size=15, colour=dark(RED))
    for x, fill, field in (
        (88, SIGN, "sign"),
        (180, EXPONENT, "exponent"),
        (306, MANTISSA, "mantissa"),
    ):
        c.legend(x, 246, [(fill, field)])
    return c
