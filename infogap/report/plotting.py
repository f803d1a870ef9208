"""`infogap.plot`: one of the report's plots, on Matplotlib axes of the user's."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Literal

import matplotlib
import pandas as pd
from matplotlib.axes import Axes

from infogap.errors import InputError
from infogap.report.charts.chart import Panel, Scale
from infogap.report.charts.lines import interval_columns, lines, with_derived, with_looks
from infogap.report.charts.scales import numbers
from infogap.report.charts.settings import NAMES, count, setting_columns, telling_apart
from infogap.report.render.plot import MARK, Legend, draw_plot
from infogap.report.style import STYLE
from infogap.store.results import MEASURE_COLUMNS, SEEDS, read_results

MOST_UNASKED_LINES, MOST_LINES = 12, 50
_MOST_INSIDE, _LONGEST_INSIDE = 4, 30  # the lines and letters of a legend that fits on the axes
_SERIES = "infogap"


def plot(
    results: pd.DataFrame | str | os.PathLike[str],
    x: str = "lambda",
    y: str = "risk",
    hue: str | Sequence[str] | None = None,
    ax: Axes | None = None,
    *,
    band: Literal["seeds", "test"] = "seeds",
) -> Axes:
    """Draw one column against another: the mean over seeds, with a band or a bar.

    Only seeds are averaged. Rows that differ in another setting, or in the shift, get a line each.

    Args:
        results: A table from `read_results` or `run_sweep`, a part of one, or an output folder.
        x: A setting, such as `train_size` or `encoder`, or a measure.
        y: A column of numbers, or `error_rate` or `sqrt_mi`.
        hue: The column or columns that get a colour each. Other settings that vary get dashes.
        ax: The axes to draw on. By default those of a new pyplot figure.
        band: `"seeds"` runs from the lowest seed to the highest. `"test"` is the test interval of
            the report's table, for a `y` that has one, such as `risk`, `accuracy` or `error_rate`.

    Returns:
        The axes, to change or to save with `ax.figure.savefig`.

    Raises:
        InputError: If a column is unknown, or the rows cannot be drawn without mixing them up.

    Examples:
        >>> results = infogap.read_results("outputs/demo")
        >>> ax = infogap.plot(results, x="encoder", y="error_rate", hue="shift")
        >>> ax.get_ylabel(), ax.get_legend_handles_labels()[1][:2]
        ('error rate', ['clean', 'noise'])
    """
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not a {type(ax).__name__}.")
    hues = [hue] if isinstance(hue, str) else [] if hue is None else list(hue)
    table = _checked(results, x, y, hues)
    _check_band(table, x, y, band)
    taken = sum(line.get_gid() == _SERIES for line in ax.lines) if ax else 0
    panel = _panel(table, x, y, hues, taken, intervals=band == "test")
    if ax is None:
        return _draw(_new_axes(panel), panel, STYLE)
    # The user's axes belong to a figure with fonts of its own.
    return _draw(ax, panel, {key: it for key, it in STYLE.items() if key.startswith("lines.")})


def _checked(results: object, x: str, y: str, hues: Sequence[str]) -> pd.DataFrame:
    if isinstance(results, str | os.PathLike):
        results = read_results(results)
    if not isinstance(results, pd.DataFrame):
        raise InputError(
            f"results must be a DataFrame or a folder, not a {type(results).__name__}."
        )
    if results.empty:
        raise InputError("results has no rows.")
    indexed = [it for it in results.index.names if it is not None and it not in results]
    table = results.reset_index(indexed) if indexed else results
    table = with_derived(table.reset_index(drop=True))
    for name in (x, y, *hues):
        if not isinstance(name, str):
            raise InputError(
                f"x, y and hue take the names of columns, not a {type(name).__name__}."
            )
        if name not in table:
            near = " or ".join(get_close_matches(name, map(str, table), 2))
            settings = ", ".join(setting_columns(table))
            raise InputError(
                f"results has no column {name!r}.{f' Did you mean {near}?' if near else ''} "
                f"Its settings are {settings}; others get a column only if they were swept."
            )
    if table[y].infer_objects().dtype.kind not in "biuf" and table[y].notna().any():
        raise InputError(f"y must be a column of numbers, and {y!r} is not.")
    return table


def _check_band(table: pd.DataFrame, x: str, y: str, band: str) -> None:
    if band not in ("seeds", "test"):
        raise InputError(f'band must be "seeds" or "test", not {band!r}.')
    if band == "test" and table[interval_columns(table, y)].isna().to_numpy().all():
        raise InputError(f'band="test" needs the ends of an interval, and no row has them for {y}.')
    if band == "test" and _is_measure(table, x):
        raise InputError(f'band="test" needs a setting as x, and {x} is a measure.')


def _panel(
    table: pd.DataFrame, x: str, y: str, hues: list[str], taken: int, intervals: bool
) -> Panel:
    is_measure = _is_measure(table, x)
    others = telling_apart(table, None if is_measure else x, hues)
    # Against a measure, a line follows λ or else the first setting that is left.
    along = [key for key in others if key not in NAMES][:1] if is_measure else None
    others = [key for key in others if key not in (along or ())]
    keys = [*hues, *others]
    if (total := count(table, keys)) > (MOST_UNASKED_LINES if others else MOST_LINES):
        differ = ", ".join(f"{key} ({count(table, [key])} values)" for key in keys)
        raise InputError(
            f"That would take {total} lines, because the rows differ in {differ}. Select fewer "
            f"rows with results.query(...), or name all of these in hue for up to {MOST_LINES}."
        )
    _check_repeats(table, [*keys, *([x] if along is None else along)], [x, y])
    colours, dashes = (hues, others) if hues else (others[:1], others[1:])
    panel = lines(
        with_looks(table, colours, dashes, taken), x, [y], along=along, intervals=intervals
    )
    if not panel.plots:
        both = f"both {x} and " if pd.notna(numbers(table[y])).any() else ""
        raise InputError(f"No row has a value of {both}{y}.")
    return panel


def _is_measure(table: pd.DataFrame, name: str) -> bool:
    """A column of the user's own is one too, if it follows the settings or differs in every row."""
    settings = setting_columns(table)
    if name in settings or table[name].dtype.kind not in "iuf":
        return False
    stored = table.loc[:, "status":"failure"] if {"status", "failure"} <= set(table) else ()
    if name in (*MEASURE_COLUMNS, *stored, "error_rate", "sqrt_mi"):
        return True
    configurations = [key for key in settings if key not in SEEDS]
    follows = count(table, [*configurations, name]) == count(table, configurations)
    return count(table, settings) == len(table) and (follows or table[name].is_unique)


