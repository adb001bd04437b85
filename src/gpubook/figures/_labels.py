"""Label a plot's lines and bars where they end, so that nobody has to decode a legend."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gpubook.figures.palette import INK, PAPER, dark

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.container import BarContainer

_LINE_HEIGHT = 14  # points


def label_lines(axes: "Axes") -> None:
    """Write each line's `label` in the right margin, level with its last point. Call it last."""
    import numpy as np
    from matplotlib.colors import to_hex

    axes.figure.figure.draw_without_rendering()  # settles the limits and the size of the axes
    to_axes = axes.transAxes.inverted()
    ends = []
    for line in axes.get_lines():
        points = np.asarray(line.get_xydata())
        points = points[np.isfinite(points).all(axis=1)]
        if len(points) and not str(line.get_label()).startswith("_"):
            x, y = to_axes.transform(line.get_transform().transform(points[-1]))
            ends.append((min(max(y, 0.0), 1.0), x, line))
    ends.sort(key=lambda end: end[0])

    gap = _LINE_HEIGHT * axes.figure.dpi / 72 / axes.bbox.height
    heights: list[float] = []
    for y, _, _ in ends:
        heights.append(max(y, heights[-1] + gap) if heights else y)
    for above, index in enumerate(reversed(range(len(heights)))):
        heights[index] = min(heights[index], 1.03 - above * gap)

    for height, (y, x, line) in zip(heights, ends, strict=True):
        stops_early = x < 0.85
        axes.text(
            x + 0.025 if stops_early else 1.015,
            y if stops_early else height,
            str(line.get_label()),
            color=dark(to_hex(line.get_color())),
            transform=axes.transAxes,
            verticalalignment="center",
        )


def label_bars(
    axes: "Axes", bars: "BarContainer", labels: Iterable[str], inside: Iterable[bool]
) -> None:
    """Write a label just past the end of each horizontal bar, or in it where `inside` says."""
    for bar, label, within in zip(bars, labels, inside, strict=True):
        red, green, blue, _ = bar.get_facecolor()
        on_dark = within and 0.299 * red + 0.587 * green + 0.114 * blue < 0.5
        axes.annotate(
            label,
            (bar.get_width(), bar.get_center()[1]),
            (-4 if within else 4, 0),
            textcoords="offset points",
            ha="right" if within else "left",
            va="center",
            color=PAPER if on_dark else INK,
        )
