"""The diagrams of the capstone's first page, "Run a language model"."""

import math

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
    RULE,
    K,
    Q,
    V,
    dark,
    tint,
)

_PARTS = {1: [""], 2: ["gate", "up"], 3: ["Q", "K", "V"]}  # of a row that is cut into so many


def file_layout() -> Canvas:
    canvas = Canvas(
        230,
        "A safetensors file is eight bytes that give a header's length, the header, and then raw "
        "numbers. Each entry of the header points at the bytes of one tensor.",
    )
    canvas.box(16, 150, 44, 40, "n", fill=PAPER)
    canvas.box(60, 150, 130, 40, "header", fill=FAINT)
    canvas.line((60, 150), (16, 112), colour=RULE)
    canvas.line((190, 150), (330, 112), colour=RULE)
    canvas.box(16, 16, 314, 96, fill=FAINT)
    tensors = (("embedding", BLUE, 190, 170), ("a norm", ORANGE, 360, 16))
    for row, (name, colour, x, width) in enumerate((*tensors, ("a matrix", GREEN, 376, 90))):
        y = 94 - 30 * row
        canvas.text(28, y, name, colour=dark(colour), size=15, anchor="start", bold=True)
        canvas.text(136, y, "type, shape, start, end", size=15, anchor="start")
        canvas.box(x, 150, width, 40, fill=tint(colour, 0.5))
        target = 346 if row == 0 else x + width / 2
        canvas.arrow((314, y), (target, y), (target, 149), colour=dark(colour))
    canvas.box(466, 150, 158, 40, "…", fill=tint(PURPLE, 0.25))
    for x, words in ((38, "8 bytes"), (125, "n bytes"), (407, "the numbers, row after row")):
        canvas.text(x, 208, words, colour=MUTED, size=15)
    return canvas


def chat_turns() -> Canvas:
    canvas = Canvas(
        190,
        "A chat is one run of tokens. Markers open and close the system's turn and the user's. The "
        "prompt stops just inside the assistant's turn, and the model writes until it closes it.",
    )
    turns = (
        ["start", "system", "You", "are", "a", "helpful", "…", "end"],
        ["start", "user", "What", "is", "the", "capital", "…", "end"],
        ["start", "assistant", "The", "capital", "of", "France", "…", "end"],
    )
    for row, pieces in enumerate(turns):
        x, y = 20.0, 20 + 46 * row
        for place, piece in enumerate(pieces):
            width, written = 96 if place == 1 else 68, row == 2 and place > 1
            marker = place in (0, len(pieces) - 1)
            fill = tint(GREEN, 0.4) if written else tint(BLUE, 0.3) if place > 1 else FAINT
            canvas.box(x, y, width, 34, fill=INK if marker else fill, radius=5, dashed=written)
            canvas.text(x + width / 2, y + 17, piece, size=15, colour=PAPER if marker else INK)
            x += width + 4
    canvas.bracket((188, 152), (20, 152), "the prompt ends here")
    canvas.bracket((620, 152), (192, 152), "the model writes these", colour=dark(GREEN))
    return canvas


