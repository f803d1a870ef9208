"""The report's section on what predicts the train-test gap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from infogap.errors import InputError
from infogap.report.cells import Cell, Table
from infogap.report.curves import CLEAN
from infogap.report.judging import judge_rows
from infogap.report.judging.contrasts import setting_names
from infogap.report.wording import correlation_text
from infogap.store.results import Row, table

_TARGET = "train_test_gap"


@dataclass(frozen=True)
class Section:
    shift: str
    models: int
    settings: list[str]
    table: Table


def predictors_section(rows: Sequence[Row]) -> Section | None:
    """None unless more than λ and the shift was swept, in a way that the judge can use."""
    results = table(rows)
    results = results[(results.status == "ok") & ~results.collapsed.fillna(False)]
    if results.empty:
        return None
    shift = CLEAN if (results["shift"] == CLEAN).any() else results["shift"].iloc[0]
    judged = results[results["shift"] == shift]
    if not set(setting_names(judged)) - {"lambda"}:
        return None
    try:
        overall, by_setting = judge_rows(judged, rows, _TARGET)
        taus = by_setting.granulated.unstack(sort=False)
        if len(judged) < len(results):
            names = list(overall.index)
            taus["shift"] = judge_rows(results, (), _TARGET, names, ["shift"])[0].granulated
    except InputError:
        return None
    taus = taus.dropna(axis=1, how="all")
    lines = [
        [
            Cell(str(name), "" if it.rows == len(judged) else f"{it.rows:,.0f} models"),
            Cell(_text(it.kendall)),
            Cell(_text(it.granulated), _text(it.granulated_error, "± {}")),
            Cell(_text(it.worst_sign_error), _text(it.mean_sign_error, "mean {}")),
            *(Cell(_text(tau)) for tau in taus.loc[name]),
        ]
        for name, it in overall.iterrows()
        if not math.isnan(it.kendall)
    ]
    headings = ["Measure", "Pooled τ", "Granulated τ", "Worst sign error"]
    headings += [f"τ along {setting}" for setting in taus]
    scores = Table(headings, lines).without_empty_columns()
    return Section(shift, len(judged), list(taus), scores) if scores else None


def _text(value: float, form: str = "{}") -> str:
    return "" if math.isnan(value) else form.format(correlation_text(value))
