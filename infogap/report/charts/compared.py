"""Panels that compare models: against a setting, a shift, the test size or the information."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from infogap.measures.flags import FAINT
from infogap.measures.gap import gap_quantiles
from infogap.report.charts.chart import Guide, Panel, Plot, Scale, Series
from infogap.report.charts.layout import Cell
from infogap.report.charts.lines import CHOSEN, lines, with_derived, with_looks
from infogap.report.charts.scales import CONDITIONAL, is_conditional, measure_scale, numbers
from infogap.report.charts.settings import count
from infogap.report.charts.sweep import ROW, cells
from infogap.report.curves import CLEAN, grouped
from infogap.report.estimates import has_error_bars
from infogap.report.wording import printable
from infogap.store.first_release import whole_curves

MOST_SEEDS = 3


def against(
    rows: pd.DataFrame, x: str, ys: Sequence[str], intervals: bool = False
) -> Iterator[Cell]:
    def panel(label: str, part: pd.DataFrame, among: pd.DataFrame) -> Panel:
        found = lines(part, x, ys, among=among, intervals=intervals)
        first, *rest = found.plots
        if ys[0] == "risk":
            first = _with_guessing(first, part, x, among)
        return Panel([], replace(found.x, label=label or found.x.label), [first, *rest])

    rows = rows[rows[list(ys)].notna().any(axis=1) | (rows["status"] == "failed")]
    for label, part in _ladders(rows) if x == "shift" else [("", rows)]:
        yield from cells(part, x, partial(panel, label))


def _with_guessing(plot: Plot, part: pd.DataFrame, x: str, among: pd.DataFrame) -> Plot:
    """If it is near the models' risks, and all but the same for all of them at each x."""
    label, risks = "the risk of guessing", part["baseline_risk"]
    if not (plot.y.span and risks.min() < 1.2 * plot.y.span[1]):
        return plot
    if risks.max() < 1.02 * risks.min():
        return replace(plot, guides=[Guide(risks.mean(), label)])
    by_x = risks.groupby(part[x], dropna=False, observed=True)
    if (by_x.max() > 1.02 * by_x.min()).any():
        return plot
    (found,) = lines(with_looks(part, [], []), x, ["baseline_risk"], among=among).plots
    marks = Series(found.series[0].x, found.series[0].y, label, "black", "_", "", kind="mark")
    return replace(plot, series=[*plot.series, marks])


