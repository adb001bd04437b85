"""The diagram of the quick start."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import GREEN, MUTED, OUT, PAPER, RULE, SCORES, K, Q, V, dark, tint


def one_kernel() -> Canvas:
    c = Canvas(
        330,
        "Attention as separate operations writes a large square of scores to GPU memory, reads it "
        "back, and does the same with the weights. As one cuDNN graph it reads Q, K and V, keeps "
        "a small tile of scores on the chip, and writes only the output.",
    )
    for y, name in ((92, "chip"), (236, "GPU memory")):
        c.text(14, y, name, size=14, colour=MUTED, rotate=-90)
    for left, width, title in ((28, 370, "Three operations"), (414, 214, "One cuDNN graph")):
        c.text(left + width / 2, 24, title, bold=True)
        c.box(left, 46, width, 92, fill=tint(GREEN, 0.08), radius=8)
        c.box(left, 166, width, 146, radius=8)

    def strip(x: float, name: str, colour: str) -> None:
        c.grid(x, 186, 8, 1, 12, fill=tint(colour, 0.7))
        c.text(x + 6, 297, name, size=14, colour=dark(colour), bold=True)

    for x, name in ((44, "q × k"), (158, "softmax"), (296, "× v")):
        c.box(x, 72, 88, 40, name, fill=PAPER, radius=6)
    for x, name in ((98, "scores"), (214, "weights")):
        c.grid(x, 186, 8, 8, 12, fill=tint(SCORES, 0.7))
        c.text(x + 48, 297, name, size=14, colour=dark(SCORES), bold=True)
    for start, end in (
        ((116, 112), (116, 184)),
        ((176, 184), (176, 112)),
        ((230, 112), (230, 184)),
        ((304, 184), (304, 112)),
    ):
        c.arrow(start, end, colour=SCORES, thickness=5)
    for x, name, colour in ((48, "q", Q), (68, "k", K), (330, "v", V)):
        strip(x, name, colour)
        c.arrow((x + 6, 184), (x + 6, 112), colour=colour)
    for x, name, colour in ((446, "q", Q), (472, "k", K), (498, "v", V)):
        strip(x, name, colour)
        c.arrow((x + 6, 184), (x + 6, 124), colour=colour)
    for x, top in ((364, 112), (584, 124)):
        strip(x, "out", OUT)
        c.arrow((x + 6, top), (x + 6, 184), colour=OUT)
    c.box(430, 60, 182, 64, fill=PAPER, stroke=RULE, radius=6)
    c.grid(448, 80, 2, 2, 12, fill=tint(SCORES, 0.7))
    c.text(484, 92, "all three steps,\na tile at a time", size=15, anchor="start")
    return c
