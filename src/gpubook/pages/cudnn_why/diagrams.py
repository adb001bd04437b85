"""Diagrams for the cuDNN guide's page on why there is a frontend."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, MUTED, ORANGE, PURPLE, RED, dark, tint


def trips() -> Canvas:
    canvas = Canvas(
        400,
        "As three kernels, the matmul and the bias each write a large result to memory and the "
        "next step reads it back, which with the final write makes five trips. As one kernel, the "
        "results pass from step to step on the chip, and only y is written.",
    )
    steps = (("matmul", "xW"), ("+ bias", "xW + b"), ("GELU", "y"))
    for top, fused in ((0, False), (184, True)):
        title = "One kernel: one trip" if fused else "Three kernels: five trips"
        canvas.text(16, top + 22, title, bold=True, anchor="start")
        canvas.box(84, top + 126, 540, 48, radius=6)
        canvas.text(74, top + 64, "chip", colour=MUTED, size=15, anchor="end")
        canvas.text(74, top + 150, "memory", colour=MUTED, size=15, anchor="end")
        colour = GREEN if fused else PURPLE
        if fused:
            canvas.box(92, top + 42, 446, 44, fill=tint(colour), stroke=colour, radius=8)
        for number, (step, result) in enumerate(steps):
            x, last = 92 + 172 * number, number == 2
            if not fused:
                canvas.box(x, top + 42, 102, 44, fill=tint(colour), stroke=colour, radius=8)
            canvas.text(x + 51, top + 64, step)
            if fused and not last:
                canvas.arrow((x + 96, top + 64), (x + 178, top + 64), colour=dark(GREEN))
                continue
            canvas.box(x + 93, top + 134, 88, 32, result, fill=tint(ORANGE), stroke=ORANGE)
            canvas.arrow((x + 80, top + 88), (x + 116, top + 132), colour=RED, thickness=3)
            if not last:
                canvas.arrow((x + 158, top + 132), (x + 194, top + 88), colour=RED, thickness=3)
    canvas.text(
        354,
        380,
        "Both also read x, W and b, which are not drawn or counted.",
        colour=MUTED,
        size=15,
    )
    return canvas


def descriptors() -> Canvas:
    canvas = Canvas(
        320,
        "The backend descriptors for one matmul, bias and GELU. Six tensors and three sets of "
        "settings are plugged into three operations, and those into a graph. The graph leads to a "
        "search, to candidates and to a plan, which runs with a descriptor of addresses.",
    )

    def form(x: float, y: float, name: str, colour: str, width: float = 76) -> None:
        canvas.box(
            x - width / 2, y, width, 32, name, fill=tint(colour), stroke=colour, radius=4, size=14
        )

    canvas.text(16, 20, "Every box is a descriptor", bold=True, anchor="start")
    for y, words, colour in (
        (60, "tensors", ORANGE),
        (140, "operations", BLUE),
        (250, "finding\na kernel", PURPLE),
    ):
        canvas.text(16, y, words, colour=dark(colour), size=15, anchor="start")
    for number, name in enumerate(("x", "W", "xW", "b", "xW + b", "y")):
        form(140 + 90 * number, 44, name, ORANGE)
    operations = {"matmul": (230, (0, 1, 2)), "add": (410, (2, 3, 4)), "GELU": (590, (4, 5))}
    for name, (x, tensors) in operations.items():
        for tensor in tensors:
            canvas.line((140 + 90 * tensor, 76), (x, 124))
        canvas.line((x - 52, 140), (x - 38, 140))
        canvas.line((x, 156), (x, 190))
        form(x, 124, name, BLUE)
        form(x - 90, 124, "settings", BLUE)
    canvas.arrow((590, 190), (140, 190), (140, 234))
    for shift in (12, 6):
        form(360 + shift, 234 + shift, "", PURPLE, 90)
    form(360, 234, "candidates", PURPLE, 90)
    for x, name in ((140, "graph"), (246, "search"), (486, "plan")):
        form(x, 234, name, PURPLE)
    for start, end in ((178, 208), (284, 315), (417, 448)):
        canvas.arrow((start, 250), (end, 250))
    form(584, 234, "addresses", GREEN, 88)
    canvas.bracket((628, 284), (448, 284), "needed to execute")
    return canvas
