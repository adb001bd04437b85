"""Draw a benchmark as bars and a sweep as lines, each against the GPU's measured limit."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle
from numbers import Real

import matplotlib
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, NullLocator

from gpubook.figures import label_lines, palette
from gpubook.figures.plot_style import STYLE, plot_html
from gpubook.measure._results import Result, Sweep
from gpubook.measure.formats import as_duration, as_text

_MARKERS = "osD^vP*"  # shapes tell lines apart where colours cannot


def bars_html(result: Result) -> str:
    """Return one bar a call, with the limit as a dashed line."""
    names = list(result._rows)
    values = [result.rate(n) if result.unit else result.seconds(n) for n in names]
    texts = [result._cell(name) for name in names]
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(6.7, 1.3 + 0.36 * len(names)))
        axes = figure.subplots()
        colours = _colours(names)
        axes.barh(names, np.nan_to_num(values), 0.62, color=colours)
        width = 1.2 * np.nanmax([*values, result.limit])
        for row, (value, text) in enumerate(zip(np.nan_to_num(values), texts, strict=True)):
            # A label that would run into the limit's line goes inside its bar.
            inside = 0 < value < result.limit < value + width * (0.02 + 0.024 * len(text))
            axes.annotate(
                text,
                (value, row),
                (-4 if inside else 4, 0),
                textcoords="offset points",
                ha="right" if inside else "left",
                va="center",
                color=_ink_on(colours[row]) if inside else palette.INK,
            )
        axes.set_xlim(0, width)
        axes.set_title(result.title, pad=24 if result._limit else None)
        axes.set_xlabel(_bar_axis(result))
        axes.xaxis.set_major_formatter(_formatter(time=not result.unit))
        axes.tick_params(axis="y", length=0, labelcolor=palette.INK)
        axes.set_ylim(len(names) - 0.5, -0.6)
        if result._limit:
            axes.axvline(result.limit, color=palette.MUTED, linestyle="--", linewidth=1.2)
            label = f"this GPU's {result._limit.name}: {as_text(result.limit)}"
            axes.annotate(
                label,
                (result.limit, 1),
                (14, 4),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="right",
                color=palette.MUTED,
            )
        figures = ", ".join(f"{name} {text}" for name, text in zip(names, texts, strict=True))
        return plot_html(figure, f"Bar chart of {result.unit or 'time'}: {figures}.")


def lines(sweep: Sweep, names: Sequence[str], log: bool | None, time: bool) -> Figure:
    """Return one line a call. The axis is logarithmic if the lines lie far apart."""
    time = time or not sweep._unit
    sizes, results = list(sweep._results), list(sweep._results.values())
    numeric = all(isinstance(size, Real) for size in sizes)
    places = sizes if numeric else list(range(len(sizes)))
    series = {n: [r.seconds(n) if time else r.rate(n) for r in results] for n in names}
    values = [value for line in series.values() for value in line if not math.isnan(value)]
    with matplotlib.rc_context(STYLE):
        figure = Figure()
        axes = figure.subplots()
        for name, colour, marker in zip(names, _colours(names), cycle(_MARKERS), strict=False):
            axes.plot(places, series[name], color=colour, marker=marker, label=name)
        limited = next((result for result in results if result._limit), None)
        if limited and limited._limit and not time:
            label = limited._limit.name
            axes.axhline(limited.limit, color=palette.MUTED, ls="--", linewidth=1.2, label=label)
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
        axes.yaxis.set_major_formatter(_formatter(time=time))
        axes.set(title=sweep.title, xlabel=sweep.xlabel, ylabel="time" if time else sweep._unit)
        axes.grid(axis="y")
        label_lines(axes)
    return figure


def _bar_axis(result: Result) -> str:
    """Say how to read the bars. Rates rank the calls only if each is credited with equal work."""
    if not result.unit:
        return "time"
    if len({row.work for row in result._rows.values() if row.timing}) > 1:
        return f"{result.unit} (the work differs, so compare the times)"
    return f"{result.unit} (longer is faster)"


def _ink_on(colour: str) -> str:
    brightness = np.dot(to_rgb(colour), (0.299, 0.587, 0.114))
    return palette.PAPER if brightness < 0.5 else palette.INK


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
