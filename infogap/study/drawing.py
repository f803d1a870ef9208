"""The two kinds of panel that the studies share: bounds above a truth, and information planes."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from pandas import DataFrame

from infogap.report.style import BLACK, MARKERS, PALETTE

PAGE_WIDTH = 7.2
_MOST_MARKERS = 15


def panels(
    figure: Figure, rows: int, columns: int, height: float = 2.5, **shared: str
) -> np.ndarray:
    """A grid of axes, as wide as a page unless it has more than four columns."""
    figure.set_size_inches(PAGE_WIDTH * max(1, columns / 4), height * rows + 0.4)
    return figure.subplots(rows, columns, squeeze=False, **shared)  # type: ignore[call-overload]


def draw_bounds(
    axes: Axes,
    rows: DataFrame,
    x: str,
    truth: str = "Truth",
    order: Sequence[str] = (),
    log: bool = True,
) -> None:
    """Each bound against ``x``, and the truth in black. ``order`` keeps colours across panels."""
    rows = rows.sort_values(x, kind="stable")
    marked = rows[x].nunique() <= _MOST_MARKERS
    names = order or rows["bound_name"].unique()
    # Dashes and hollow markers let a bound show through another that equals it.
    styles = zip(cycle(PALETTE[:-1]), cycle(MARKERS[1:]), cycle(["-", "--"]), strict=False)
    for name, (colour, marker, dashes) in zip(names, styles, strict=False):
        bound = rows[(rows["bound_name"] == name) & np.isfinite(rows["bound"])]
        if len(bound):
            style: dict[str, Any] = {
                "color": colour,
                "marker": marker if marked else "",
                "linestyle": dashes,
            }
            axes.plot(bound[x], bound["bound"], label=name, lw=1.1, mfc="none", zorder=3, **style)
    truths = rows.drop_duplicates(x)
    axes.plot(truths[x], truths["truth"], "o-" if marked else "-", color=BLACK, label=truth, ms=3)
    if "standard_error" in truths:
        error = 2 * truths["standard_error"].fillna(0)
        low, high = truths["truth"] - error, truths["truth"] + error
        axes.fill_between(truths[x], low, high, color=BLACK, alpha=0.15, linewidth=0)
    axes.set_xscale("log" if (rows[x] > 0).all() and log else "linear")
    axes.set_yscale("log" if (truths["truth"] > 0).all() and log else "linear")


def shared_legend(figure: Figure, columns: int = 4) -> None:
    """One legend under all the panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    labels = sorted(entries, key=lambda label: entries[label].get_color() == BLACK)  # truth last
    handles = [entries[label] for label in labels]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def epoch_colours(epochs: int) -> ScalarMappable:
    """Even in the logarithm, like the recorded epochs, but with room for epoch 0."""
    return ScalarMappable(SymLogNorm(1, linscale=0.3, vmin=0, vmax=epochs), "viridis")


def draw_path(
    axes: Axes, rows: DataFrame, x: str, y: str, colours: ScalarMappable, marker: str = "o"
) -> None:
    """One layer's way across the information plane."""
    axes.plot(rows[x], rows[y], color="#BBBBBB", linewidth=0.6, zorder=2)
    shades = colours.to_rgba(rows["epoch"].to_numpy())
    axes.scatter(rows[x], rows[y], s=12, c=shades, marker=marker, linewidths=0, zorder=3)


def log_spaced_epochs(epochs: int, count: int) -> list[int]:
    """0, and up to ``count`` epochs from 1 to the last."""
    return sorted({0, epochs, *np.geomspace(1, epochs, count).round().astype(int).tolist()})
