"""Finds a page's diagram by its name."""

from gpubook import pages
from gpubook.figures import _explorer
from gpubook.figures._explorer import Explorer
from gpubook.figures.canvas import Canvas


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
