"""The diagrams of chapter 2, Memory."""

import numpy as np

from gpubook.figures.canvas import Canvas, signed
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    OUT,
    PAPER,
    PURPLE,
    RED,
    RULE,
    SCORES,
    SKY,
    K,
    Q,
    V,
    dark,
    tint,
)

_HUES = (BLUE, ORANGE, GREEN, PURPLE)


def _cells(c: Canvas, x: float, y: float, values: np.ndarray, colour: str) -> None:
    words = [signed(f"{value:.3g}") for value in values.round(2)]
    c.grid(x, y, 1, 4, (54, 34), fill=tint(colour), label=lambda _, j: words[j], size=15)


def one_row() -> Canvas:
    c = Canvas(
        270,
        "RMSNorm of the row 1, minus 3, 1, 5. Its squares have mean 9, so its root mean square is "
        "3. Every element is divided by that one number, then multiplied by its column's weight.",
    )
    row, weight = np.array([1, -3, 1, 5]), np.array([3, 1, 6, 3])
    steps = (
        ("x", row, BLUE),
        ("x / 3", row / 3, BLUE),
        ("× weight", weight, ORANGE),
        ("output", row / 3 * weight, OUT),
    )
    for (name, values, colour), y in zip(steps, (24, 120, 160, 214), strict=True):
        c.text(92, y + 17, name, anchor="end")
        _cells(c, 104, y, values, colour)
    c.line((104, 204), (320, 204))
    c.arrow((326, 41), (398, 41))
    c.text(362, 26, "square", size=14, colour=MUTED)
    _cells(c, 404, 24, row**2, PURPLE)
    for j in range(4):
        c.line((431 + 54 * j, 60), (512, 118), colour=PURPLE)
        c.arrow((131 + 54 * j, 62), (131 + 54 * j, 116))
    c.box(447, 120, 130, 34, "√(36 / 4) = 3", fill=tint(PURPLE), stroke="none")
    c.arrow((443, 137), (326, 137), colour=PURPLE)
    c.text(490, 196, "Every output depends\non the whole row.", colour=MUTED, size=15)
    return c


def hierarchy() -> Canvas:
    c = Canvas(
        400,
        "A plan of a GPU. Each SM has registers and its own L1 cache and shared memory. All SMs "
        "share one L2 cache. HBM lies off the chip, and the host's memory beyond a thin link. "
        "Each path outward is narrower and each memory larger.",
    )
    c.box(14, 14, 470, 230, fill=PAPER, radius=10, dashed=True, stroke=MUTED)
    c.text(26, 30, "the chip", anchor="start", colour=MUTED, size=14)
    for x in (26, 172, 332):
        c.box(x, 44, 140, 122, radius=6)
        c.text(x + 8, 58, "SM", anchor="start", size=14, bold=True)
        c.grid(x + 46, 52, 3, 8, (10.5, 10), fill=tint(RED, 0.6))
        for wire in range(8):
            c.line(
                (x + 51 + 10.5 * wire, 84), (x + 51 + 10.5 * wire, 120), thickness=4, colour=RULE
            )
        c.box(x + 8, 120, 44, 36, "L1", fill=tint(ORANGE), stroke="none", size=14)
        c.box(x + 54, 120, 78, 36, "shared", fill=tint(ORANGE, 0.6), stroke="none", size=14)
        c.line((x + 70, 166), (x + 70, 196), thickness=20, colour=RULE)
    c.text(322, 104, "…", size=14)
    c.box(26, 196, 446, 36, "L2 cache", fill=tint(GREEN, 0.4), stroke="none")
    c.line((249, 232), (249, 268), thickness=14, colour=RULE)
    c.box(14, 268, 470, 52, "HBM: your arrays", fill=tint(BLUE, 0.35), stroke="none")
    c.line((249, 320), (249, 352), thickness=1.5)
    c.text(258, 336, "PCIe", anchor="start", size=14, colour=MUTED)
    c.box(14, 352, 470, 36, "the host's memory", stroke="none")
    notes = (
        (66, "registers: private\nto a thread", RED),
        (138, "kilobytes, for\none SM", ORANGE),
        (214, "megabytes, for\nall the SMs", GREEN),
        (294, "gigabytes", BLUE),
        (370, "NumPy's arrays", MUTED),
    )
    for y, words, colour in notes:
        c.text(498, y, words, anchor="start", colour=dark(colour), size=15)
    return c


