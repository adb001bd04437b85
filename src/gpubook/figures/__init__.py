"""The canvas and palette that the book's diagrams are drawn with, and how a page asks for one.

`picture("attention/score_matrix")` calls `score_matrix()` in `gpubook/pages/attention/diagrams.py`.
The pictures with controls, such as `picture("explorer/occupancy")`, are in `_explorer.py`.
"""

from gpubook import pages
from gpubook.figures import _explorer, palette
from gpubook.figures._explorer import Explorer
from gpubook.figures._graph_drawing import draw_graph
from gpubook.figures._labels import label_bars, label_lines
from gpubook.figures.canvas import Canvas, Grid

__all__ = ["Canvas", "Grid", "draw_graph", "label_bars", "label_lines", "palette", "picture"]


def picture(name: str) -> Canvas | Explorer:
    """Draw the diagram called `name`. It shows when it is the last expression of a cell."""
    page, _, diagram = name.partition("/")
    if module := _explorer if page == "explorer" else pages.load(page, "diagrams"):
        draw = getattr(module, diagram, None)
        if getattr(draw, "__module__", None) == module.__name__ and callable(draw):
            return draw()
    raise ValueError(
        f"There is no picture {name!r}. A name such as 'attention/score_matrix' stands for the "
        "function score_matrix() in gpubook/pages/attention/diagrams.py."
    )
