"""report.html: one file that opens offline. The template escapes all text."""

import base64
import hashlib
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2

from infogap import __version__
from infogap.report import choice, claims, tables
from infogap.report.advice import next_steps
from infogap.report.cells import Table
from infogap.report.charts.chart import Chart
from infogap.report.claim_findings import claim_findings
from infogap.report.curves import Family
from infogap.report.evidence import Evidence, Finding
from infogap.report.findings import answers, notes
from infogap.report.judging.section import predictors_section
from infogap.report.model_tables import further_table
from infogap.report.origins import short_names
from infogap.report.wording import count, level_text, printable, setting_text, some
from infogap.store.results import Row


@dataclass(frozen=True)
class Contents:
    folders: Sequence[Path]
    rows: Sequence[Row]
    evidence: Evidence
    main: Table
    unfinished: int
    """How many jobs were planned and have no row yet."""
    damaged: Mapping[str, str]
    """By job, the file that keeps some of its rows out of the report."""
    charts: Sequence[Chart]
    pages_left_out: int
    files: Mapping[str, Path]
    """The tables that stand beside the page, by suffix."""


@cache
def page_template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_asset("report.html"))


def render_page(contents: Contents, figures: Path) -> str:
    """``figures`` already holds each chart's PNG."""
    rows, evidence = contents.rows, contents.evidence
    families = evidence.families
    columns, lines = tables.results_table(families)
    script = _asset("table.js")
    return page_template().render(
        title=" + ".join(short_names(it.resolve() for it in contents.folders).values()),
        version=__version__,
        scope=_scope(rows, families),
        gap=_gap_settings(families),
        has_lambda=any(family.has_lambda for family in families),
        has_rbm=any(family.setting("encoder") == "rbm" for family in families),
        swept_lambda=any(len(family.lambdas) > 1 for family in families),
        has_shifts=any(len(family.curves) > 1 for family in families),
        has_seeds=any(len(family.seeds) > 1 for family in families),
        has_more_models=len(evidence.models) > len(evidence.best),
        answers=[*_warnings(contents), *answers(evidence)],
        main=contents.main,
        steps=next_steps(evidence),
        notes=notes(evidence),
        failures=tables.failures(families),
        rule=choice.RULE,
        choices=tables.choice_table(evidence),
        further=further_table(evidence),
        claim=claim_findings(evidence),
        claims=claims,
        ranking=tables.ranking_table(evidence),
        shifts=tables.shift_table(evidence),
        predictors=predictors_section(rows) if len(families) > 1 else None,
        charts={
            section: [chart for chart in contents.charts if chart.section == section]
            for section in ("results", "claim", "details")
        },
        images={c.name: _base64((figures / f"{c.name}.png").read_bytes()) for c in contents.charts},
        pages_left_out=contents.pages_left_out,
        all_figures_command=all_figures_command(contents.folders, figures.parent),
        data=tables.data_table(rows),
        data_notes=dict.fromkeys((r.settings["dataset"], n) for r in rows for n in r.data["notes"]),
        classes=tables.class_tables(rows),
        results={"columns": columns, "rows": lines},
        files=contents.files,
        count=count,
        style=_asset("report.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def all_figures_command(folders: Sequence[Path], home: Path) -> str:
    """To run in ``home``. It names this Python, since a bare ``python`` may lack infogap."""
    home, python = home.resolve(), Path(sys.executable)
    paths = [_shell_path(folder.resolve(), home) for folder in folders]
    options = [] if paths == ["."] else ["--output", ".", "--"]
    python = python.parent.resolve() / python.name  # Its last link leads out of its environment.
    start = _from_user(python) or _shell_path(python, home)
    return " ".join([start, "-m infogap.report --all-figures", *options, *paths])


def _shell_path(path: Path, start: Path) -> str:
    """Without the folders above both, which may name the user on a page that is shared."""
    if not _from_user(start) and (short := _from_user(path)):
        return short
    if path.parts[:2] != start.parts[:2]:
        return shlex.quote(str(path))
    relative = os.path.relpath(path, start)
    # A name that starts with ~ would be read as a user's home.
    return shlex.quote(f"../{start.name}/{relative}" if relative.startswith("~") else relative)


def _from_user(path: Path) -> str | None:
    user = Path.home().resolve()
    return f"~/{shlex.quote(str(path.relative_to(user)))}" if path.is_relative_to(user) else None


def _warnings(contents: Contents) -> list[Finding]:
    found = []
    if contents.unfinished:
        jobs = count(contents.unfinished, "job")
        headline = f"{jobs} of this sweep had no result when this was written."
        found.append(Finding("warning", headline, "What follows may change."))
    if damaged := [f"jobs/{job}/{cause}" for job, cause in contents.damaged.items()]:
        headline = f"{count(len(damaged), 'job')} cannot be read in full:"
        detail = f"{some(damaged, 6)}. Run the same sweep again to repair that."
        found.append(Finding("warning", headline, detail))
    if not contents.rows:
        found.append(Finding("note", "There are no results yet.", ""))
    return found


def _asset(name: str) -> str:
    return (files("infogap.report") / "templates" / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _scope(rows: Sequence[Row], families: Sequence[Family]) -> list[str]:
    """The jobs, the data, and whatever was swept."""
    datasets = list(dict.fromkeys(printable(row.settings["dataset"]) for row in rows))
    sizes = {name: len({row.settings[name] for row in rows}) for name in ("encoder", "seed")}
    sizes["λ"] = len({value for f in families if f.has_lambda for value in f.lambdas})
    for name in dict.fromkeys(name for family in families for name in family.varied):
        sizes[printable(name)] = len({f.setting(name) for f in families if name in f.varied})
    swept = ", ".join(f"{name} ({size})" for name, size in sizes.items() if size > 1)
    return [
        count(len({row.job.id for row in rows}), "job"),
        *(datasets if len(datasets) <= 3 else [count(len(datasets), "data set")]),
        *[f"swept over {swept}"] * bool(swept),
    ]


def _gap_settings(families: Sequence[Family]) -> dict[str, str]:
    values = {
        name: {family.setting(f"gap.{name}") for family in families}
        for name in ("n", "delta", "tolerance")
    }
    texts = {name: setting_text(f"gap.{name}", found) for name, found in values.items()}
    return texts | {"level": level_text(values["delta"])}
