"""Draws a floating-point code as a row of bits, coloured alike on every page about formats."""

from gpubook.figures.canvas import Canvas, Grid, Point
from gpubook.figures.palette import BLUE, MUTED, ORANGE, tint

SIGN, EXPONENT, MANTISSA = tint(MUTED), tint(ORANGE, 0.5), tint(BLUE, 0.35)


def bit_row(
    c: Canvas, x: float, y: float, bits: str, exponent_bits: int, cell: Point, size: float = 15
) -> Grid:
    """Draw a sign, then `exponent_bits` of exponent, then the rest as the mantissa."""
    fills = [SIGN] + [EXPONENT] * exponent_bits + [MANTISSA] * len(bits)
    return c.grid(
        x, y, 1, len(bits), cell, fill=lambda _, j: fills[j], label=lambda _, j: bits[j], size=size
    )
