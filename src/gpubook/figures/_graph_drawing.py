"""Draws a cuDNN graph: reads on the left, operations down the middle and writes on the right."""

import math
from dataclasses import dataclass

from gpubook.figures import palette
from gpubook.figures._graph_description import Operation, Tensor, read_operations
from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import FAINT, GREEN, MUTED, PAPER, RULE, dark, tint

_CARD, _READ_X, _WRITE_X = 178, 8, 454  # the width of a tensor in memory, and its two columns
_PANEL_X, _PANEL = 202, 236
_GAP, _ARROW, _LINE = 6, 26, 19
_BOLD = 1.2  # how much wider bold text is, in the widest of the book's fonts
_COLOURS = {"Q": palette.Q, "K": palette.K, "V": palette.V, "O": palette.OUT}


@dataclass(frozen=True)
class _Row:
    """An operation's place, with the tensors drawn left of it, right of it and under it."""

    operation: Operation
    top: float
    height: float
    reads: list[Tensor]
    writes: list[Tensor]
    passes: list[tuple[Tensor, float]]  # each with the top of its card


def draw_graph(graph: object) -> Canvas:
    """Draw a built `cudnn.pygraph` or `cudnn.Graph`. It shows as the last expression of a cell.

    Virtual tensors are dashed. A tensor with no `name=` is called after its place in its
    operation. The inside of a `score_mod` is not in cuDNN's description, so it is not drawn.
    """
    operations = read_operations(graph)
    rows, bottom = _arrange(operations)
    detours = _detours(rows)
    lanes = 1 + max((lane for *_, lane in detours), default=-1)
    step = min(9, 36 / max(lanes, 1))
    left, width = _PANEL_X + 12, _PANEL - 24 - step * lanes
    virtual = any(t.virtual for operation in operations for t in operation.outputs)

    canvas = Canvas(bottom + (48 if virtual else 20), _alt(rows))
    canvas.box(_PANEL_X, 8, _PANEL, bottom + 4, fill=FAINT, stroke="none", radius=8)
    for x, words in (
        (_READ_X + _CARD / 2, "read from memory"),
        (_PANEL_X + _PANEL / 2, "inside the graph"),
        (_WRITE_X + _CARD / 2, "written to memory"),
    ):
        canvas.text(x, 26, words, colour=MUTED, size=15)
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        _draw_row(canvas, row, following, left, width)
    for y, target, lane in detours:
        nearer = sum(end is target and other < lane for _, end, other in detours)
        x, entry = left + width + step * (lane + 1), left + width - 10 - 12 * nearer
        turn = target.top - 15 - 5 * min(nearer, 1)
        canvas.arrow((left + width - 8, y), (x, y), (x, turn), (entry, turn), (entry, target.top))
    if virtual:
        canvas.box(148, bottom + 22, 26, 16, fill=PAPER, stroke=MUTED, radius=4, dashed=True)
        words = "virtual: it needs no buffer in GPU memory"
        canvas.text(182, bottom + 30, words, colour=MUTED, size=15, anchor="start")
    return canvas


def _arrange(operations: list[Operation]) -> tuple[list[_Row], float]:
    made = {tensor.key for operation in operations for tensor in operation.outputs}
    used = {tensor.key for operation in operations for tensor in operation.inputs}
    rows, y = [], 46.0
    for operation in operations:
        reads = [t for t in operation.inputs if t.key not in made]
        writes = [t for t in operation.outputs if not t.virtual]
        height = max(_stack(reads), _stack(writes), 36 + _LINE * len(operation.notes))
        top, y = y, y + height
        passes: list[tuple[Tensor, float]] = []
        for tensor in operation.outputs:
            if tensor.virtual or tensor.key in used:
                y += _GAP if passes else 12
                passes.append((tensor, y))
                y += _height(tensor)
        rows.append(_Row(operation, top, height, reads, writes, passes))
        y += _ARROW
    return rows, y - _ARROW


def _feeds_next(row: _Row, following: _Row | None) -> bool:
    """Whether the lowest card under an operation goes straight down into the next one."""
    if not row.passes or following is None:
        return False
    return row.passes[-1][0].key in {tensor.key for tensor in following.operation.inputs}


def _detours(rows: list[_Row]) -> list[tuple[float, _Row, int]]:
    """Route every other edge down the right side: (its start's y, its target, its lane)."""
    edges = []
    for number, row in enumerate(rows):
        for tensor, top in row.passes:
            for distance, target in enumerate(rows[number + 1 :]):
                straight = distance == 0 and tensor is row.passes[-1][0]
                if not straight and tensor.key in {t.key for t in target.operation.inputs}:
                    edges.append((top + _height(tensor) / 2, target))
    routed: list[tuple[float, _Row, int]] = []
    for y, target in sorted(edges, key=lambda edge: edge[1].top - edge[0]):  # short ones inside
        taken = {lane for start, end, lane in routed if start < target.top and y < end.top}
        routed.append((y, target, min(set(range(len(taken) + 1)) - taken)))
    return routed


