"""Draw a benchmark as bars and a sweep as lines, each against the GPU's measured limit."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from numbers import Real
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from gpubook.figures import label_bars, label_lines, palette
from gpubook.figures.plot_style import STYLE, plot_html
from gpubook.measure.formats import as_duration, as_text

_Limit = tuple[str, float] | None  # its name, and its value in the plot's unit
_MARKERS = "osD^vP*"  # shapes tell lines apart where colours cannot


def bars_html(
    bars: Mapping[str, tuple[float, str]], unit: str | None, limit: _Limit, title: str, axis: str
) -> str:
    """Return a bar for each (value, label), with the limit as a dashed line. No unit means time."""
    names, (values, texts) = list(bars), zip(*bars.values(), strict=True)
    limit_name, ceiling = limit or ("", math.nan)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(6.7, 1.3 + 0.36 * len(names)))
        axes = figure.subplots()
        drawn = axes.barh(names, np.nan_to_num(values), 0.62, color=_colours(names))
        width = 1.2 * np.nanmax([*values, ceiling])
        # A label that would run into the limit's line goes inside its bar.
        inside = [
            0 < value < ceiling < value + width * (0.02 + 0.024 * len(text))
            for value, text in bars.values()
        ]
        label_bars(axes, drawn, texts, inside)
        axes.set_xlim(0, width)
        axes.set_title(title, pad=24 if limit else None)
        axes.set_xlabel(axis)
        axes.xaxis.set_major_formatter(_formatter(time=not unit))
        axes.tick_params(axis="y", length=0, labelcolor=palette.INK)
        axes.set_ylim(len(names) - 0.5, -0.6)
        if limit:
            axes.axvline(ceiling, color=palette.MUTED, linestyle="--", linewidth=1.2)
            label = f"this GPU's {limit_name}: {as_text(ceiling)}"
            axes.annotate(
                label,
                (ceiling, 1),
                (14, 4),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="right",
                color=palette.MUTED,
            )
        figures = ", ".join(f"{name} {text}" for name, text in zip(names, texts, strict=True))
        return plot_html(figure, f"Bar chart of {unit or 'time'}: {figures}.")


def lines(
    sizes: Sequence[Any], series: Mapping[str, list[float]], unit: str | None, limit: _Limit,
    title: str, xlabel: str, log: bool | None,
) -> Figure:  # fmt: skip
    """Return one line a call. The axis is logarithmic if the lines lie far apart."""
    names = list(series)
    numeric = all(isinstance(size, Real) for size in sizes)
    places = sizes if numeric else list(range(len(sizes)))
    values = [value for line in series.values() for value in line if not math.isnan(value)]
    with matplotlib.rc_context(STYLE):
        figure = Figure()
        axes = figure.subplots()
        for name, colour, marker in zip(names, _colours(names), cycle(_MARKERS), strict=False):
            axes.plot(places, series[name], color=colour, marker=marker, label=name)
        if limit:
            axes.axhline(limit[1], color=palette.MUTED, ls="--", linewidth=1.2, label=limit[0])
        if log or (log is None and values and max(values) > 50 * min(values)):
            axes.set_yscale("log")
            axes.yaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        if numeric and min(sizes) > 0 and max(sizes) >= 8 * min(sizes):
            axes.set_xscale("log", base=2)
            axes.xaxis.set_minor_locator(NullLocator())
        step = math.ceil(len(sizes) / 7)
        axes.set_xticks(places[::step], [as_text(size) for size in sizes[::step]])
        axes.yaxis.set_major_formatter(_formatter(time=not unit))
        axes.set(title=title, xlabel=xlabel, ylabel=unit or "time (lower is faster)")
        axes.grid(axis="y")
        label_lines(axes)
        _thin_ticks(figure, axes)
    return figure


def _thin_ticks(figure: Figure, axes: Axes) -> None:
    """Leave a tick without its label if that would crowd the next one."""
    figure.draw_without_rendering()
    texts, edge = [], math.inf
    for label in reversed(axes.get_xticklabels()):
        box = label.get_window_extent()
        fits = box.x1 + 0.6 * box.height < edge or box.x0 > edge
        texts.append(label.get_text() * bool(fits))
        edge = box.x0 if fits else edge
    axes.set_xticks(axes.get_xticks(), texts[::-1])


def _formatter(*, time: bool) -> FuncFormatter:
    return FuncFormatter(lambda value, _: as_duration(value) if time and value else as_text(value))


def _colours(names: Iterable[str]) -> list[str]:
    """Give each rung its own colour, in shades where a rung appears more than once."""
    fixed = palette.RUNGS | palette.PEERS
    families = [name.replace(",", " ").replace(":", " ").split(" ")[0] for name in names]
    spare = cycle([c for c in palette.SERIES if c not in map(fixed.get, families)] or [palette.INK])
    colours = []
    for index, family in enumerate(families):
        place, count = families[:index].count(family), families.count(family)
        colours.append(_shade(fixed[family], place, count) if family in fixed else next(spare))
    return colours


def _shade(colour: str, place: int, count: int) -> str:
    """Run from pale to the colour itself. With three or more, the last is darker still."""
    if count > 2 and place == count - 1:
        return palette.dark(palette.dark(colour))
    pale = count - 1 - (count > 2)
    return palette.tint(colour, 0.5 + 0.5 * place / pale) if pale else colour
