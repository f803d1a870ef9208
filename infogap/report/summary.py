"""The lines that end a sweep: the user's result as the page opens with it, then each λ."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from rich.console import Console
from rich.text import Text

from infogap.report.advice import next_steps
from infogap.report.cells import Cell, Table
from infogap.report.choice import choose_lambda, doubt
from infogap.report.curves import Curve, Family, families_of, seed_mean
from infogap.report.estimates import how_to_count_groups
from infogap.report.evidence import Evidence
from infogap.report.findings import COLLAPSE, answers
from infogap.report.model_tables import main_caption, main_table
from infogap.report.origins import with_origins
from infogap.report.tables import failures
from infogap.report.wording import count, number, setting_text, shorten
from infogap.store.results import Row

MOST_ANSWERS, MOST_LINES, MOST_LAMBDAS, SHIFTS_SHOWN = 2, 12, 24, 2
_HEADINGS = ("acc.", "risk", "gap", "√MI")
_CELL, _WIDTH = 7, 80
_COLOURS = {"good": "green", "warning": "yellow", "bad": "red"}


def print_summary(rows: Sequence[Row], console: Console) -> None:
    """In 80 columns. Whatever it has no room for, its last line names."""
    evidence, left_out = Evidence(families_of(with_origins(rows))), []
    found, steps = answers(evidence), next_steps(evidence)
    for answer in found[:MOST_ANSWERS]:
        console.print()
        console.print(_wrapped(answer.headline, "bold"))
        if answer.detail:
            console.print(_wrapped(answer.detail))
    if len(found) > MOST_ANSWERS:
        left_out.append(count(len(found) - MOST_ANSWERS, "more answer"))
    if whole := main_table(evidence):
        fits = _count_results(whole) <= MOST_LINES
        table = whole if fits else _shortened(main_table(evidence, best_first=True))
        for line in (Text(), *_table_lines(table), _wrapped(main_caption(evidence), "dim")):
            console.print(line)
        if hidden := _count_results(whole) - _count_results(table):
            left_out.append(f"{count(hidden, 'more line')} of this table")
    if steps:
        console.print(Text("\nWhat to try next", "bold"))
    for step in steps[:MOST_LINES]:
        console.print(_wrapped(f"- {step.text}", indent="  "))
        if step.setting:
            console.print(Text(f"    {step.setting}"))
    if old := [row for row in rows if row.lacks_groups]:
        sentence, *to_type = how_to_count_groups(old).split("\n")
        console.print(_wrapped(f"Some rows have no error bars. {sentence}", "yellow"))
        console.print(Text("\n".join(to_type), "yellow"))  # which is copied, so never wrapped
    swept = [it.family for it in evidence.models if len(it.family.lambdas) > 1]
    if sum(len(family.lambdas) for family in swept) > MOST_LAMBDAS:
        left_out.append("every λ")
    elif swept:
        for line in (Text(), *_along_lambda(swept)):
            console.print(line)
        if any(len(family.curves) > SHIFTS_SHOWN for family in swept):
            left_out.append("every λ under the other shifts")
    if left_out:
        console.print(_wrapped(f"The report has {', '.join(left_out)}.", "dim"))


def print_failures(rows: Sequence[Row], console: Console) -> None:
    if any(row.failure for row in rows):
        for cause, jobs in failures(families_of(with_origins(rows))).items():
            console.print(Text("\n  ".join([f"Failed: {cause}", *jobs])))


def _wrapped(text: str, style: str = "", indent: str = "") -> Text:
    lines = textwrap.wrap(text, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return Text("\n".join(lines), style)


def _count_results(table: Table) -> int:
    return sum(len(line) > 1 for line in table.lines)


def _shortened(table: Table) -> Table:
    totals = accumulate(len(line) > 1 for line in table.lines)
    lines = [line for line, n in zip(table.lines, totals, strict=True) if n <= MOST_LINES]
    return Table(table.headings, lines[:-1] if len(lines[-1]) == 1 else lines)


def _table_lines(table: Table) -> Iterator[Text]:
    """A name that is too long for its column gets a line of its own."""

    def marked(cell: Cell) -> str:
        return f"{cell.text} ({table.marks(cell)})" if cell.doubts else cell.text

    full = [line for line in table.lines if len(line) > 1]
    widths = [
        max(*map(len, heading.split()), *(max(len(marked(it)), len(it.small)) for it in cells))
        for heading, *cells in list(zip(table.headings, *full, strict=True))[1:]
    ]
    room = _WIDTH - sum(widths) - 2 * len(widths)

    def row(name: str, cells: Sequence[tuple[str, str]], style: str = "") -> Text:
        spaced = [(f"  {text:>{n}}", tone) for (text, tone), n in zip(cells, widths, strict=True)]
        line = Text.assemble(name.ljust(room), *spaced, style=style)
        line.rstrip()
        return line

    wrapped = list(map(textwrap.wrap, table.headings, [max(room, 8), *widths]))
    if len(wrapped[0]) > 2:
        yield _wrapped(table.headings[0], "dim")
        wrapped[0] = []
    for depth in range(-max(map(len, wrapped)), 0):
        name, *words = (it[depth] if len(it) >= -depth else "" for it in wrapped)
        yield row(name, [(word, "") for word in words], "dim")
    for first, *cells in table.lines:
        name, small = marked(first), first.small
        if not cells or max(len(name), len(small)) > room:
            title = shorten(", ".join(filter(None, [name, small])), 2 * _WIDTH - 20)
            yield _wrapped(title, "" if cells else "bold", "  ")
            name = small = ""
        if cells:
            yield row(name, [(marked(it), _COLOURS.get(it.tone, "")) for it in cells])
            yield row(small, [(it.small, "") for it in cells], "dim")
    for text, letter in table.footnotes.items():
        yield _wrapped(f"({letter}) {text}", "yellow", "    ")


def _along_lambda(families: Sequence[Family]) -> Iterator[Text]:
    heading = None
    for family in families:
        curves = family.curves[:SHIFTS_SHOWN]
        if heading != (heading := [curve.name for curve in curves]):
            names = [f" {shorten(it, 4 * _CELL - 6)} ".center(4 * _CELL - 2, "─") for it in heading]
            yield Text(" " * (_CELL + 3) + "  ".join(names), "dim")
            yield Text(_line("λ", _HEADINGS * len(curves)), "dim")
        yield Text(shorten(family.label, _WIDTH), "bold")
        for index in range(len(family.lambdas)):
            cells = [cell for curve in curves for cell in _cells(curve, index)]
            line = Text(_line(family.lambda_name(index), cells))
            if index == choose_lambda(family).index:
                line.append("  chosen", "green")
            if trouble := _trouble(family, index):
                if len(line) + len(trouble) + 2 > _WIDTH:
                    yield line
                    line = Text(" " * (min(len(line), _WIDTH) - len(trouble) - 2))
                line.append(f"  {trouble}", "yellow")
            yield line
        if open_ := doubt(family):
            yield _wrapped(f"On the validation set, the chosen λ {open_}.", "dim")
    size = setting_text("gap.n", {family.setting("gap.n") for family in families})
    yield Text(f"gap: how far the risk on {size} test samples can be off.", "dim")
    if not all(family.deterministic for family in families):
        yield Text("√MI: the root of a bound on the information that the code keeps.", "dim")
    if any(family.collapsed.any() for family in families):
        yield _wrapped(COLLAPSE, "dim")


def _line(first: str, cells: Sequence[str]) -> str:
    return first.rjust(_CELL + 1) + "".join(f" {cell}".rjust(_CELL) for cell in cells)


def _cells(curve: Curve, index: int) -> list[str]:
    grids = [*map(curve.grid, ("accuracy", "risk", "gap_quantile")), curve.root_information]
    means = [float(seed_mean(grid[index])) for grid in grids]
    return ["" if math.isnan(it) else f"{it:.3f}" if abs(it) < 10 else number(it) for it in means]


def _trouble(family: Family, index: int) -> str:
    total = np.sum(family.present[index])
    names = ("collapsed", "guessing", "overfitted", "failed")
    states = {name: getattr(family, name)[index] for name in names}
    return ", ".join(
        state if jobs.sum() == total else f"{jobs.sum()}/{total} {state}"
        for state, jobs in states.items()
        if jobs.any()
    )