def _ladders(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """A shift with several strengths has a panel of its own, and the others share one.

    Strengths are evenly spaced, because 0 is not every shift's neutral strength.
    """
    graded = sorted((found, it) for it in set(rows["shift"]) if (found := _kind_and_strength(it)))
    rest = rows
    for kind, steps in grouped(graded, lambda step: step[0][0]).items():
        if len(steps) > 1:
            ticks = {CLEAN: CLEAN} | {shift: shift.partition(":")[2] for _, shift in steps}
            ladder = rows[rows["shift"].isin(ticks)]
            strengths = pd.Categorical(ladder["shift"].map(ticks), ticks.values(), ordered=True)
            yield f"strength of {printable(kind)}", ladder.assign(shift=strengths)
            rest = rest[~rest["shift"].isin(set(ticks) - {CLEAN})]
    yield "test set", rest


def _kind_and_strength(shift: str) -> tuple[str, float] | None:
    kind, _, strength = shift.partition(":")
    try:
        return kind, float(strength)
    except ValueError:  # A composed shift, one with no strength, or a test set's name.
        return None


def gap_against_n(rows: pd.DataFrame) -> Iterator[Cell]:
    rows = rows[[has_error_bars(row) and row.job.measured(row.id) for row in rows[ROW]]]
    first_seeds = rows["seed"].isin(sorted(set(rows["seed"]))[:MOST_SEEDS])
    return cells(rows[first_seeds], None, _gap_against_n, join_shifts=True)


def _gap_against_n(part: pd.DataFrame, among: pd.DataFrame) -> Panel:
    needed = np.nanmax([10_000, *numbers(among["samples_needed"])])
    sizes = np.geomspace(10, min(10.0 ** np.ceil(np.log10(needed)), 1e7), 7).round().astype(int)
    gaps = []
    for row in part[ROW]:
        scores, delta = row.job.scores(row.id), row.settings["gap.delta"]
        gaps.append(gap_quantiles(scores["losses"], sizes.tolist(), delta, scores.get("groups")))
    table = part.loc[part.index.repeat(len(sizes))].reset_index(drop=True)
    table = table.assign(n=np.tile(sizes, len(part)), gap=np.concatenate(gaps))
    panel = lines(table.rename(columns={"n": "test samples n"}), "test samples n", ["gap"])
    tolerances = sorted({row.settings["gap.tolerance"] for row in part[ROW]})
    (plot,) = panel.plots
    plot = replace(
        plot,
        y=replace(plot.y, label="gap quantile, nats"),
        height=2,
        guides=[Guide(value, f"tolerance {value:g}") for value in tolerances],
    )
    return replace(panel, plots=[plot])


def measures_over_epochs(rows: pd.DataFrame) -> Iterator[Cell]:
    """From the tables that ``measure.every`` records."""
    rows = rows[(rows["seed"] == rows["seed"].min()) & (rows["status"] != "failed")]
    tables = {}
    for index, row in rows[ROW].items():
        if row.settings.get("measure.every", True) and row.job.trained:
            table = pd.DataFrame(whole_curves(row.job).get("measures", {"shift": []}))
            if len(table := table[table["shift"] == row.settings["shift"]]) > 1:
                tables[index] = table

    def panel(part: pd.DataFrame, _among: pd.DataFrame) -> Panel:
        table = pd.concat({index: tables[index] for index in part.index}).droplevel(1)
        measures = {name: numbers(table[name]) for name in ("epoch", "gap_quantile", "mi_bound")}
        table = part.loc[table.index].reset_index(drop=True).assign(**measures)
        table = with_derived(table.drop(columns=["collapsed", "sqrt_mi"]))  # both the final model's
        return lines(table, "epoch", ["gap_quantile", "sqrt_mi"])

    return cells(rows.loc[list(tables)], None, panel, join_shifts=True)


def gap_against_information(rows: pd.DataFrame, along: str) -> Iterator[Cell]:
    def panel(part: pd.DataFrame, among: pd.DataFrame) -> Panel:
        found = lines(part, "sqrt_mi", ["gap_quantile"], along=[along], among=among)
        return replace(found, plots=[replace(found.plots[0], height=2.2)])

    rows = rows.dropna(subset=["sqrt_mi", "gap_quantile"]).drop(columns=CHOSEN, errors="ignore")
    return cells(rows, along, panel, most_lines=9, join_shifts=True)


def information_bracket(rows: pd.DataFrame, x: str) -> Iterator[Cell]:
    rows = rows.dropna(subset="mi_upper").drop(columns=CHOSEN, errors="ignore")
    return cells(rows, x, partial(_bracket, x), only=[])


def _bracket(x: str, part: pd.DataFrame, among: pd.DataFrame) -> Panel:
    looks = {
        "mi_bound": (CONDITIONAL, "C4", "D", "--")
        if is_conditional(part)
        else ("the paper's bound", "C1", "s", "--"),
        "mi_upper": ("upper estimate", "C3", "v", "-"),
        "mi_lower": ("lower estimate (InfoNCE)", "C0", "^", "-"),
    }
    panels = {name: lines(part, x, [name], among=among) for name in looks}
    series = [
        restyled(each, *looks[name])
        for name, panel in panels.items()
        for plot in panel.plots
        for each in plot.series
    ]
    values = np.concatenate([numbers(among[name]) for name in looks])
    plot = Plot(measure_scale("information, nats", values, among), series, guides=_ceiling(part))
    return replace(panels["mi_upper"], plots=[plot])


def restyled(series: Series, label: str, colour: str, marker: str, line: str) -> Series:
    return replace(series, label=label, colour=colour, marker=marker, line=series.line and line)


def information_curve(rows: pd.DataFrame, along: str) -> Iterator[Cell]:
    if "mi_label" not in rows:
        return iter(())
    rows = rows.dropna(subset=["mi_label", "mi_upper"]).drop(columns=CHOSEN, errors="ignore")
    ends = {end: np.maximum(numbers(rows[end]), FAINT) for end in ("mi_lower", "mi_upper")}
    return cells(rows.assign(**ends), along, partial(_information_curve, along), most_lines=4)


def _information_curve(along: str, part: pd.DataFrame, among: pd.DataFrame) -> Panel:
    """I(U;Y) against each end of the bracket, under the limit min(I(X;U), H(Y))."""
    series = []
    for end, marker, dashes in (("lower", ">", "-"), ("upper", "<", "--")):
        (plot,) = lines(part, f"mi_{end}", ["mi_label"], along=[along]).plots
        for points in (it for it in plot.series if it.kind == "line"):
            # Straight on a linear scale. On this one, a straight line could cross the limit.
            steps = np.linspace(0, len(points.x) - 1, 30 * len(points.x) - 29)
            x, y = (np.interp(steps, range(len(it)), it) for it in (points.x, points.y))
            label = ", ".join(filter(None, [points.label, f"{end} estimate"]))
            series += [
                Series(x, y, colour=points.colour, line=points.line and dashes),
                replace(points, label=label, marker=marker, line=""),
            ]
    found = (row.details.get("information", {}).get("label_entropy", 0) for row in part[ROW])
    entropy, at = max(FAINT, *found), numbers(among[["mi_lower", "mi_upper"]].stack())
    span = min(np.nanmin(at), entropy) / 1.5, 1.5 * max(np.nanmax(at), entropy)
    x = np.sort([*np.geomspace(*span, 60), entropy])
    limit = Series(x, np.minimum(x, entropy), "the limit, min(I(X;U), H(Y))", "black")
    scale = measure_scale("mi_label", numbers(among["mi_label"]), among)
    plot = Plot(scale, [*series, limit], height=2, guides=_ceiling(part, vertical=True))
    return Panel([], Scale("I(X;U), nats", log=True, span=span), [plot])


def _ceiling(part: pd.DataFrame, *, vertical: bool = False) -> list[Guide]:
    if "mi_samples" not in part or count(part, ["mi_samples"]) > 1:
        return []
    samples = numbers(part["mi_samples"])[0]
    return [Guide(float(np.log(samples)), "InfoNCE's ceiling", vertical)] if samples > 1 else []
