"""The page's other tables: the choice of λ, the claim, the data, failures, and every row."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from infogap.report.cells import Cell, Table, by_model
from infogap.report.choice import choose_lambda, doubt
from infogap.report.claims import Correlation, Verdict, rank_gap
from infogap.report.curves import Family, grouped
from infogap.report.evidence import Evidence
from infogap.report.wording import correlation_text, lambda_text, number, printable, some
from infogap.store.results import NAMING_COLUMNS, SIZES, Row, table

VERDICT_WORDS = {
    "holds": "seen here",
    "weak": "weak here",
    "fails": "not seen here",
    "untested": "untested",
}
"""No word may read as a verdict on the paper, or on the user's model."""
_WITHIN_ERROR = "gap within its error"
_PARTS = {"train": "Training part", "val": "Validation", "test": "Test"}
_LEADING = (
    *("status", "risk", "risk_low", "risk_high", "accuracy", "collapsed", "overfitted"),
    *("gap_quantile", "samples_needed_low", "samples_needed_high", "mi_bound", "mi_bound_of"),
)


def _correlation(found: Correlation) -> Cell:
    if math.isnan(found.mean):
        return Cell()
    low, high = correlation_text(found.low), correlation_text(found.high)
    interval = "in every seed" if low == high else f"{low} to {high}"
    return Cell(correlation_text(found.mean), interval if found.seeds > 1 else "")


def _verdict(verdict: Verdict, doubts: dict[str, bool]) -> Cell:
    return Cell(VERDICT_WORDS[verdict], ", ".join(filter(doubts.get, doubts)), verdict)


def _by_family(
    evidence: Evidence, headings: Sequence[str], lines: Sequence[tuple[Family, list[Cell]]]
) -> Table:
    found = grouped(lines, lambda it: it[0]).items()
    return by_model(headings, [(Cell(evidence.name(f)), [it[1] for it in own]) for f, own in found])


def ranking_table(evidence: Evidence) -> Table:
    """Empty unless some curve tests the claim."""
    if all(ranking.verdict == "untested" for ranking in evidence.rankings.values()):
        return Table([], [])
    lines = []
    for curve, ranking in evidence.rankings.items():
        doubts = {"uncertain": not ranking.settled, "flat gap": ranking.flat}
        doubts["with jobs that only guess"] = bool(curve.family.guessing.any())
        if ranking.verdict == "untested":
            doubts = {_WITHIN_ERROR: ranking.within_error, "too few λ": not ranking.within_error}
        line = [Cell(curve.name), _verdict(ranking.verdict, doubts)]
        line += map(_correlation, (ranking.information, ranking.minus_lambda, ranking.risk))
        with_them = _correlation(rank_gap(curve, with_collapsed=True).information)
        lines.append((curve.family, [*line, with_them if curve.family.collapsed.any() else Cell()]))
    headings = ["The claim", "ρ of √MI", "ρ of −λ", "ρ of the risk", "ρ of √MI with collapsed jobs"]
    return _by_family(evidence, headings, lines)


def shift_table(evidence: Evidence) -> Table:
    """Empty unless some shift tests the claim."""
    if all(effect.verdict == "untested" for effect in evidence.effects):
        return Table([], [])
    lines = []
    for it in evidence.effects:
        verdict = _verdict(it.verdict, {_WITHIN_ERROR: not it.beyond_error})
        factors = [Cell(f"× {number(factor)}") for factor in (it.gap, it.root_information)]
        lines.append(
            (it.curve.family, [Cell(it.curve.name), verdict, *factors, Cell(str(it.jobs))])
        )
    return _by_family(evidence, ["The claim", "Gap", "√MI", "Jobs"], lines)


