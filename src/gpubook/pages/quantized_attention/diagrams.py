"""The diagrams of the lab on fused quantized attention."""

from gpubook.figures.canvas import Canvas, Grid
from gpubook.figures.palette import MUTED, OUT, PAPER, SCORES, K, Q, V, dark, tint


def traffic() -> Canvas:
    c = Canvas(
        300,
        "Three ways for a key to reach attention. A 16-bit cache sends one wide stream up from "
        "memory. Dequantizing first sends a narrow stream up, a wide one down to a temporary "
        "tensor, and that wide one up again. The fused kernel sends only the narrow stream.",
    )
    c.box(8, 44, 624, 76, radius=8)
    c.box(8, 200, 624, 88, radius=8)
    c.text(24, 82, "chip", rotate=-90, colour=MUTED, size=15)
    c.text(24, 244, "memory", rotate=-90, colour=MUTED, size=15)

    def stream(x: float, width: float, up: bool = True) -> None:
        tail, tip = (214, 106) if up else (106, 214)
        neck = tip + (20 if up else -20)
        half = [(width / 2, tail), (width / 2, neck), (width / 2 + 8, neck), (0, tip)]
        outline = [(x + dx, y) for dx, y in half] + [(x - dx, y) for dx, y in reversed(half)]
        c.line(*outline, colour="none", fill=tint(K, 0.75))
        c.text(x, 160, "16 bits" if width > 18 else "8 bits", rotate=-90, size=14)

    def stored(x: float, cells: int, name: str) -> None:
        c.grid(x - 6 * cells, 218, 1, cells, (12, 28), fill=tint(K, 0.75))
        c.text(x, 266, name, size=15)

    def kernel(x: float, width: float, name: str) -> None:
        c.box(x, 60, width, 42, name, fill=PAPER, stroke=MUTED, radius=6, size=15)

    for x, title in ((96, "16 bits"), (310, "dequantize first"), (553, "fused")):
        c.text(x, 24, title, bold=True)
    for x in (164, 474):
        c.line((x, 12), (x, 290), dashed=True, thickness=1)
    kernel(48, 96, "attend")
    stream(96, 36)
    stored(96, 8, "cache")

    kernel(182, 160, "dequantize")
    kernel(352, 106, "attend")
    stream(216, 18)
    stream(320, 36, up=False)
    stream(376, 36)
    stored(216, 4, "cache")
    stored(348, 8, "temporary")

    kernel(490, 126, "dequantize\nand attend")
    stream(553, 18)
    stored(553, 4, "cache")
    return c


def scales() -> Canvas:
    c = Canvas(
        440,
        "Two queries times a tile of key codes, with a column for each token, make a much smaller "
        "tile. One token's key scale multiplies only its column, to give scores. After the "
        "exponential, the weights are summed into the total, and only then does the token's value "
        "scale multiply its column of weights, which meets its row of value codes.",
    )
    tokens, dim, heads, cell, marked = 6, 8, 2, 14, 4

    def tile(
        x: float, y: float, shape: tuple[int, int], colour: str, name: str, axis: int | None = 1
    ) -> Grid:
        def fill(*place: int) -> str:
            return tint(colour, 0.45 if axis is None else 0.8 if place[axis] == marked else 0.2)

        grid = c.grid(x, y - shape[0] * cell / 2, *shape, cell, fill=fill)
        c.text(grid.middle[0], grid.bottom + 14, name, size=15, colour=dark(colour))
        return grid

    c.text(14, 20, "Before the softmax: the key's scale", anchor="start", bold=True)
    tile(14, 116, (heads, dim), Q, "queries", None)
    c.text(144, 116, "@")
    keys = tile(162, 116, (dim, tokens), K, "key codes")
    c.bracket((keys.left, keys.top - 3), (keys.right, keys.top - 3), "tokens", size=14)
    c.text(266, 116, "=")
    tile(286, 116, (heads, tokens), SCORES, "not yet scaled")
    c.text(390, 116, "×")
    tile(410, 116, (1, tokens), K, "key scales")
    c.text(514, 116, "=")
    tile(534, 116, (heads, tokens), SCORES, "scores")

    c.arrow((576, 158), (576, 210), (56, 210), (56, 304))
    c.text(586, 184, "exp", anchor="start", size=15)
    c.text(76, 238, "After it: the value's scale", anchor="start", bold=True)
    tile(14, 324, (heads, tokens), SCORES, "weights")
    c.text(114, 324, "×")
    tile(130, 324, (1, tokens), V, "value scales")
    c.text(230, 324, "=")
    tile(246, 324, (heads, tokens), SCORES, "scaled")
    c.text(348, 324, "@")
    values = tile(366, 324, (tokens, dim), V, "value codes", 0)
    c.bracket((values.left, values.top - 3), (values.right, values.top - 3), "dim", size=14)
    c.text(496, 324, "=")
    tile(514, 324, (heads, dim), OUT, "out", None)

    c.arrow((56, 366), (56, 410), (124, 410))
    c.text(92, 396, "add up", size=15)
    c.grid(130, 396, heads, 1, cell, fill=tint(SCORES, 0.6))
    c.text(154, 410, "total, with no value scales in it", anchor="start", size=15)
    return c
