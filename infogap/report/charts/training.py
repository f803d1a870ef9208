"""Panels over the epochs of training."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from infogap.report.charts.chart import Panel, Plot, Scale, Series
from infogap.report.charts.layout import Cell
from infogap.report.charts.lines import LOOK
from infogap.report.charts.scales import measure_scale, numbers
from infogap.report.charts.settings import setting_columns
from infogap.report.charts.sweep import ROW, Sweep, cells
from infogap.report.wording import printable, shorten

MOST_LAMBDAS = 11
MOST_PLOTS = 4
_LABELS = {
    ("train", "cross_entropy"): "cross-entropy",
    ("train", "loss"): "training loss",
    ("rbm", "reconstruction_error"): "reconstruction error",
    ("train", "kl"): "KL, nats",
    ("train", "val_risk"): "validation risk",
    ("train", "val_accuracy"): "validation accuracy",
}


def _points(table: dict[str, list[Any]], column: str) -> tuple[np.ndarray, np.ndarray]:
    """The epochs that have a value, so that a line joins those which were not logged each epoch."""
    values = numbers(pd.Series(table.get(column, []), dtype=float))
    logged = np.flatnonzero(np.isfinite(values))
    return np.array(table.get("epoch", []), float)[logged], values[logged]


def _columns_to_draw(curves: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """Those that we know, and then what else a user's module has logged, while there is room."""
    logged = dict.fromkeys(
        (stage, column)
        for tables in curves
        for stage in ("train", "rbm")
        for column in tables.get(stage, {})
        if column != "epoch" and len(_points(tables[stage], column)[0])
    )
    if ("train", "cross_entropy") in logged:
        logged.pop(("train", "loss"), None)
    if ("rbm", "reconstruction_error") in logged:  # its head's training leaves the KL as it is
        logged.pop(("train", "kl"), None)
    known = [column for column in _LABELS if column in logged]
    others = [column for column in logged if column not in _LABELS]
    return [*known, *others][:MOST_PLOTS] or [("train", "loss")]


def training_curves(sweep: Sweep) -> Iterator[Cell]:
    """A line for each λ of a family if λ was swept, and otherwise for each family."""
    first: dict[object, str] = {}
    for family in sweep.families:
        spread = np.linspace(0, len(family.lambdas) - 1, MOST_LAMBDAS).round().astype(int)
        shown = {family.lambdas[index] for index in spread}
        for row in sorted(family.rows, key=lambda row: (row.settings["seed"], bool(row.failure))):
            if row.settings["lambda"] in shown and row.settings["epochs"] > 1 and row.job.trained:
                first.setdefault((family, row.settings["lambda"]), row.id)
    rows = sweep.table if sweep.sweeps_lambda else sweep.at_one_lambda
    ids = set(first.values())
    rows = rows[[row.id in ids for row in rows[ROW]]].drop_duplicates("job")
    of_tests = [it for it in setting_columns(rows) if it.startswith(("shift", "test_data", "gap."))]
    rows = rows.drop(columns=of_tests).assign(status="ok")
    return cells(rows, None, _panel, only=["lambda"] if sweep.sweeps_lambda else None)


def _panel(part: pd.DataFrame, _among: pd.DataFrame) -> Panel:
    jobs = sorted(zip(part[LOOK], part[ROW], strict=True), key=lambda job: job[0].place)
    tables = [row.job.curves() for _, row in jobs]
    columns = _columns_to_draw(tables)
    marked = ("train", "val_risk") if ("train", "val_risk") in columns else columns[0]

    def plot(stage: str, column: str) -> Plot:
        series, kept = [], []
        for (look, row), table in zip(jobs, tables, strict=True):
            x, y = _points(table.get(stage, {}), column)
            line = Series(x, y, look.label, look.colour, "o" if len(x) == 1 else "", look.line)
            series.append(line if pd.notna(part["_lambda"]).any() else _without_lambda(line))
            epoch = row.measures.get("kept_epoch")
            if (stage, column) == marked and epoch is not None and len(x):
                kept.append((epoch, np.interp(epoch, x, y)))
        if kept:
            epochs, values = np.array(kept, float).T
            series.append(Series(epochs, values, "kept epoch", "black", "*", "", kind="mark"))
        name = _LABELS.get((stage, column)) or shorten(printable(column), 20)
        scale = measure_scale(column, np.concatenate([each.y for each in series]), part)
        return Plot(replace(scale, label=name), series, height=1.25)

    plots = [plot(*column) for column in columns]
    ends = [series.x.max(initial=1) for each in plots for series in each.series]
    return Panel([], Scale("epoch", whole=True, span=(0, max(ends, default=1))), plots)


def _without_lambda(line: Series) -> Series:
    return replace(line, label="deterministic", colour="C3") if line.label == "λ = 0" else line
