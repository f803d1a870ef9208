"""What is sent to a logger, as plain data: no images of the user's, sample names or paths."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from infogap.measures.flags import INFORMATION
from infogap.report.charts.catalogue import plan_figures
from infogap.report.charts.chart import Chart
from infogap.report.claim_findings import claim_findings
from infogap.report.curves import families_of
from infogap.report.evidence import Evidence
from infogap.report.findings import answers, notes
from infogap.report.tables import results_table
from infogap.report.tracking.privacy import public_name, without_paths
from infogap.report.wording import lambda_text, printable
from infogap.store.first_release import whole_curves, whole_settings
from infogap.store.identity import identity
from infogap.store.job import JobFolder, Record
from infogap.store.results import Row

MAIN_CHARTS = (
    *("results_against_lambda", "results_against_shift"),
    *("gap_and_information", "gap_against_information", "gap_against_shift"),
    *("gap_against_n", "information_bracket", "information_curve"),
)
PANEL_MEASURES = ("gap_quantile", "sqrt_mi", "accuracy")
Table = tuple[list[str], list[list[Any]]]


@dataclass(frozen=True)
class Run:
    kind: str
    name: str
    config: Record
    summary: Record
    history: Callable[[], Sequence[tuple[int, Record]]] = list
    """Epochs with their metrics. Called only if the run has to be sent, as `charts` is."""
    tables: dict[str, Table] = field(default_factory=dict)
    charts: Callable[[], Sequence[Chart]] = list
    failed: bool = False

    @property
    def digest(self) -> str:
        return identity("run", [self.config, self.summary, self.tables])


def key(text: str) -> str:
    """W&B sorts and filters only on names of ASCII letters, digits and _, with no digit first."""
    plain = re.sub(r"\W", "_", text).encode("ascii", "backslashreplace").decode().replace("\\", "")
    return f"n{plain}" if plain[:1].isdigit() else plain


def panel_key(row: Row) -> str:
    """A workspace's panel cannot filter runs, so each has metrics that only its runs log."""
    return key("__".join(row.settings[name] for name in ("dataset", "encoder", "shift")))


def unfinished_run(job: JobFolder) -> Run:
    config = job.brief_config()
    asked = (whole_settings(config) | row["settings"] for row in config["rows"].values())
    return job_run([Row("", job, settings, {}, {}, {}, None, {}) for settings in asked])


def job_run(rows: Sequence[Row], for_panels: bool = True) -> Run:
    """``rows`` are those of one job. ``for_panels`` repeats what a W&B workspace plots."""
    rows = list(map(without_paths, rows))
    settings, job = rows[0].settings, rows[0].job
    shared = [
        name for name in settings if all(r.settings.get(name) == settings[name] for r in rows)
    ]
    config = {key(n): settings[n] for n in shared if n != "shift"}
    failed = any(row.failure for row in rows)
    summary: Record = {"status": "failed" if failed else "ok"}
    for section, row in _sections(rows).items():
        measures = {name: value for name, value in row.measures.items() if _exists(value)}
        summary |= {f"{section}/{name}": value for name, value in measures.items()}
        # The panel is for the paper's bound, which one on I(X;U|Y) would pass for.
        if measures.get("mi_bound_of") == INFORMATION:
            measures["sqrt_mi"] = math.sqrt(max(measures["mi_bound"], 0))
        for name in set(measures).intersection(PANEL_MEASURES if for_panels else ()):
            summary.setdefault(f"{panel_key(row)}/{name}", measures[name])
    words = (settings["encoder"], settings["dataset"], f"λ={lambda_text(settings['lambda'])}")
    return Run(
        "job",
        printable(f"{' '.join(words)} seed={settings['seed']}"),
        config | {"job": job.id},
        dict(sorted(summary.items())),
        history=lambda: _history(whole_curves(job) if job.has_curves else job.curves_so_far()),
        failed=failed,
    )


def _exists(value: Any) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def numbers(values: Record) -> dict[str, float]:
    return {k: float(it) for k, it in values.items() if isinstance(it, int | float) and _exists(it)}


def _sections(rows: Sequence[Row]) -> dict[str, Row]:
    """Each row under its shift's name. A later row of that name adds what sets it apart."""
    sections: dict[str, Row] = {}
    for row in rows:
        name = key(row.settings["shift"])
        if first := sections.get(name):
            apart = [
                f"{setting}_{value}"
                for setting, value in row.settings.items()
                if first.settings.get(setting) != value
            ]
            name = key("__".join([name, *apart]))
        sections[key(f"{name}__{row.id}") if name in sections else name] = row
    return sections


def _history(curves: dict[str, dict[str, list[Any]]]) -> list[tuple[int, Record]]:
    """Only numbers, because a curve's text may be a path. An empty cell is left out."""
    steps = []
    for stage, table in curves.items():
        for values in zip_longest(*table.values()):
            cells = dict(zip(table, values, strict=True))
            epoch, shift = cells.pop("epoch"), cells.get("shift")
            prefix = f"{key(public_name(shift))}_" if isinstance(shift, str) else ""
            metrics = {f"{stage}/{prefix}{key(name)}": it for name, it in numbers(cells).items()}
            steps.append((epoch, metrics))
    return steps


def summary_run(rows: Sequence[Row]) -> Run:
    rows = list(map(without_paths, rows))
    families = families_of(rows)
    columns, lines = results_table(families)
    # A failure's cause may quote a path or a sample's name.
    public = [i for i, name in enumerate(columns) if name != "failure"]
    # A W&B column holds one type, so an infinite value cannot stay the text that the page uses.
    lines = [[float(v) if v in ("inf", "-inf") else v for v in line] for line in lines]
    evidence = Evidence(families)
    said = [*answers(evidence), *notes(evidence), *claim_findings(evidence)]
    found = [[it.tone, it.headline, it.detail] for it in said]
    jobs = {
        "jobs": {row.job.id for row in rows},
        "failed_jobs": {r.job.id for r in rows if r.failure},
    }
    return Run(
        "summary",
        "summary",
        {},
        {name: len(ids) for name, ids in jobs.items()},
        tables={
            "results": ([key(columns[i]) for i in public], [[v[i] for i in public] for v in lines]),
            "findings": (["verdict", "finding", "detail"], found),
        },
        charts=lambda: [p.page(1) for p in plan_figures(families) if p.name in MAIN_CHARTS],
    )
