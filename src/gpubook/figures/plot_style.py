"""Give every matplotlib plot the book's look, and show it as a compact SVG."""

import io
import re
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from gpubook.figures._embed import FONTS, embed
from gpubook.figures.palette import INK, MUTED, PAPER, SERIES

STYLE: dict[Any, Any] = {
    "figure.figsize": (6.7, 3.5),  # as wide as a diagram
    "figure.facecolor": PAPER,
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
    "font.size": 11,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.titlesize": 12,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=SERIES),
    "grid.color": "#e4e7ea",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 2,
    "lines.markersize": 5,
    "legend.frameon": False,
    "image.cmap": "Blues",
    "image.interpolation": "none",
}


def use_in(shell: Any) -> None:
    """Style the plots of this IPython shell."""
    import matplotlib.pyplot as plt

    # Starting the backend installs its own style and PNG output, so it has to come first.
    plt.close(plt.figure())
    matplotlib.rcParams.update(STYLE)
    for formatter in shell.display_formatter.formatters.values():
        formatter.pop(Figure, None)
    shell.display_formatter.formatters["text/html"].for_type(Figure, plot_html)


def plot_html(figure: Figure, alt: str = "") -> str:
    """Return a plot as an `<img>`. Without `alt`, the plot's titles and labels describe it."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpubook"}):
        figure.savefig(buffer, format="svg", bbox_inches="tight", pad_inches=0.15)
    svg = re.sub(r"<metadata>.*?</metadata>|<!--.*?-->", "", buffer.getvalue(), flags=re.S)
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r"'DejaVu Sans', [^;\"]*sans-serif|'DejaVu Sans'", FONTS, svg)
    svg = re.sub(r"\s*\n\s*", " ", svg)
    svg = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), svg)
    return embed(svg, alt or _describe(figure), "gpubook-plot")


def _describe(figure: Figure) -> str:
    words = [
        part
        for axes in figure.axes
        for part in (axes.get_title("left"), axes.get_ylabel(), axes.get_xlabel())
        if part
    ]
    return "Plot: " + "; ".join(words)