def trips() -> Canvas:
    c = Canvas(
        350,
        "Trips between HBM and the chip. CuPy's four large kernels make seven: squaring reads and "
        "writes, the mean reads, and the division and the weighting each read and write. A single "
        "kernel makes two.",
    )

    def band(top: float, title: str) -> None:
        c.text(16, top, title, anchor="start", bold=True)
        c.box(70, top + 98, 556, 44, stroke="none", fill=tint(BLUE, 0.1))
        c.text(16, top + 36, "chip", anchor="start", colour=MUTED, size=15)
        c.text(16, top + 120, "HBM", anchor="start", colour=MUTED, size=15)

    def array(x: float, top: float, name: str, colour: str) -> None:
        c.box(x - 40, top + 104, 80, 32, name, fill=tint(colour, 0.4), stroke="none", size=15)

    def trip(x: float, top: float, number: int, up: bool) -> None:
        ends = [(x, top + 102), (x, top + 56)]
        c.arrow(*(ends if up else ends[::-1]), colour=BLUE if up else RED, thickness=4)
        c.text(x + 15, top + 80, str(number), size=15, bold=True)

    band(20, "CuPy: seven trips")
    for x, width, name in ((104, 104, "x * x"), (222, 64, "mean"), (316, 104, "x / rms")):
        c.box(x, 40, width, 32, name, radius=6, size=15)
    c.box(444, 40, 134, 32, "* weight", radius=6, size=15)
    arrays = ((116, "x", BLUE), (216, "squares", MUTED), (326, "x again", BLUE))
    for x, name, colour in (*arrays, (432, "scaled", MUTED), (560, "output", OUT)):
        array(x, 20, name, colour)
    for number, x in enumerate((120, 192, 240, 330, 406, 458, 560), start=1):
        trip(x, 20, number, up=number in (1, 3, 4, 6))

    band(194, "One kernel: two trips")
    c.box(104, 214, 474, 32, "square, mean, divide, weight", radius=6, size=15)
    array(116, 194, "x", BLUE)
    array(560, 194, "output", OUT)
    trip(120, 194, 1, up=True)
    trip(560, 194, 2, up=False)
    return c


