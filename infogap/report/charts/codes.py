"""A code of two units as a scatter plot, from the test samples that the worker stored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from infogap.report.best import shown_lambda
from infogap.report.charts.chart import MARKERS, Panel, Plot, Scale, Series
from infogap.report.charts.layout import Cell
from infogap.report.curves import Family
from infogap.report.wording import printable
from infogap.store.results import Row

MOST_CLASSES = 20
# Ten digits need more colours than our palette has.
_COLOURS = ("blue", "orange", "green", "red", "purple", "brown", "pink", "gray", "olive", "cyan")


def codes(families: Sequence[Family]) -> Iterator[Cell]:
    """The first seed of the smallest λ, of the one that is shown and of the largest."""
    found = [
        (family, curve, index, rows[0])
        for family in families
        if any(map(_has_codes, [row for row in family.rows if not row.failure][:1]))
        for index in sorted({0, shown_lambda(family), len(family.lambdas) - 1})
        for curve in family.curves
        if (rows := curve.rows_at(index)) and _has_codes(rows[0])
    ]
    # A class has one colour in every panel, since they share a legend.
    classes = dict.fromkeys(name for *_, row in found for name in row.data["classes"])
    for family, curve, index, row in found:
        title = [
            *family.parts,
            curve.name,
            *[f"λ = {family.lambda_name(index)}"] * family.has_lambda,
        ]
        yield Cell(partial(_panel, title, row, list(classes)), [printable(curve.shift)])


def _has_codes(row: Row) -> bool:
    return row.job.measured(row.id) and "codes" in row.job.scores(row.id)


def _panel(title: list[str], row: Row, classes: list[str]) -> Panel:
    scores = row.job.scores(row.id)
    names = np.array(row.data["classes"], object)[scores["code_labels"]]
    frequent = {name for name, _ in Counter(names).most_common(MOST_CLASSES)}

    def cloud(shown: np.ndarray, label: str, colour: str, marker: str) -> Series:
        x, y = scores["codes"][shown].T
        return Series(x, y, label, colour, marker, "", kind="cloud")

    series = [cloud(np.array([it not in frequent for it in names]), "others", "#CCCCCC", ".")]
    for place, name in enumerate(classes):
        if name in frequent:
            turn, colour = divmod(place, len(_COLOURS))
            look = f"tab:{_COLOURS[colour]}", MARKERS[turn % len(MARKERS)]
            series.append(cloud(names == name, printable(name), *look))
    plot = Plot(Scale("second unit"), [it for it in series if len(it.x)], height=2.5)
    return Panel(title, Scale("first unit"), [plot])
