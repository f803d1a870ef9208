"""From a table of results to lines with bands over seeds, for the report and `infogap.plot`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from infogap.report.charts.chart import MARKERS, Colour, Panel, Plot, Scale, Series
from infogap.report.charts.scales import (
    BOUNDS,
    CONDITIONAL,
    is_conditional,
    measure_scale,
    numbers,
    setting_scale,
)
from infogap.report.charts.settings import count, is_numeric, numbered, phrases, places

LOOK, CHOSEN = "_look", "_chosen"
"""Columns: the line that a row belongs to, and whether its λ gets a star."""
COLOURS = 7
_DASHES = ("-", "--", ":", "-.")
_MOST_MARKERS = 25


@dataclass(frozen=True)
class Look:
    place: int
    label: str
    colour: Colour
    marker: str
    line: str


def with_derived(table: pd.DataFrame) -> pd.DataFrame:
    """Adds ``error_rate`` and ``sqrt_mi``, unless the table has its own."""
    ends = {"": "", "_low": "_high", "_high": "_low"}
    derived = {
        f"error_rate{end}": 1 - numbers(table[f"accuracy{other}"])
        for end, other in ends.items()
        if f"accuracy{other}" in table
    }
    if "mi_bound" in table:  # Rounding can leave a KL under 0.
        derived["sqrt_mi"] = np.sqrt(np.maximum(numbers(table["mi_bound"]), 0))
    return table.assign(**{name: it for name, it in derived.items() if name not in table})


def with_looks(
    table: pd.DataFrame, colours: Sequence[str], dashes: Sequence[str], first: int = 0
) -> pd.DataFrame:
    """Each combination of these settings is a line. ``first`` colours are taken already."""
    keys, shades = [*colours, *dashes], count(table, colours)
    on_ramp = len(colours) == 1 and shades > 3 and is_numeric(table[colours[0]])
    looks = []
    for place, words, shade, style in zip(
        numbered(table, keys),
        phrases(table, keys),
        numbered(table, colours),
        numbered(table, dashes),
        strict=True,
    ):
        colour: Colour = float(shade / (shades - 1)) if on_ramp else f"C{first + shade}"
        turn = 0 if on_ramp else (first + shade) // COLOURS
        marker = MARKERS[(style + turn if dashes else first + shade) % len(MARKERS)]
        line = _DASHES[(style + turn) % len(_DASHES)]
        looks.append(Look(place, ", ".join(words), colour, marker, line))
    return table.assign(**{LOOK: looks})


def lines(
    table: pd.DataFrame,
    x: str,
    ys: Sequence[str],
    *,
    along: Sequence[str] | None = None,
    among: pd.DataFrame | None = None,
    intervals: bool = False,
) -> Panel:
    """A plot for each y that has values, with a line for each look.

    If ``x`` is a measure, ``along`` names the settings that change along a line. ``among`` are the
    rows of every panel that shares these scales. With ``intervals``, the bands are the test
    intervals. Seeds share their test set, so the ends are means over seeds too.
    """
    among = table if among is None else among
    level = _has_no_lambda(among) if x == "lambda" else pd.Series(False, among.index)
    if along is None:
        scale = setting_scale(x, among[x] if level.all() else among[x][~level])
        at = places(among[x])[0] if scale.names else numbers(among[x])
        table = table.assign(_x=pd.Series(at, among.index, float))
    else:
        scale = measure_scale(x, numbers(among[x]), among)
        table = table.assign(_x=numbers(table[x]))
    order = [look.place for look in table[LOOK]]
    parts = [part for _, part in table.groupby(np.array(order))]
    joined = all(_has_order(table[key]) for key in ([x] if along is None else along))
    marks_bound = bool({x, *ys} & set(BOUNDS))
    plots: list[Plot] = []
    for y in ys:
        series: list[Series] = []
        for index, part in enumerate(parts):
            line, *more = _line(part, y, along, intervals)
            if marks_bound and is_conditional(part):
                line = replace(line, label=", ".join(filter(None, [line.label, CONDITIONAL])))
            if level[part.index[0]]:
                line = replace(line, kind="level", marker="", collapsed=None)
            if not joined:  # Names stand side by side, so that no point hides another.
                step = min(0.15, 0.6 / len(parts)) if scale.names else 0
                line = replace(line, x=line.x + step * (index - (len(parts) - 1) / 2), line="")
            series += [line, *more]
        if any(np.isfinite(each.y).any() for each in series):
            y_scale = _y_scale(among, y, intervals)
            plots.append(Plot(y_scale, series, failed=[] if plots or along else _failed(table)))
    return Panel([], scale, plots)


def _has_no_lambda(table: pd.DataFrame) -> pd.Series:
    """A deterministic model's λ of 0 is no setting, so the model stands beside every λ."""
    if "mi_bound" not in table:
        return pd.Series(False, table.index)
    idle = table["mi_bound"].isna() & (table["lambda"] == 0)
    lines = np.array([look.place for look in table[LOOK]])
    return idle.groupby(lines).transform("all")