def block_map() -> Canvas:
    canvas = Canvas(
        470,
        "One token's row on its way through a block, with widths to scale. It runs down the left, "
        "576 values wide. Attention and then the MLP each take a copy, widen it, narrow it again "
        "and add the result back.",
    )
    canvas.arrow((52, 34), (52, 452), colour=INK, thickness=3)
    canvas.text(52, 18, "x: 576", bold=True)
    canvas.text(28, 144, "residual stream", size=15, rotate=-90)
    canvas.text(226, 20, "numbers for one token", size=15, colour=MUTED, anchor="start")
    canvas.text(624, 20, "taught in", size=15, colour=MUTED, anchor="end")
    canvas.line((110, 257), (624, 257), colour=RULE, dashed=True)
    canvas.text(624, 240, "the attention half", size=15, bold=True, anchor="end")
    canvas.text(624, 274, "the MLP half", size=15, bold=True, anchor="end")
    canvas.text(358, 100, "K and V: 192 each", size=14, anchor="start")
    attention = (
        ("RMSNorm", [(576, RULE)], "chapter 2"),
        ("@ qkv", [(576, Q), (192, K), (192, V)], "chapters 3, 4"),
        ("RoPE", [(576, Q), (192, K), (192, V)], "new"),
        ("attention", [(576, OUT)], "chapter 5"),
        ("@ out", [(576, RULE)], ""),
    )
    mlp = (
        ("RMSNorm", [(576, RULE)], ""),
        ("@ gate_up", [(1536, PURPLE), (1536, GREEN)], ""),
        ("SwiGLU", [(1536, OUT)], "new"),
        ("@ down", [(576, RULE)], ""),
    )
    for top, steps in ((56, attention), (282, mlp)):
        canvas.arrow((52, top), (108, top))
        for row, (name, parts, taught) in enumerate(steps):
            x, y = 226.0, top + 44 * row
            canvas.box(110, y - 14, 100, 28, name, fill=PAPER, radius=14, size=15)
            if row:
                canvas.arrow((160, y - 30), (160, y - 14))
            for (size, colour), part in zip(parts, _PARTS[len(parts)], strict=True):
                canvas.box(x, y - 12, size / 7.7, 24, fill=tint(colour, 0.5), stroke=PAPER)
                label = part if size < 200 else f"{part} {size:,}".strip()
                canvas.text(x + size / 15.4, y, label, size=14)
                x += size / 7.7
            canvas.text(624, y, taught, colour=MUTED, size=15, anchor="end")
        canvas.arrow((110, y), (66, y))
        canvas.box(39, y - 13, 26, 26, "+", fill=PAPER, stroke=INK, radius=13)
    return canvas


def shared_heads() -> Canvas:
    canvas = Canvas(
        196,
        "One product gives 960 values for a token, which are cut into fifteen heads of 64: nine "
        "queries, three keys and three values. Each three queries share one key and one value.",
    )
    colours, labels = [Q] * 9 + [K] * 3 + [V] * 3, [*range(9), *range(3), *range(3)]
    row = canvas.grid(
        20, 48, 1, 15, (40, 36), fill=lambda _, j: tint(colours[j], 0.5),
        label=lambda _, j: labels[j], size=15,
    )  # fmt: skip
    for first, last, name, colour in (
        (0, 9, "queries", Q),
        (9, 12, "keys", K),
        (12, 15, "values", V),
    ):
        canvas.bracket((22 + 40 * first, 42), (18 + 40 * last, 42), name, colour=dark(colour))
    for group in range(3):
        y, x = 148 - 20 * group, row.centre(0, 3 * group + 1)[0]
        canvas.line((x - 54, 88), (x - 54, 94), (x + 54, 94), (x + 54, 88))
        for column in (9 + group, 12 + group):
            target = row.centre(0, column)[0]
            canvas.arrow((x, 94), (x, y), (target, y), (target, 86))
    canvas.text(
        320,
        176,
        "A cell is a head of 64 numbers. Arrows show which heads a query reads.",
        size=15,
        colour=MUTED,
    )
    return canvas


def turning() -> Canvas:
    canvas = Canvas(
        330,
        "Pairs of a head's numbers drawn as clock hands at five positions. The first pair turns by "
        "a radian for each token, and later pairs turn more and more slowly. Number i is paired "
        "with number i plus 32.",
    )
    pairs = ((0, BLUE), (3, ORANGE), (8, GREEN))
    chosen = {pair + side: colour for pair, colour in pairs for side in (0, 32)}
    head = canvas.grid(112, 20, 1, 64, (8, 22), fill=lambda _, j: chosen.get(j, FAINT))
    canvas.text(102, 31, "one head", size=15, anchor="end")
    for row, (pair, colour) in enumerate(pairs):
        (a, _), (b, _), low = head.centre(0, pair), head.centre(0, pair + 32), 50 + 7 * row
        canvas.line((a, 43), (a, low), (b, low), (b, 43), colour=colour)
        y = 142 + 72 * row
        canvas.text(102, y, f"{pair} and {pair + 32}", size=15, anchor="end", colour=dark(colour))
        for position in range(5):
            x, angle = 164 + 102 * position, position * 1e5 ** (-pair / 32)
            canvas.box(x - 30, y - 30, 60, 60, fill=FAINT, radius=30)
            tip = (x + 29 * math.cos(angle), y - 29 * math.sin(angle))
            canvas.arrow((x, y), tip, colour=colour, thickness=2.5)
    for position in range(5):
        canvas.text(164 + 102 * position, 94, f"position {position}", size=15, colour=MUTED)
    return canvas


