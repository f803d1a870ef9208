"""Theorem 1's trade-off between the number of cells and their fineness."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from infogap.report.best import shown_lambda
from infogap.report.charts.chart import Guide, Panel, Plot, Scale, Series
from infogap.report.charts.layout import Cell
from infogap.report.curves import Curve
from infogap.report.wording import number, printable
from infogap.store.job import Record


def quantisations(curves: Sequence[Curve]) -> Iterator[Cell]:
    """For each curve, the first job of the λ that is shown, if it has the record."""
    for curve in curves:
        index = shown_lambda(family := curve.family)
        for row in curve.rows_at(index):
            if (record := row.details.get("quantisation") or {}).get("best_cells"):
                job = [f"seed {row.settings['seed']}", f"λ = {family.lambda_name(index)}"]
                title = [*family.parts, curve.name, *job]
                yield Cell(partial(_panel, title, record), [printable(curve.shift)])
                break


def _panel(title: list[str], record: Record) -> Panel:
    cells, epsilon, r, r_joint = (
        np.array(record[name], float) for name in ("cells", "epsilon", "r", "r_joint")
    )
    r, r_joint = (np.where(np.isfinite(values), values, np.nan) for values in (r, r_joint))
    masses = [
        Series(cells, r, "r(K), by cell", "C1", "s", "--"),
        Series(cells, r_joint, "r(K), by cell and label", "C4", "", ":"),
    ]
    total = Series(cells, 2 * epsilon + record["weight"] * r, "2ε + w·r", "C2", "^")
    best = [Guide(record["best_cells"], "the minimum of 2ε + w·r", vertical=True)]
    plots = [
        Plot(
            Scale("ε(K), nats"),
            [Series(cells, epsilon, "ε(K)", "C0", "o")],
            height=1.4,
            right=Plot(Scale("r(K)", log=True), masses),
            guides=best,
        ),
        Plot(Scale("2ε + w·r", log=True), [total], height=0.8, guides=best),
    ]
    step = -(-len(cells) // 6)
    ticks = {value: f"{value:.0f}" for value in cells[::step]}
    label = f"cells K (least at {record['best_cells']}, for w = {number(record['weight'], 2)})"
    scale = Scale(label, log=True, ticks=ticks, span=(cells.min(), cells.max()))
    return Panel(title, scale, plots)
