"""The diagram for the cuDNN guide's page on the C++ API."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, GREEN, INK, MUTED, ORANGE, PAPER, dark, tint


def same_backend() -> Canvas:
    canvas = Canvas(
        396,
        "A Python process and a C++ program each hold a copy of the frontend: NVIDIA compiled the "
        "first, and you compile the second. Both send the same description and addresses to the "
        "backend library, which launches the same kernel on the GPU.",
    )
    callers = (
        (20, "a Python process", "graph.sdpa(Q, K, V, …)", "compiled by NVIDIA, in the wheel"),
        (332, "your program", "graph->sdpa(Q, K, V, …)", "compiled by you, from headers"),
    )
    for (x, title, call, origin), colour in zip(callers, (BLUE, ORANGE), strict=True):
        middle = x + 144
        canvas.box(x, 16, 288, 164, fill=tint(colour, 0.15), stroke=colour, radius=8)
        canvas.text(middle, 36, title, colour=dark(colour), bold=True)
        canvas.text(middle, 68, call, mono=True, size=15)
        canvas.arrow((middle, 82), (middle, 108))
        canvas.box(x + 14, 110, 260, 56, fill=PAPER, stroke=GREEN, thickness=2)
        canvas.text(middle, 128, "the frontend", bold=True, size=15)
        canvas.text(middle, 149, origin, colour=MUTED, size=14)
        canvas.arrow((middle, 166), (middle, 234), colour=dark(colour), thickness=2)
    canvas.text(320, 208, "the same description,\nthen addresses at each call", size=15)
    canvas.box(110, 236, 420, 44, "the backend, libcudnn.so.9", fill=tint(GREEN), stroke=GREEN)
    canvas.arrow((320, 280), (320, 324), colour=INK, thickness=2)
    canvas.text(332, 301, "the same kernel", size=15, anchor="start")
    chip = canvas.grid(128, 328, 3, 24, 16, fill=tint(GREEN, 0.6))
    canvas.text(chip.left - 12, chip.middle[1], "GPU", bold=True, anchor="end")
    return canvas