def gating() -> Canvas:
    canvas = Canvas(
        230,
        "The SiLU curve is near zero for negative inputs and follows the input for positive ones. "
        "Applied to the gate and multiplied by up, it shuts some values off and lets others pass.",
    )

    def silu(x: float) -> float:
        return x / (1 + math.exp(-x))

    def point(x: float) -> tuple[float, float]:
        return 150 + 25 * x, 166 - 34 * silu(x)

    gate, up = [-5.0, -1.0, 0.0, 1.0, 3.0], [1.0, 2.0, 2.0, 2.0, -2.0]
    canvas.arrow((14, 166), (254, 166), colour=RULE)
    canvas.arrow((150, 180), (150, 40), colour=RULE)
    for height in (1, 2, 3):
        canvas.line((146, 166 - 34 * height), (154, 166 - 34 * height), colour=RULE)
        canvas.text(136, 166 - 34 * height, str(height), size=14, colour=MUTED)
    canvas.line(*(point(i / 10) for i in range(-54, 35)), colour=PURPLE, thickness=3)
    for value in gate:
        canvas.dot(*point(value), fill=dark(PURPLE))
        canvas.text(point(value)[0], 192, signed(f"{value:g}"), size=14, colour=MUTED)
    canvas.text(150, 24, "silu(gate)", size=15)
    canvas.text(150, 213, "gate", size=15)
    rows = (
        ("gate", gate, PURPLE),
        ("silu", [silu(g) for g in gate], PURPLE),
        ("× up", up, GREEN),
        ("=", [silu(g) * u for g, u in zip(gate, up, strict=True)], OUT),
    )
    for row, (name, values, colour) in enumerate(rows):
        y = 26 + 46 * row
        canvas.text(308, y + 18, name, anchor="end")
        for column, value in enumerate(values):
            fill = tint(colour, min(abs(value) / 5, 0.7))
            label = signed(f"{value:z.2f}")
            canvas.box(320 + 60 * column, y, 58, 36, label, fill=fill, size=15)
    return canvas


def drawing_lots() -> Canvas:
    canvas = Canvas(
        246,
        "Four tokens with logits 2, 1, 0 and minus 1 share a line in proportion to their "
        "probabilities, at three temperatures. The same random point picks the favourite when it "
        "is cold, and less likely tokens as it gets hotter.",
    )
    names, colours = ("sea", "sky", "moon", "cat"), (BLUE, ORANGE, GREEN, PURPLE)
    left, length, drawn = 100, 470, 0.84
    canvas.text(52, 24, "temperature", size=15, colour=MUTED)
    canvas.text(604, 24, "picked", size=15, colour=MUTED)
    for row, temperature in enumerate((0.5, 1, 3)):
        terms = [math.exp(logit / temperature) for logit in (2, 1, 0, -1)]
        x, y = float(left), 48 + 54 * row
        canvas.text(52, y + 20, f"{temperature:g}")
        for name, colour, term in zip(names, colours, terms, strict=True):
            share = term / sum(terms)
            width = length * share
            label = f"{name}\n{share:.2f}" if width > 36 else ""
            canvas.box(x, y, width, 40, label, fill=tint(colour, 0.5), stroke=PAPER, size=14)
            if x <= left + length * drawn < x + width:
                canvas.text(604, y + 20, name, colour=dark(colour), bold=True)
            x += width
    x = left + length * drawn
    canvas.line((x, 38), (x, 208), colour=INK, thickness=2, dashed=True)
    canvas.text(x - 10, 24, "a random point", size=15)
    canvas.line((left, 214), (left, 208), (left + length, 208), (left + length, 214))
    for place in (0, drawn, 1):
        canvas.text(left + length * place, 228, f"{place:g}", size=14, colour=MUTED)
    canvas.text(300, 228, "the probabilities, laid end to end", size=15, colour=MUTED)
    return canvas