def choice_table(evidence: Evidence) -> Table:
    """Empty if the validation set had nothing to choose."""
    lines = []
    for model in evidence.models:
        family, choice = model.family, choose_lambda(model.family)
        if math.isnan(risk := model.mean("val_risk")):
            continue
        value, others = Cell(family.lambda_name(model.index) if family.has_lambda else ""), Cell()
        if choice.index is None:
            others = Cell(f"cannot be recommended: {choice.remark}")
        elif len(family.lambdas) > 1:
            value = Cell(value.text, choice.remark)
            others = Cell(doubt(family) or "is better than every other usable one")
        lines.append([Cell(evidence.name(family)), value, Cell(number(risk)), others])
    swept = any(len(it.family.lambdas) > 1 for it in evidence.models)
    if not swept and not any(evidence.contests.values()):
        lines = []
    return Table(["Model", "λ", "Validation risk", "This λ"], lines).without_empty_columns()


def data_table(rows: Sequence[Row]) -> Table:
    sizes = grouped(rows, lambda row: (row.settings["dataset"], len(row.data["classes"])))
    lines = []
    for (name, classes), group in sizes.items():
        each = [sorted({row.settings[size] for row in group}) for size in SIZES]
        texts = [name, str(classes), *("; ".join(f"{it:,}" for it in size) for size in each)]
        lines.append(list(map(Cell, texts)))
    return Table(["Data set", "Classes", "Training", "Validation", "Test"], lines)


def class_tables(rows: Sequence[Row]) -> list[tuple[str, Table]]:
    """Each data set's classes, with their counts. Folders of the first release hold none."""
    tables = []
    by_data = grouped(rows, lambda row: (row.settings["dataset"], *row.data["classes"]))
    for (name, *classes), group in by_data.items():
        stored = [row.data["class_counts"] for row in group if "class_counts" in row.data]
        distinct: dict[str, dict[str, list[int]]] = {str(counts): counts for counts in stored}
        for counts in distinct.values() or [{}]:
            parts = [part for part in _PARTS if any(counts.get(part, ()))]
            columns = [[f"{n:,}" for n in counts[part]] for part in parts]
            lines = [list(map(Cell, it)) for it in zip(map(str, classes), *columns, strict=True)]
            tables.append((name, Table(["Class", *(_PARTS[part] for part in parts)], lines)))
    return tables


def failures(families: Sequence[Family]) -> dict[str, list[str]]:
    """By cause, each job that failed, with the settings that set it apart."""
    found: dict[str, list[str]] = {}
    for family in families:
        for rows in grouped(family.rows, lambda row: row.job.id).values():
            for cause, failed in grouped(rows, lambda row: row.failure).items():
                if cause:
                    shifts = [row.settings["shift"] for row in failed if len(failed) < len(rows)]
                    found.setdefault(cause, []).append(_job_name(family, failed[0], shifts))
    return found


def _job_name(family: Family, row: Row, shifts: Sequence[str]) -> str:
    encoder, dataset = family.parts[:2]
    settings = [*family.differences, f"lambda={lambda_text(row.settings['lambda'])}"]
    settings += [f"seed={row.settings['seed']}", *[f"under {some(shifts)}"] * bool(shifts)]
    place = "/".join(filter(None, [row.origins.get("folder"), "jobs", row.job.id]))
    return printable(f"{encoder} on {dataset}, {', '.join(settings)} ({place})")


def results_table(families: Sequence[Family]) -> tuple[list[str], list[list[Any]]]:
    """The columns of results.csv, the most wanted first, and lines of values that JSON can hold."""
    rows = [row for family in families for row in family.rows]
    frame = table(rows)
    swept = {name for family in families for name in family.varied} | {"test_data"}
    if any("folder" in row.origins for row in rows):
        frame["folder"] = [row.origins["folder"] for row in rows]
    naming = [*frame.filter(["folder"]), *NAMING_COLUMNS, *(it for it in frame if it in swept)]
    columns = list(dict.fromkeys([*naming, *_LEADING, *frame.columns[1:], "job"]))
    lines = frame[columns].astype(object).itertuples(index=False)
    return columns, [[_json_value(value) for value in line] for line in lines]


def _json_value(value: Any) -> Any:
    if pd.isna(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value
