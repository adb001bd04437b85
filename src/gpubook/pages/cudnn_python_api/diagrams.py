"""The diagram for the cuDNN guide's reference to the Python API."""

from gpubook.figures.canvas import Canvas
from gpubook.figures.palette import FAINT, INK, MUTED, RULE, SCORES, K, Q, dark, tint


def sdpa_arguments() -> Canvas:
    canvas = Canvas(
        400,
        "The scores of ten queries against ten keys. Lengths of eight cut off the last two rows "
        "and columns. In the rest, each query sees a band of four keys up to the diagonal, set by "
        "the left bound, and one key after it, set by the right bound.",
    )
    size, length, left, right, shown = 10, 8, 4, 1, 4

    def fill(query: int, key: int) -> str:
        if max(query, key) >= length:
            return RULE
        if not query - left < key <= query + right:
            return FAINT
        return tint(SCORES, 0.95 if key == query else 0.45)

    grid = canvas.grid(64, 56, size, size, 26, fill=fill)
    x_end, y_end = grid.centre(length - 0.5, length - 0.5)
    canvas.bracket((grid.left, 48), (x_end, 48), "keys: seq_len_kv = 8", colour=dark(K))
    canvas.bracket((56, y_end), (56, grid.top), colour=dark(Q))
    canvas.text(32, (grid.top + y_end) / 2, "queries: seq_len_q = 8", colour=dark(Q), rotate=-90)

    canvas.outline(grid, shown, shown - left + 1, 1, left)
    canvas.outline(grid, shown, shown + 1, 1, right, dashed=True)
    labels = (
        (0, 0, 69, "diagonal_alignment", "TOP_LEFT: it starts in this corner"),
        (shown, shown + 1, 173, "diagonal_band_right_bound = 1", "one key after the diagonal"),
        (shown, shown - 2, 238, "diagonal_band_left_bound = 4", "four keys, up to the diagonal"),
        (size - 1, size - 1, 303, "use_padding_mask = True", "hides what is past the lengths"),
    )
    for row, column, y, name, meaning in labels:
        start = grid.centre(row, column)
        canvas.line(start, (start[0], y), (344, y), colour=INK, thickness=1)
        canvas.dot(*start, 3)
        canvas.text(352, y, name, mono=True, size=14, anchor="start")
        canvas.text(352, y + 20, meaning, colour=MUTED, size=14, anchor="start")
    canvas.text(320, 356, "Each coloured score is", colour=MUTED, size=15)
    canvas.text(320, 378, "attn_scale × (query · key) + bias", mono=True, size=15)
    return canvas