def _check_repeats(table: pd.DataFrame, keys: list[str], drawn: list[str]) -> None:
    """Rows of one point must differ in their seed. Otherwise they differ in something unseen."""
    keys = list(dict.fromkeys([*keys, *(name for name in SEEDS if name in table)]))
    if (distinct := count(table, keys)) == len(table):
        return
    texts = table.astype(str)
    rest = [name for name in table if name not in (*drawn, *MEASURE_COLUMNS, "job")]
    apart = [name for name in rest if count(texts, [*keys, name]) > distinct]
    apart.sort(key=lambda name: count(texts, [name]))
    advice = (
        f"They differ in {', '.join(map(str, apart[:3]))}: name that in hue, or add"
        if apart
        else "Add"
    )
    raise InputError(
        f"Some rows have the same {', '.join(keys) or 'settings'}, and only seeds are averaged. "
        f"{advice} a column that tells them apart and name it in hue."
    )


def _too_large(labels: Collection[str]) -> bool:
    return len(labels) > _MOST_INSIDE or any(len(label) > _LONGEST_INSIDE for label in labels)


def _new_axes(panel: Panel) -> Axes:
    from matplotlib import pyplot  # which picks a backend, so it is left alone if there are axes

    labels = {series.label for series in panel.plots[0].series if series.label}
    beside = 0.5 + max(map(len, labels)) / 16 if _too_large(labels) else 0
    # Outside the style: a notebook sets itself up on its first figure, and that must last.
    figure = pyplot.figure(figsize=(4.6 + min(beside, 5), 3.2), layout="constrained")
    with matplotlib.rc_context(STYLE | {"text.parse_math": matplotlib.rcParams["text.parse_math"]}):
        ax = figure.add_subplot()
        ax.tick_params(labelsize=STYLE["xtick.labelsize"], labelfontfamily=STYLE["font.family"])
    return ax


def _draw(ax: Axes, panel: Panel, style: dict[Any, Any]) -> Axes:
    (shown,) = panel.plots
    x, y = _kept(panel.x, ax, ax.get_xscale()), _kept(shown.y, ax, ax.get_yscale())
    legend: Legend = {}
    parse_math, earlier = matplotlib.rcParams["text.parse_math"], len(ax.lines)
    with matplotlib.rc_context(style | {"text.parse_math": parse_math, "text.usetex": False}):
        draw_plot(ax, replace(shown, y=y), x, legend)
        drawn = list(ax.lines)[earlier:]
        for line in [it for it in legend.values() if it.get_gid() != MARK] or drawn[:1]:
            line.set_gid(_SERIES)
        marks = {line.get_label() for line in ax.lines if line.get_gid() == MARK}
        for label, line in legend.items():
            if label not in marks:
                # Escaped, so that it stays text in a legend that the user makes again.
                name = label.replace("$", r"\$") if parse_math else label
                line.set_label(f" {name}" if name.startswith("_") else name)
                if line.axes is None:
                    ax.add_line(line)
        if legend:
            _draw_legend(ax)
    ax.set(xlabel=x.label, ylabel=y.label, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color=STYLE["grid.color"], linewidth=STYLE["grid.linewidth"])
    for text in (ax.xaxis.label, ax.yaxis.label, *ax.get_xticklabels(), *ax.get_yticklabels()):
        text.set(usetex=False)
    for text in ax.get_xticklabels() if x.names else ():
        text.set(parse_math=False)
        if sum(map(len, x.names)) > 11 * ax.bbox.width / ax.figure.dpi:
            text.set(rotation=35, ha="right", rotation_mode="anchor")
    for text in (ax.xaxis.label, ax.yaxis.label) if parse_math else ():
        text.set_text(text.get_text().replace("$", r"\$"))
    return ax


def _kept(scale: Scale, ax: Axes, kind: str) -> Scale:
    """Axes keep a scale that the user or an earlier plot gave them, unless 0 would be lost."""
    if (kind == "linear" and not ax.has_data()) or (kind == "log" and scale.floor):
        return scale
    return replace(scale, log=False, floor=None, ticks=None)


def _draw_legend(ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    order = sorted(range(len(handles)), key=lambda i: handles[i].get_gid() == MARK)
    series = [labels[i] for i in order if handles[i].get_gid() != MARK]
    beside: dict[str, Any] = (
        {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if _too_large(series) else {}
    )
    ax.legend([handles[i] for i in order], [labels[i] for i in order], frameon=False, **beside)