def _draw_row(canvas: Canvas, row: _Row, following: _Row | None, left: float, width: float) -> None:
    operation, middle = row.operation, left + width / 2
    canvas.box(left, row.top, width, row.height, fill=tint(GREEN, 0.25), stroke=GREEN, radius=8)
    y = row.top + (row.height - _LINE * len(operation.notes)) / 2
    size = 16 if _width(operation.kind, 16 * _BOLD) < width - 8 else 14
    canvas.text(middle, y, _fit(operation.kind, width - 8, size * _BOLD), size=size, bold=True)
    for number, note in enumerate(operation.notes, start=1):
        canvas.text(middle, y + _LINE * number, _fit(note, width - 8), size=14)

    for tensors, x, start, end in (
        (row.reads, _READ_X, _READ_X + _CARD, left),
        (row.writes, _WRITE_X, left + width, _WRITE_X),
    ):
        y = row.top + (row.height - _stack(tensors)) / 2
        for tensor in tensors:
            colour = palette.OUT if x == _WRITE_X else palette.BLUE
            if operation.kind.startswith("sdpa"):
                colour = _COLOURS.get(tensor.port.removeprefix("d").upper(), MUTED)
            _draw_card(canvas, tensor, x, y, _CARD, tint(colour, 0.18), dark(colour))
            canvas.arrow((start, y + _height(tensor) / 2), (end, y + _height(tensor) / 2))
            y += _height(tensor) + _GAP

    if row.passes:
        canvas.line((middle, row.top + row.height), (middle, row.passes[0][1]))
    for tensor, top in row.passes:
        _draw_card(
            canvas, tensor, left + 8, top, width - 16, PAPER, MUTED if tensor.virtual else RULE
        )
    if following and _feeds_next(row, following):
        canvas.arrow((middle, following.top - _ARROW), (middle, following.top))


def _draw_card(
    canvas: Canvas, tensor: Tensor, x: float, y: float, width: float, fill: str, stroke: str
) -> None:
    height = _height(tensor)
    canvas.box(x, y, width, height, fill=fill, stroke=stroke, radius=4, dashed=tensor.virtual)
    kind = f"one {tensor.data_type}" if _is_single(tensor) else tensor.data_type
    name = _fit(tensor.name, width - 24 - _width(kind), 14 * _BOLD)
    canvas.text(x + 7, y + 13, name, size=14, anchor="start", bold=True)
    canvas.text(x + width - 7, y + 13, kind, colour=MUTED, size=14, anchor="end")
    if not _is_single(tensor):
        shape = str(tensor.shape)
        if _width(shape) > width - 14:
            shape = _fit(shape.replace(" ", ""), width - 10)
        canvas.text(x + 7, y + 32, shape, size=14, anchor="start")


def _is_single(tensor: Tensor) -> bool:
    return math.prod(tensor.shape) == 1


def _height(tensor: Tensor) -> int:
    return 26 if _is_single(tensor) else 45


def _stack(tensors: list[Tensor]) -> int:
    return sum(_height(tensor) + _GAP for tensor in tensors) - _GAP


def _width(words: str, size: float = 14) -> float:
    """Estimate the width of text in the book's sans-serif fonts."""
    return size * sum(
        0.3 if c in " ,.()fijlrt" else 0.85 if c in "mwMW…" else 0.7 if c.isupper() else 0.56
        for c in words
    )


def _fit(words: str, room: float, size: float = 14) -> str:
    """Shorten text that is too wide from its middle. Names differ most at their far end."""
    shown, keep = words, len(words)
    while _width(shown, size) > room and keep > 2:
        keep -= 1
        head = max(1, keep // 3)
        shown = f"{words[:head]}…{words[head - keep :]}"
    return shown


def _alt(rows: list[_Row]) -> str:
    def listed(tensors: list[Tensor]) -> str:
        return ", ".join(f"{t.name} {t.shape} in {t.data_type}" for t in tensors)

    sentences = [f"A cuDNN graph of {len(rows)} operation{'s' * (len(rows) > 1)}."]
    for row in rows:
        operation = row.operation
        verbs = {
            "takes": [t for t in operation.inputs if t not in row.reads],
            "reads from memory": row.reads,
            "writes to memory": row.writes,
            "gives the virtual tensor": [t for t in operation.outputs if t.virtual],
        }
        notes = f" ({'; '.join(operation.notes)})" if operation.notes else ""
        parts = [f"{verb} {listed(tensors)}" for verb, tensors in verbs.items() if tensors]
        sentences.append(f"{operation.kind}{notes} {' and '.join(parts)}.")
    return " ".join(sentences)