def strides() -> Canvas:
    c = Canvas(
        270,
        "A matrix of three rows and four columns, and the same twelve numbers as one line in "
        "memory. Neighbours in a row are one place apart, and neighbours in a column four.",
    )
    matrix = c.grid(
        240, 36, 3, 4, (40, 30), fill=lambda i, _: tint(_HUES[i]), label=lambda i, j: 4 * i + j
    )
    c.text(228, 81, "what you see", anchor="end", colour=MUTED)
    c.arrow((260, 24), (300, 24), colour=INK)
    c.text(310, 22, "stride 1", anchor="start", size=15)
    c.arrow((414, 50), (414, 82), colour=RED)
    c.text(424, 66, "stride 4", anchor="start", size=15, colour=dark(RED))
    c.outline(matrix, 0, 1, 3, 1, colour=RED)
    line = c.grid(
        56, 176, 1, 12, (44, 32), fill=lambda _, j: tint(_HUES[j // 4]), label=lambda _, j: j
    )
    c.text(56, 158, "what memory holds", anchor="start", colour=MUTED)
    for j in (1, 5, 9):
        c.outline(line, 0, j, colour=RED)
    for j in (1, 5):
        x = line.centre(0, j)[0]
        c.arrow((x + 4, 210), (x + 4, 232), (x + 172, 232), (x + 172, 211), colour=RED)
        c.text(x + 88, 248, "+ 4", colour=dark(RED), size=15)
    return c


def sectors() -> Canvas:
    c = Canvas(
        370,
        "Eight lanes reading floats at strides 1, 2 and 8. At stride 1 they use the whole of one "
        "sector. At stride 2 they fetch two and use half. At stride 8 they fetch eight sectors "
        "and use one float of each.",
    )
    for row, stride in enumerate((1, 2, 8)):
        top = 22 + 104 * row
        c.text(16, top, f"stride {stride}", anchor="start", bold=True)
        words = f"{stride} sector{'s' * (stride > 1)} for 8 lanes, {4 * stride} for a warp"
        c.text(624, top, words, anchor="end", size=15)
        for sector in range(8):
            fetched = tint(ORANGE, 0.45) if sector < stride else FAINT
            fills = [fetched if j % stride or sector >= stride else BLUE for j in range(8)]
            for j, fill in enumerate(fills):
                c.box(16 + 77 * sector + 8.7 * j, top + 54, 8.7, 22, fill=fill, stroke=PAPER)
            c.box(16 + 77 * sector, top + 54, 69.6, 22, fill="none", stroke=MUTED)
        for lane in range(8):
            sector, j = divmod(lane * stride, 8)
            start = (22 + 14 * lane, top + 20)
            c.line(start, (20.3 + 77 * sector + 8.7 * j, top + 54), colour=BLUE, thickness=1)
            c.dot(*start, fill=BLUE)
        if not row:
            c.text(132, top + 20, "8 lanes", anchor="start", size=14, colour=BLUE)
            c.bracket((401, top + 50), (470.6, top + 50), "a sector: 8 floats", size=14)
    c.legend(60, 344, [(BLUE, "wanted")])
    c.legend(190, 344, [(tint(ORANGE, 0.45), "fetched and thrown away")])
    c.legend(440, 344, [(FAINT, "not fetched")])
    return c


def who_reads() -> Canvas:
    c = Canvas(
        300,
        "Two ways to share a matrix among eight lanes. With a thread a row, one load takes one "
        "float from each of eight sectors. With threads side by side along a row, one load takes "
        "one whole sector.",
    )
    for left, title, down in ((24, "A thread a row", True), (344, "A block a row", False)):
        c.text(left + 136, 22, title, bold=True)

        def fill(i: int, j: int, down: bool = down) -> str:
            if j >= 8 or (i and not down):
                return FAINT
            return tint(ORANGE, 0.45) if down and j else tint(BLUE, 0.5)

        def lane(i: int, j: int, down: bool = down) -> object:
            return (i if j == 0 else "") if down else (j if i == 0 and j < 8 else "")

        grid = c.grid(left, 44, 8, 16, (17, 21), fill=fill, label=lane)
        for i in range(8):
            for j in (0, 8):
                c.box(left + 17 * j, 44 + 21 * i, 136, 21, fill="none", stroke=RULE)
        for i in range(8 if down else 1):
            start = 1 if down else 8.2
            c.arrow(grid.centre(i, start), grid.centre(i, start + 3), colour=INK, thickness=1)
        count = "eight sectors" if down else "one sector"
        c.text(left + 136, 240, f"One load by lanes 0 to 7\nfetches {count}.", size=15)
    c.legend(24, 280, [(tint(BLUE, 0.5), "wanted by this lane")])
    c.legend(210, 280, [(tint(ORANGE, 0.45), "fetched, not wanted yet")])
    c.arrow((436, 280), (476, 280), colour=INK, thickness=1)
    c.text(484, 280, "the next loads", anchor="start", size=15)
    return c


def reduction() -> Canvas:
    c = Canvas(
        310,
        "A reduction of eight partial sums in shared memory. In each round the lower half of the "
        "threads add in the values of the upper half, with a barrier between rounds, until the "
        "first place holds the total, 36.",
    )
    parts = np.array([4, 1, 9, 0, 1, 16, 4, 1])
    for step in range(4):
        top, count = 20 + 78 * step, len(parts)
        for j in range(8):
            fill, words = (tint(ORANGE, 0.5), str(parts[j])) if j < count else (FAINT, "")
            c.box(130 + 48 * j, top, 46, 30, words, fill=fill, stroke="none")
        c.text(118, top + 15, f"half = {count}" if step else "parts", anchor="end", size=15)
        c.line((126, top + 37), (518, top + 37), colour=RED, dashed=True)
        c.text(526, top + 37, "barrier", anchor="start", colour=dark(RED), size=15)
        if count > 1:
            for j in range(count):
                target = 153 + 48 * (j % (count // 2)) + (8 if j >= count // 2 else 0)
                c.arrow((153 + 48 * j, top + 42), (target, top + 76), thickness=1)
            parts = parts[: count // 2] + parts[count // 2 :]
    return c


def banks() -> Canvas:
    c = Canvas(
        330,
        "Shared memory drawn with eight banks as columns. Eight lanes at stride 1 use each bank "
        "once: one pass. At stride 2 they use four banks twice: two passes. At stride 8 all fall "
        "in one bank: eight passes. At stride 9 they lie on a diagonal: one pass.",
    )
    c.text(
        320,
        20,
        "A model with 8 banks, the columns. Each cell is a word, and each number a lane.",
        colour=MUTED,
        size=15,
    )
    for panel, stride in enumerate((1, 2, 8, 9)):
        left = 14 + 156 * panel
        lanes = {divmod(lane * stride, 8): lane for lane in range(8)}
        load = np.bincount([bank for _, bank in lanes], minlength=8)
        colour = GREEN if load.max() == 1 else RED
        c.text(left + 72, 52, f"stride {stride}", bold=True)
        grid = c.grid(left, 70, 8, 8, 18)
        for (i, j), lane in lanes.items():
            x, y = grid.centre(i - 0.5, j - 0.5)
            c.box(x, y, 18, 18, str(lane), fill=tint(colour, 0.5), stroke=PAPER, size=14)
        c.line((left, 222), (left + 144, 222), colour=RULE)
        for bank, count in enumerate(load):
            for turn in range(count):
                c.box(left + 18 * bank + 2, 225 + 8 * turn, 14, 6, fill=colour, stroke="none")
        words = "1 pass" if load.max() == 1 else f"{load.max()} passes"
        c.text(left + 72, 308, words, colour=dark(colour), bold=True)
    c.text(164, 268, "the queue of words at each bank", colour=MUTED, size=15)
    return c


def transpose() -> Canvas:
    c = Canvas(
        260,
        "A tile on its way through a transpose. Rows are read from HBM into a padded tile in "
        "shared memory. A column of that tile, whose words the padding has put in different "
        "banks, is written to HBM as a row.",
    )
    source = c.grid(20, 70, 4, 4, 32, fill=lambda i, _: tint(_HUES[i], 0.45))
    tile = c.grid(
        240,
        70,
        4,
        5,
        32,
        fill=lambda i, j: tint(_HUES[i], 0.45) if j < 4 else FAINT,
        label=lambda i, j: (5 * i + j) % 4 if j < 4 else "pad",
    )
    target = c.grid(492, 70, 4, 4, 32, fill=lambda _, j: tint(_HUES[j], 0.45))
    c.outline(source, 0, 0, 1, 4)
    c.outline(tile, 0, 0, 4, 1, colour=RED)
    c.outline(target, 0, 0, 1, 4, colour=RED)
    c.arrow((154, 86), (234, 86), colour=INK, thickness=2)
    c.arrow((256, 68), (256, 54), (556, 54), (556, 68), colour=RED, thickness=2)
    notes = (
        (source, "x, in HBM", "read along rows:\ncoalesced"),
        (tile, "shared memory", "numbers are banks (4 here):\na column meets each once"),
        (target, "out, in HBM", "written along rows:\ncoalesced"),
    )
    for grid, title, note in notes:
        c.text(grid.middle[0], 24, title, bold=True)
        c.text(grid.middle[0], 228, note, size=15, colour=MUTED)
    return c


def tma() -> Canvas:
    c = Canvas(
        320,
        "Two ways to fetch a tile into shared memory. Without TMA, every thread computes "
        "addresses and carries a piece. With TMA, one thread names the tile, the copy goes "
        "straight to shared memory, and the other threads are free to compute.",
    )
    for left, title in ((20, "The threads carry it"), (340, "TMA carries it")):
        c.text(left + 140, 20, title, bold=True)
        c.grid(left + 76, 42, 2, 8, 16, fill=tint(ORANGE, 0.6))
        c.text(left + 68, 58, "shared", anchor="end", size=14, colour=MUTED)
        c.grid(
            left + 44,
            222,
            4,
            12,
            16,
            fill=lambda i, j: tint(ORANGE, 0.6) if i < 2 <= j < 10 else tint(BLUE, 0.15),
        )
        c.text(left + 38, 254, "HBM", anchor="end", size=14, colour=MUTED)
    for thread in range(8):
        x = 104 + 16 * thread
        c.arrow((x, 220), (x, 158), thickness=1)
        c.dot(x, 148, 6, fill=SKY)
        c.arrow((x, 138), (x, 77), thickness=1)
        c.dot(516 + 15 * thread, 148, 6, fill=GREEN if thread else SKY)
    c.text(88, 148, "threads", anchor="end", size=14, colour=MUTED)
    c.arrow((440, 220), (440, 78), colour=ORANGE, thickness=9)
    c.box(410, 132, 60, 32, "TMA", radius=6, fill=PAPER, stroke=INK)
    c.arrow((508, 148), (472, 148), colour=INK)
    c.text(572, 184, "the rest are free\nto compute", size=14, colour=dark(GREEN))
    c.text(160, 304, "an address for every piece", size=15)
    c.text(480, 304, "one request for the tile", size=15)
    return c


def attention_bytes() -> Canvas:
    c = Canvas(
        410,
        "The arrays that cross between HBM and the chip. Three kernels move four thin arrays, n "
        "by d, and make four trips with an n by n square: scores out and back, then weights out "
        "and back. One fused kernel keeps its scores on the chip and moves only the thin four.",
    )
    thin = ((96, "Q", Q), (128, "K", K), (544, "V", V), (592, "out", OUT))
    for top, title in ((20, "Three kernels"), (222, "One fused kernel")):
        c.text(16, top, title, anchor="start", bold=True)
        c.text(16, top + 31, "chip", anchor="start", colour=MUTED, size=15)
        c.box(70, top + 80, 556, 98, fill=tint(BLUE, 0.1), stroke="none")
        c.text(16, top + 129, "HBM", anchor="start", colour=MUTED, size=15)
        for x, name, colour in thin:
            c.box(x - 4, top + 86, 8, 68, fill=colour, stroke="none")
            c.text(x, top + 166, name, size=14, colour=dark(colour))
            ends = (x, top + 83), (x, top + 49)
            c.arrow(*(ends[::-1] if name == "out" else ends), colour=colour)
    for x, width, name in ((80, 152, "Q × Kᵀ"), (256, 172, "softmax"), (452, 160, "× V")):
        c.box(x, 36, width, 30, name, radius=6, size=15)
    for i, (x, name) in enumerate(((244, "scores"), (440, "weights"))):
        c.box(x - 34, 106, 68, 68, "n × n", fill=tint(SCORES, 0.5), stroke="none")
        c.text(x, 186, name, size=14, colour=dark(SCORES))
        c.arrow((x - 24, 69), (x - 24, 103), colour=SCORES, thickness=5)
        c.arrow((x + 24, 103), (x + 24, 69), colour=SCORES, thickness=5)
        for trip, side in enumerate((-42, 42), start=1 + 2 * i):
            c.text(x + side, 85, str(trip), bold=True)
    c.box(80, 238, 532, 30, "all three steps, a small tile of scores at a time", radius=6, size=15)
    c.grid(160, 245, 2, 2, 8, fill=SCORES)
    c.text(140, 342, "n × d each", anchor="start", size=14, colour=MUTED)
    c.text(350, 342, "No square is ever written.", size=15)
    return c
