"""The diagrams of the capstone's second page, "Make it fast"."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PAPER,
    PURPLE,
    RED,
    RULE,
    dark,
    tint,
)

# Llama 3.2 1B in 16 bits, in MiB: one block's matrices, the logits' matrix, and 512 cached tokens.
_BLOCK = (("Q, K, V", 12, BLUE), ("out", 8, GREEN), ("gate, up", 64, ORANGE), ("down", 32, RED))
_LAYERS, _HEAD, _CACHE = 16, 501, 16


def reading() -> Canvas:
    canvas = Canvas(
        340,
        "Everything that one step reads, with area in proportion to bytes. Sixteen blocks, mostly "
        "MLP, take four fifths and the logits' matrix one fifth. The KV cache is a sliver.",
    )
    left, top, width, scale = 90, 56, 23, 2.0
    height = scale * sum(size for _, size, _ in _BLOCK)
    y: float = top
    for name, size, colour in _BLOCK:
        canvas.grid(left, y, 1, _LAYERS, (width, size * scale), fill=tint(colour, 0.55))
        canvas.text(left - 8, y + size * scale / 2, name, size=15, anchor="end")
        y += size * scale
    right = left + _LAYERS * width
    canvas.bracket((left, top - 6), (right, top - 6), "16 blocks, a column each")
    head, cache = (size * scale * width / height for size in (_HEAD, _CACHE))
    canvas.box(
        right + 10, top, head, height, "matrix\nfor the\nlogits", fill=tint(PURPLE, 0.55), size=15
    )
    x = right + head + 36
    canvas.box(x, top, cache, height, fill=INK, stroke="none")
    canvas.text(x, top - 26, "KV\ncache", size=15)
    canvas.arrow((left, y + 16), (right + head + 10, y + 16))
    canvas.text(320, y + 36, "read from left to right, once for every token", colour=MUTED, size=15)
    return canvas


def repeated_work() -> Canvas:
    canvas = Canvas(
        262,
        "Five steps after a prompt of four tokens. With no cache, every step computes every token "
        "again, 30 in all. With a cache each token is computed once, 8 in all.",
    )
    for left, title, cached in ((84, "No cache", False), (384, "KV cache", True)):
        canvas.text(left + 108, 22, title, bold=True)
        canvas.bracket((left + 106, 184), (left, 184), "prompt", size=14)
        canvas.bracket((left + 214, 184), (left + 108, 184), "new tokens", size=14)
        for step in range(5):
            y = 46 + 27 * step
            canvas.text(left - 8, y + 13, f"step {step + 1}", size=14, anchor="end", colour=MUTED)
            for token in range(4 + step):
                new = step == 0 or token == 3 + step
                fill = tint(BLUE, 0.7) if new else FAINT if cached else tint(ORANGE, 0.7)
                canvas.box(left + 27 * token, y, 25, 25, fill=fill)
    for x, fill, meaning in (
        (60, tint(BLUE, 0.7), "computed"),
        (210, tint(ORANGE, 0.7), "computed again"),
        (400, FAINT, "read from the cache"),
    ):
        canvas.legend(x, 238, [(fill, meaning)])
    return canvas


def step_ahead() -> Canvas:
    canvas = Canvas(
        310,
        "Two timelines. If Python reads each token before it launches the next step, the GPU idles "
        "between steps. If Python queues a step ahead, the GPU never waits.",
    )
    colours = (BLUE, ORANGE, GREEN)
    for top, title, ahead in ((20, "Read, then launch", False), (160, "Launch, then read", True)):
        canvas.text(16, top, title, bold=True, anchor="start")
        canvas.text(72, top + 36, "Python", size=15, anchor="end")
        canvas.text(72, top + 90, "GPU", size=15, anchor="end")
        for step, colour in enumerate(colours):
            start = 116 + step * (120 if ahead else 180)
            launch = (84, 116, 266)[step] if ahead else start - 30
            fill, number = tint(colour, 0.5), str(step + 1)
            canvas.box(launch, top + 22, 30, 28, number, fill=fill, size=14)
            canvas.box(start, top + 76, 120, 28, f"step {number}", fill=fill, size=15)
            canvas.arrow((launch + 22, top + 50), (start + 2, top + 76), colour=dark(colour))
            canvas.box(start + 120, top + 22, 30, 28, number, fill=PAPER, stroke=colour, size=14)
            canvas.arrow((start + 116, top + 76), (start + 130, top + 50), colour=dark(colour))
            if not ahead and step < 2:
                canvas.text(start + 150, top + 90, "idle", size=14, colour=dark(RED))
    canvas.legend(320, 20, [(tint(MUTED, 0.4), "filled: launch")])
    canvas.legend(456, 20, [(PAPER, "hollow: read a token")])
    canvas.arrow((84, 288), (586, 288), colour=RULE)
    canvas.text(626, 288, "time", size=14, colour=MUTED, anchor="end")
    return canvas


def five_kernels() -> Canvas:
    canvas = Canvas(
        326,
        "A block's twelve operations. Unfused, each result goes down to memory and comes back. "
        "Fused into five kernels, the small operations ride on the four products, and only five "
        "results make the trip.",
    )
    names = ["norm", "Q, K, V", "RoPE", "cache", "attend", "out", "add"]
    names += ["norm", "gate, up", "SwiGLU", "down", "add"]
    big = {"Q, K, V": BLUE, "attend": PURPLE, "out": GREEN, "gate, up": ORANGE, "down": RED}
    for top, title, groups in ((16, "Apart", [1] * 12), (160, "Fused", [4, 1, 2, 3, 2])):
        canvas.text(28, top + 40, title, bold=True, rotate=-90)
        canvas.box(52, top + 102, 572, 22, "memory", size=14)
        first = 0
        for count in groups:
            x, span = 54 + 48 * first, 48 * count - 8
            for index, name in enumerate(names[first : first + count]):
                fill = tint(big[name], 0.5) if name in big else PAPER
                canvas.box(x + index * span / count, top, span / count, 76, fill=fill)
                canvas.text(x + (index + 0.5) * span / count, top + 38, name, size=14, rotate=-90)
            canvas.box(x, top, span, 76, fill="none", stroke=INK, thickness=1.5)
            canvas.arrow((x + 9, top + 102), (x + 9, top + 77))
            canvas.arrow((x + span - 9, top + 77), (x + span - 9, top + 102))
            first += count
    canvas.text(
        338,
        306,
        "A dark frame is one kernel. The small operations are white.",
        size=15,
        colour=MUTED,
    )
    return canvas


def pairs_of_rows() -> Canvas:
    canvas = Canvas(
        290,
        "One program takes the same row of the gate matrix and of the up matrix. With both "
        "products in its registers, it applies SwiGLU and stores one value of the hidden vector.",
    )
    x = canvas.grid(70, 22, 1, 10, 20, fill=tint(BLUE, 0.5))
    canvas.text(60, x.middle[1], "x", anchor="end")
    canvas.box(320, 70, 200, 170, fill=FAINT, radius=10, dashed=True)
    canvas.text(420, 54, "one program's registers", size=15, colour=MUTED)
    for top, name, colour, y in ((62, "gate", ORANGE, 112), (172, "up", GREEN, 198)):
        matrix = canvas.grid(70, top, 5, 10, 20, fill=tint(colour, 0.2))
        canvas.grid(70, top + 40, 1, 10, 20, fill=tint(colour, 0.8))
        canvas.text(60, matrix.middle[1], name, anchor="end")
        canvas.arrow((matrix.right + 4, matrix.middle[1]), (336, y), colour=dark(colour))
        canvas.text(295, matrix.middle[1] + (-14 if name == "gate" else 12), "@ x", size=15)
        canvas.box(338, y - 15, 30, 30, name[0], fill=tint(colour, 0.6))
        canvas.arrow((370, y), (408, 155 + (y - 155) * 0.3), colour=dark(colour))
    canvas.box(410, 138, 98, 34, "silu(g) × u", fill=PAPER, size=15)
    hidden = canvas.grid(570, 105, 5, 1, 20, fill=lambda i, _: RED if i == 2 else tint(RED, 0.2))
    canvas.text(hidden.middle[0], 88, "hidden", size=15)
    canvas.arrow((510, 155), (566, 155))
    return canvas


def early_start() -> Canvas:
    canvas = Canvas(
        290,
        "Memory traffic over time for three kernels. With ordinary launches it falls to nothing "
        "between them. When each starts early and fetches its weights, one's rise fills the fall "
        "of the one before, and all three finish sooner.",
    )
    for base, title, pitch in ((120, "Ordinary launches", 184), (256, "Each starts early", 136)):
        canvas.text(56, base - 98, title, bold=True, anchor="start")
        canvas.text(36, base - 36, "traffic", size=14, colour=MUTED, rotate=-90)
        for index, colour in enumerate((BLUE, ORANGE, GREEN)):
            x = 60 + index * pitch
            shape = [(x, base), (x + 32, base - 70), (x + 136, base - 70), (x + 168, base)]
            if index and pitch < 168:  # its rise is stacked on the fall of the last
                shape[:2] = [(x + 32, base), (x, base - 70)]
            canvas.line(*shape, colour=PAPER, fill=tint(colour, 0.5))
            canvas.text(x + 84, base - 34, f"kernel {index + 1}", size=15)
        canvas.line((56, base - 70), (616, base - 70), dashed=True)
        canvas.text(616, base - 82, "full bandwidth", size=14, colour=MUTED, anchor="end")
        canvas.arrow((56, base), (620, base), colour=RULE)
    canvas.text(616, 274, "time", size=14, colour=MUTED, anchor="end")
    return canvas


def fewer_bytes() -> Canvas:
    canvas = Canvas(
        230,
        "The bytes that a step reads, to scale, and the tokens that it gives. INT4 reads about a "
        "quarter for one token. A batch of 64 reads under half as much again, for 64 tokens.",
    )
    weights, scale = _LAYERS * sum(size for _, size, _ in _BLOCK) + _HEAD, 0.115
    canvas.text(590, 22, "tokens", size=15, colour=MUTED)
    for y, name, share, users in (
        (46, "16 bits", 1, 1),
        (102, "INT4", 4.125 / 16, 1),
        (158, "64 users", 1, 64),
    ):
        canvas.text(90, y + 18, name, anchor="end")
        end = 100 + weights * share * scale
        canvas.box(100, y, end - 100, 36, "weights", fill=tint(ORANGE, 0.5), stroke="none", size=15)
        canvas.box(end, y, _CACHE * users * scale, 36, fill=INK, stroke="none")
        if users > 1:
            canvas.text(end + _CACHE * users * scale / 2, y + 18, "caches", colour=PAPER, size=15)
        side = 1 if users == 1 else 8
        canvas.grid(590 - 4 * side, y + 18 - 4 * side, side, side, 8, fill=BLUE)
    canvas.text(100, 22, "bytes read in one step", size=15, colour=MUTED, anchor="start")
    return canvas