def _has_order(column: pd.Series) -> bool:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    return bool(column.cat.ordered) if is_category else is_numeric(column)


def _failed(table: pd.DataFrame) -> list[float]:
    failed = table["_x"][table["status"] == "failed"] if "status" in table else []
    return sorted(set(failed))


def interval_columns(table: pd.DataFrame, y: str) -> list[str]:
    ends = [f"{y.removesuffix('_quantile')}_{end}" for end in ("low", "high")]
    return ends if set(ends) <= set(table.columns) else []


def _y_scale(table: pd.DataFrame, y: str, intervals: bool) -> Scale:
    """An interval has no say in the kind of scale: it may reach 0 where no result does."""
    scale = measure_scale(y, numbers(table[y]), table)
    if intervals and scale.span and (ends := interval_columns(table, y)):
        values = np.concatenate([scale.span, *(numbers(table[end]) for end in ends)])
        values = values[values > 0 if scale.log and not scale.floor else np.isfinite(values)]
        return replace(scale, span=(values.min(), values.max()))
    return scale


def _line(part: pd.DataFrame, y: str, along: Sequence[str] | None, intervals: bool) -> list[Series]:
    """The means over seeds, and then what goes with them."""
    x, values = part["_x"].to_numpy(), numbers(part[y])
    points = np.unique(x, return_inverse=True)[1] if along is None else numbered(part, along)
    if along is not None:  # A point's x and y are means over the same jobs.
        x, values = np.where(np.isnan(x + values), np.nan, [x, values])

    def reduce(function: np.ufunc, column: np.ndarray) -> np.ndarray:
        order = np.argsort(points, kind="stable")
        return function.reduceat(column[order], np.unique(points[order], return_index=True)[1])

    def mean(column: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return reduce(np.add, np.nan_to_num(column)) / reduce(np.add, 1.0 * ~np.isnan(column))

    def flagged(name: str) -> np.ndarray:
        flags = numbers(part[name]) == 1 if name in part else np.zeros(len(part), bool)
        return reduce(np.logical_or, flags)

    look, least, most = part[LOOK].iloc[0], reduce(np.fmin, x), reduce(np.fmax, x)
    marker = look.marker if len(least) <= _MOST_MARKERS else ""
    at, means = np.where(least == most, least, mean(x)), mean(values)
    line = Series(at, means, look.label, look.colour, marker, look.line, None, flagged("collapsed"))
    if (most > least).any():  # Seeds differ in x too, so a band would mislead.
        return [line, Series(x, values, "", look.colour, look.marker, "", kind="cloud")]
    if intervals and along is None and (ends := interval_columns(part, y)):
        line = replace(line, band=(mean(numbers(part[ends[0]])), mean(numbers(part[ends[1]]))))
    elif len(points) > len(at):
        line = replace(line, band=(reduce(np.fmin, values), reduce(np.fmax, values)))
    if (chosen := flagged(CHOSEN)).any():
        return [line, Series(at[chosen], means[chosen], "chosen λ", "black", "*", "", kind="mark")]
    return [line]
