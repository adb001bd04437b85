"""Diagrams for the cuDNN guide's page on tensors."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import BLUE, FAINT, GREEN, MUTED, ORANGE, PAPER, RED, dark, tint


def strides() -> Canvas:
    canvas = Canvas(
        372,
        "Six numbers, 0 to 5, lie in a row in memory. Dims (2, 3) with strides (3, 1) read them as "
        "a matrix. Dims (3, 2) with strides (1, 3) read its transpose. The same dims with strides "
        "(2, 1) read a different matrix, in which the two rows of the first are mixed up.",
    )

    def colour(place: int) -> str:
        return tint(BLUE if place < 3 else ORANGE, 0.4)

    def view(x: float, dims: tuple[int, int], steps: tuple[int, int], verdict: str) -> None:
        def place(row: int, column: int) -> int:
            return row * steps[0] + column * steps[1]

        left = x - 20 * dims[1] + 12
        grid = canvas.grid(
            left, 166, *dims, 40, fill=lambda r, c: colour(place(r, c)), label=place, size=17
        )
        canvas.arrow((left + 14, 156), (left + 66, 156))
        canvas.text(left + 40, 141, f"+{steps[1]}", size=15, bold=True)
        canvas.arrow((grid.left - 10, 180), (grid.left - 10, 232))
        canvas.text(grid.left - 30, 206, f"+{steps[0]}", size=15, bold=True)
        canvas.text(x, 316, f"dim {dims}\nstride {steps}", size=15, mono=True)
        canvas.text(x, 352, verdict, colour=MUTED, size=15)
        canvas.arrow((320 + (x - 320) * 0.4, 88), (x, 122))

    canvas.text(320, 22, "what is in memory", colour=MUTED, size=15)
    canvas.grid(200, 40, 1, 6, 40, fill=lambda _, c: colour(c), label=lambda _, c: c, size=17)
    view(110, (2, 3), (3, 1), "the matrix")
    view(320, (3, 2), (1, 3), "its transpose")
    view(530, (3, 2), (2, 1), "another matrix")
    return canvas


def data_types() -> Canvas:
    canvas = Canvas(
        262,
        "A number's path through a graph, with its bits drawn. It is read from memory with 16 "
        "bits, the io type. Operations work on it with 32, the compute type, and pass it on with "
        "32, the intermediate type. It is rounded to 16 bits once, when it is written.",
    )
    canvas.box(156, 10, 476, 150, fill=FAINT, stroke="none", radius=8)
    canvas.text(80, 85, "on the chip", colour=MUTED, size=15)
    canvas.text(80, 206, "in memory", colour=MUTED, size=15)
    for x, colour, words in ((174, BLUE, "input"), (520, RED, "output")):
        canvas.box(x - 6, 76, 108, 44, "operation", fill=tint(GREEN), stroke=GREEN, radius=8)
        canvas.text(x + 48, 38, "compute type:\n32 bits", colour=dark(GREEN), size=14)
        canvas.grid(x, 196, 1, 16, (6, 20), fill=tint(colour, 0.7))
        canvas.text(x + 48, 238, f"{words}, io type:\n16 bits", colour=dark(colour), size=14)
    canvas.arrow((222, 194), (222, 120))
    canvas.text(232, 176, "widened", colour=MUTED, size=14, anchor="start")
    canvas.arrow((568, 120), (568, 194))
    canvas.text(558, 176, "rounded", colour=MUTED, size=14, anchor="end")
    canvas.box(295, 83, 200, 30, fill=PAPER, stroke=MUTED, radius=4, dashed=True)
    canvas.grid(299, 88, 1, 32, (6, 20), fill=tint(MUTED, 0.6))
    canvas.text(395, 56, "intermediate type:\n32 bits", size=14)
    canvas.text(395, 130, "a virtual tensor", colour=MUTED, size=14)
    canvas.arrow((276, 98), (295, 98))
    canvas.arrow((495, 98), (514, 98))
    return canvas


def cache_slice() -> Canvas:
    canvas = Canvas(
        262,
        "A KV cache of two heads, with room for six tokens and three in use. In the slice of the "
        "used part, head 1 starts six tokens after head 0. In a contiguous copy with the same "
        "dims, it starts after three.",
    )
    used = 3

    def memory(top: float, room: int, code: str) -> None:
        def colour(_: int, place: int) -> str:
            head, token = divmod(place, room)
            return tint((BLUE, ORANGE)[head], 0.4) if token < used else FAINT

        def label(_: int, place: int) -> str:
            return str(place % room) if place % room < used else ""

        canvas.text(20, top, code, size=15, mono=True, anchor="start")
        grid = canvas.grid(20, top + 46, 1, 2 * room, (50, 34), fill=colour, label=label, size=17)
        canvas.arrow((20, top + 38), (20 + 50 * room, top + 38))
        canvas.text(20 + 25 * room, top + 25, f"head stride: {room} × d", size=15, bold=True)
        for head, hue in enumerate((BLUE, ORANGE)):
            x, _ = grid.centre(0, head * room + 1)
            canvas.text(x, top + 94, f"head {head}", colour=dark(hue), size=15)

    memory(18, 6, "cache[:, :, :3]")
    memory(150, used, "cache[:, :, :3].contiguous()")
    canvas.text(360, 213, "a cell is one token's d numbers", colour=MUTED, size=15, anchor="start")
    return canvas
