"""A sweep as one table: what was swept, and which rows share a panel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from infogap.report.best import family_model, shown_lambda
from infogap.report.charts.chart import Panel
from infogap.report.charts.layout import Cell
from infogap.report.charts.lines import CHOSEN, COLOURS, with_derived, with_looks
from infogap.report.charts.settings import NAMES, count, groups, phrases, telling_apart
from infogap.report.choice import choose_lambda
from infogap.report.curves import Family
from infogap.report.wording import lambda_text, printable
from infogap.store.results import SEEDS, SIZES, Row, table

ROW = "_row"
_METHODS = ("encoder", "objective")
Build = Callable[[pd.DataFrame, pd.DataFrame], Panel]
"""From a panel's rows, and those of all panels that share its scales."""


@dataclass(frozen=True)
class Sweep:
    families: Sequence[Family]

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = [(row, family) for family in self.families for row in family.rows]
        shown = {f: f.lambdas[shown_lambda(f)] for f in self.families}
        chosen = {f for f in self.families if len(f.lambdas) > 1 and _has_choice(f)}
        whole = with_derived(table([row for row, _ in rows]))
        if _trains_on_the_rest([row for row, _ in rows]):
            whole = whole.drop(columns="train_size", errors="ignore")
        whole["_shown"] = [row.settings["lambda"] == shown[family] for row, family in rows]
        whole["_lambda"] = whole["lambda"].where([family.has_lambda for _, family in rows])
        whole[CHOSEN] = whole["_shown"] & pd.Series([family in chosen for _, family in rows])
        whole[ROW] = pd.Series([row for row, _ in rows], dtype=object)
        return whole

    @cached_property
    def at_one_lambda(self) -> pd.DataFrame:
        """Each family at the λ that the tables give it."""
        return self.table[self.table["_shown"]].drop(columns=["lambda", CHOSEN])

    @cached_property
    def sweeps_lambda(self) -> bool:
        return any(len(family.lambdas) > 1 for family in self.families)

    @cached_property
    def chosen_on_test(self) -> bool:
        return any(it and it.chosen_on_test for it in map(family_model, self.families))

    @cached_property
    def axes(self) -> list[str]:
        """What was swept, with the likeliest question first."""
        keys = telling_apart(self.at_one_lambda, None)
        others = [key for key in keys if key not in (*_METHODS, *NAMES)]
        models = count(self.at_one_lambda, keys)
        # A key is worth an axis if two models differ in nothing else, which a merge may not have.
        axes = ["lambda"] * self.sweeps_lambda + [
            key for key in others if count(self.at_one_lambda, [*{*keys} - {key}]) < models
        ]
        # Along any other axis the methods are lines, and the data sets are panels.
        axes = axes or [key for key in (*_METHODS, *others, "dataset") if key in keys][:1]
        return axes + ["shift"] * ("shift" in keys)

    @cached_property
    def has_one_seed(self) -> bool:
        return count(self.table, [key for key in SEEDS if key in self.table]) == 1

    def against(self, x: str) -> pd.DataFrame:
        """If no λ could be chosen, every λ is shown."""
        if x == "lambda":
            return self.table
        if self.sweeps_lambda and not self.table[CHOSEN].any():
            return self.table.assign(**{"lambda": self.table["_lambda"]})
        return self.at_one_lambda


def _trains_on_the_rest(rows: Sequence[Row]) -> bool:
    """Then ``train_size`` was not swept: it is what the validation and test sets leave."""
    totals = {(it.settings["dataset"], sum(map(it.settings.__getitem__, SIZES))) for it in rows}
    return len(totals) == len(dict(totals))


def _has_choice(family: Family) -> bool:
    return choose_lambda(family).index is not None


def cells(
    rows: pd.DataFrame,
    x: str | None,
    build: Build,
    *,
    only: Sequence[str] | None = None,
    most_lines: int = COLOURS,
    join_shifts: bool = False,
) -> Iterator[Cell]:
    """The methods share a panel, and so do other settings while there are colours for them.

    Data sets do not, and shifts only with ``join_shifts``: their numbers can be far apart.
    ``only`` names the settings that share a panel instead.
    """
    if rows.empty:
        return
    keys = [*(only or ()), *telling_apart(rows, x, only or ())]
    shared = list(only) if only is not None else _shared(rows, keys, most_lines, join_shifts)
    # Dashes help where the lines form a grid. Otherwise each line has a colour of its own.
    colours = [key for key in shared if key in _METHODS] or shared[:1]
    dashes = shared[len(colours) :]
    if count(rows, shared) < count(rows, colours) * count(rows, dashes):
        colours, dashes = shared, []
    rows = with_looks(rows, colours, dashes)
    apart = sorted((key for key in keys if key not in shared), key=lambda key: key == "shift")
    titled = [key for key in ("encoder", "dataset") if key not in (x, *keys)] + apart
    titled += ["shift"] * ("shift" in rows and "shift" not in (x, *keys))
    rows = rows.assign(_title=pd.Series(phrases(rows, titled), rows.index))
    scaled_by = [key for key in NAMES if key in apart and key != "encoder"]
    for part in groups(rows, apart):
        if (part["status"] != "failed").any() and (x is None or count(part, [x]) > 1):
            shifts = tuple(dict.fromkeys(printable(it.settings["shift"]) for it in part[ROW]))
            yield Cell(partial(_panel, build, part, rows, scaled_by), shifts)


def _shared(rows: pd.DataFrame, keys: list[str], most_lines: int, join_shifts: bool) -> list[str]:
    shared = [key for key in _METHODS if key in keys]
    for key in sorted(keys, key=lambda key: key not in ("shift", "lambda")):
        joins = key not in (*shared, "dataset") and (join_shifts or key != "shift")
        if joins and count(rows, [*shared, key]) <= most_lines:
            shared.append(key)
    return shared


def _panel(build: Build, part: pd.DataFrame, rows: pd.DataFrame, scaled_by: list[str]) -> Panel:
    among = rows[(rows[scaled_by] == part[scaled_by].iloc[0]).all(axis=1)]
    panel, title = build(part, among), part["_title"].iloc[0]
    if "lambda" not in part and len(lambdas := part["_lambda"].dropna().unique()):
        title = [
            *title,
            f"λ = {lambda_text(lambdas[0])}" if len(lambdas) == 1 else "each at its own λ",
        ]
    return replace(panel, title=[*title, *panel.title])
