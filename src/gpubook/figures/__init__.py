"""The canvas and palette that the book's diagrams are drawn with, and how a page asks for one.

`picture("attention/score_matrix")` calls `score_matrix()` in `gpubook/pages/attention/diagrams.py`.
The pictures with controls, such as `picture("explorer/occupancy")`, are in `_explorer.py`.
"""

from typing import TYPE_CHECKING

from gpubook.figures import palette
from gpubook.lazy import lazy_names

if TYPE_CHECKING:
    from gpubook.figures._graph_drawing import draw_graph
    from gpubook.figures._labels import label_bars, label_lines
    from gpubook.figures._picture import picture
    from gpubook.figures.canvas import Canvas, Grid

__all__ = ["Canvas", "Grid", "draw_graph", "label_bars", "label_lines", "palette", "picture"]

_HOMES = {
    **dict.fromkeys(["Canvas", "Grid"], "canvas"),
    **dict.fromkeys(["label_bars", "label_lines"], "_labels"),
    "draw_graph": "_graph_drawing",
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
