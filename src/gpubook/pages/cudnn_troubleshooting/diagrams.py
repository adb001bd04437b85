"""The diagrams of the troubleshooting page: how a kernel misreads a tensor it was not built for."""

import struct

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, RED, dark, tint


def longer_keys() -> Canvas:
    c = Canvas(
        290,
        "A graph built for two heads of three keys is given two heads of six keys. It still reads "
        "the first six places in memory, so its head 0 gets half of the true head 0, its head 1 "
        "gets the other half, and the true head 1 is never read.",
    )
    heads = (ORANGE, MUTED)
    c.text(32, 24, "The tensor that you pass: 2 heads of 6 keys", bold=True, anchor="start")
    memory = c.grid(
        32,
        78,
        1,
        12,
        (48, 40),
        fill=lambda _, place: tint(ORANGE, 0.45) if place < 6 else tint(MUTED, 0.2),
        label=lambda _, place: f"key {place % 6}",
    )
    for head, colour in enumerate(heads):
        left = memory.left + 288 * head
        c.bracket((left + 3, 74), (left + 285, 74), f"head {head}", colour=dark(colour))
        seen = c.grid(
            32 + 168 * head,
            182,
            1,
            3,
            (48, 40),
            fill=tint(ORANGE, 0.45),
            label=lambda _, key: f"key {key}",
        )
        c.outline(seen, columns=3, colour=dark(colour))
        c.text(seen.middle[0], 238, f"head {head}", size=15, colour=dark(colour))
        for key in range(3):
            c.arrow((memory.centre(0, 3 * head + key)[0], 120), (seen.centre(0, key)[0], 179))
    c.text(464, 138, "never read", size=15, colour=MUTED)
    c.text(360, 202, "head 1 is given\nhead 0's later keys", size=15, colour=RED, anchor="start")
    c.text(32, 268, "What the kernel reads: 2 heads of 3 keys", bold=True, anchor="start")
    return c


def same_bits() -> Canvas:
    c = Canvas(
        220,
        "The sixteen bits of the float16 number 1.5. Read as bfloat16, three bits of the fraction "
        "become part of the exponent, and the number is 0.125.",
    )
    pattern = struct.pack(">e", 1.5)
    bits = f"{int.from_bytes(pattern):016b}"
    misread = struct.unpack(">f", pattern + bytes(2))[0]  # a bfloat16 is half of a float32

    def row(y: float, name: str, exponent: int, value: float) -> None:
        fills = [FAINT, *[tint(BLUE, 0.4)] * exponent, *[tint(GREEN, 0.4)] * (15 - exponent)]
        grid = c.grid(
            128, y, 1, 16, (26, 34), fill=lambda _, i: fills[i], label=lambda _, i: bits[i]
        )
        c.text(118, y + 17, name, size=15, anchor="end")
        c.text(grid.right + 10, y + 17, f"= {value:g}", bold=True, anchor="start")
        split = 128 + 26 * (1 + exponent)
        c.bracket((156, y - 4), (split - 2, y - 4), "exponent", colour=dark(BLUE))
        c.bracket((split + 2, y - 4), (grid.right - 2, y - 4), "fraction", colour=dark(GREEN))

    row(52, "written as\nfloat16", 5, 1.5)
    row(156, "read as\nbfloat16", 8, misread)
    return c
