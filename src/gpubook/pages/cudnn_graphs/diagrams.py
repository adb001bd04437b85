"""Diagrams for the cuDNN guide's page on graphs."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, INK, MUTED, ORANGE, PAPER, RED, dark, tint


def phases() -> Canvas:
    canvas = Canvas(
        240,
        "A timeline. The CPU describes the graph briefly and then builds it for a long time, while "
        "the GPU has nothing to do. After that, each short execute call on the CPU starts a kernel "
        "on the GPU and returns before the kernel ends.",
    )
    for y, name in ((62, "CPU"), (146, "GPU")):
        canvas.text(32, y + 22, name, bold=True)
        canvas.box(62, y, 566, 44, stroke="none")
    canvas.box(62, 62, 80, 44, "describe", fill=tint(BLUE), stroke=BLUE, size=15)
    canvas.box(
        146, 62, 216, 44, "build: choose, compile", fill=tint(ORANGE), stroke=ORANGE, size=15
    )
    canvas.text(212, 168, "nothing to do yet", colour=MUTED, size=15)
    for call in range(4):
        x, kernel = 372 + 26 * call, 392 + 59 * call
        canvas.box(x, 62, 18, 44, fill=tint(GREEN), stroke=GREEN)
        canvas.box(kernel, 146, 56, 44, "kernel", fill=tint(GREEN, 0.55), stroke=GREEN, size=14)
        canvas.arrow((x + 9, 106), (kernel + 4, 146))
    canvas.text(478, 84, "execute, 4 times", colour=dark(GREEN), size=15, anchor="start")
    canvas.bracket((62, 54), (362, 54), "once for each shape")
    canvas.bracket((372, 54), (628, 54), "as often as you like")
    canvas.arrow((62, 208), (628, 208))
    canvas.text(345, 224, "time (the build is far longer than drawn)", colour=MUTED, size=14)
    return canvas


def variant_pack() -> Canvas:
    canvas = Canvas(
        318,
        "One built graph has three empty slots: gate, up and hidden. The first call points them at "
        "three buffers of layer 1, above it, and the second at three buffers of layer 2, below it. "
        "The graph itself holds no data.",
    )
    canvas.box(130, 122, 440, 74, fill=FAINT, stroke=INK, radius=8)
    canvas.text(66, 159, "one built\ngraph", bold=True, size=15)
    layers = ((24, 68, 136, (132, 250, 480)), (250, 250, 182, (196, 330, 448)))
    for number, (y, edge, slot_edge, places) in enumerate(layers, start=1):
        canvas.text(66, y + 22, f"layer {number}'s\nmemory", colour=MUTED, size=15)
        canvas.box(126, y, 500, 44, stroke="none")
        for slot, (name, colour) in enumerate((("gate", BLUE), ("up", ORANGE), ("hidden", RED))):
            x, middle = places[slot], 206 + 144 * slot
            canvas.grid(x, y + 4, 3, 9, 12, fill=tint(colour, 0.6))
            ends = [(x + 54, edge), (middle, slot_edge)]
            canvas.arrow(*(ends[::-1] if name == "hidden" else ends), colour=dark(colour))
            if number == 1:
                canvas.box(middle - 54, 136, 108, 46, name, fill=PAPER, stroke=colour, thickness=2)
        canvas.text(66, 98 if number == 1 else 220, f"variant pack\nof call {number}", size=15)
    return canvas
