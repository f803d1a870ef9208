"""One plot of a chart, drawn on Matplotlib axes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from infogap.report.charts.chart import Colour, Plot, Scale, Series
from infogap.report.render.ticks import category_places, set_scale, set_ticks
from infogap.report.style import BLACK, GREY, PALETTE

Legend = dict[str, Line2D]
MARK = "mark"
"""The id of what is not a series, and so comes last in the legend."""


def colour_of(colour: Colour) -> Any:
    if not isinstance(colour, str):
        return colormaps["viridis"](0.88 * colour)
    return PALETTE[int(colour[1:]) % len(PALETTE)] if re.fullmatch(r"C\d+", colour) else colour


def draw_plot(axes: Axes, plot: Plot, x: Scale, legend: Legend) -> None:
    """Adds to ``legend`` what it lacks."""
    set_scale(axes.xaxis, x)
    set_scale(axes.yaxis, plot.y)
    places = category_places(axes.xaxis, x.names) if x.names else None

    def placed(values: Any) -> np.ndarray:
        at = np.asarray(values, float)
        return (
            at if places is None else at + (places - np.arange(len(places)))[at.round().astype(int)]
        )

    if x.span:
        axes.update_datalim([(end, 1) for end in placed(x.span)], updatey=False)
    if plot.y.span:
        axes.update_datalim([(1, end) for end in plot.y.span], updatex=False)
    for series in plot.series:
        _draw_series(axes, replace(series, x=placed(series.x)), legend)
    for guide in plot.guides:
        across, dashes = (axes.axvline, (1, 2)) if guide.vertical else (axes.axhline, (5, 3))
        line = across(guide.value, color=GREY, linewidth=0.9, dashes=dashes, zorder=1.5, gid=MARK)
        legend.setdefault(guide.label, line)
    if plot.failed:
        foot, place = [0.06] * len(plot.failed), axes.get_xaxis_transform()
        look: dict[str, Any] = {"color": BLACK, "markersize": 6, "transform": place, "gid": MARK}
        legend.setdefault("failed", *axes.plot(placed(plot.failed), foot, "x", **look))
    if not any(np.isfinite(series.y).any() for series in plot.series):
        axes.text(0.5, 0.5, "no results", color=GREY, ha="center", transform=axes.transAxes)
    axes.set_ymargin(0.12 / plot.height)
    axes.autoscale_view()
    set_ticks(axes.xaxis, x, most=5)
    set_ticks(axes.yaxis, plot.y, most=5 if plot.height > 1 else 2)


def _draw_series(axes: Axes, series: Series, legend: Legend) -> None:
    y, colour = series.y, colour_of(series.colour)
    if axes.get_yscale() == "log":
        y = np.where(y > 0, y, np.nan)
    if not np.isfinite(y).any():
        return
    if series.band is not None:
        low, high = series.band
        if series.kind == "level":
            axes.axhspan(low[0], high[0], color=colour, alpha=0.12, linewidth=0)
        elif series.line and np.isfinite(y).sum() > 1:
            axes.fill_between(series.x, low, high, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(series.x, low, high, color=colour, alpha=0.35, linewidth=3)
    look: dict[str, Any] = {"marker": series.marker, "color": colour}
    if series.kind == "level":
        line = axes.axhline(y[0], linestyle=series.line, **look)
    else:
        (line,) = axes.plot(series.x, y, linestyle=series.line, **look)
    if series.kind == "mark":
        line.set(markersize=10, markerfacecolor="none", markeredgewidth=0.8, zorder=4, gid=MARK)
    if series.kind == "cloud":
        line.set(markersize=3, markeredgewidth=0, alpha=0.6)
        line = Line2D([], [], linestyle="", **look)
    if series.label:
        legend.setdefault(series.label, line)
    if series.collapsed is not None and series.collapsed.any():
        hollow: dict[str, Any] = {"linestyle": "", "markerfacecolor": "white", "markersize": 5.5}
        points = series.x[series.collapsed], y[series.collapsed]
        axes.plot(*points, color=colour, marker=series.marker or "o", **hollow, zorder=3)
        legend.setdefault("collapsed", Line2D([], [], marker="o", color=BLACK, gid=MARK, **hollow))
