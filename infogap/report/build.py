"""Write a report: report.html, with figures/ and its tables beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from infogap.report.charts.catalogue import plan_figures
from infogap.report.curves import families_of
from infogap.report.evidence import Evidence
from infogap.report.exports import write_tables
from infogap.report.latex import latex_table
from infogap.report.model_tables import main_caption, main_table, main_title
from infogap.report.origins import with_origins
from infogap.report.page import Contents, render_page
from infogap.report.render.files import ReportFiles
from infogap.store.files import DamagedFileError
from infogap.store.folder import OutputFolder
from infogap.store.job import JobFolder
from infogap.store.results import Row, read_rows
from infogap.store.warning import warn


def write_report(
    folders: Sequence[OutputFolder],
    destination: Path | None = None,
    rows: Sequence[Row] | None = None,
    *,
    all_figures: bool = False,
) -> Path:
    """Returns the page's path. ``destination`` is a folder, by default the first of ``folders``.

    ``rows`` saves reading the folders again. Only the first page of each figure is drawn unless
    ``all_figures`` is set, so that a large sweep's report takes little longer than a small one's.
    Where an earlier report drew later pages, they are all drawn again.
    """
    paths = [folder.path for folder in folders]
    destination = destination or paths[0]
    files = ReportFiles(destination)
    all_figures = all_figures or files.has_later_pages()
    every_row = with_origins(read_rows(folders) if rows is None else rows, paths)
    rows, unreadable = _drawable(every_row)
    families = families_of(rows)
    plans = plan_figures(families)
    charts = [
        plan.page(number)
        for plan in plans
        for number in range(1, (plan.pages if all_figures else 1) + 1)
    ]
    charts = files.write_figures(charts)
    planned = [job for folder in folders for job in folder.jobs()]
    damaged = unreadable | {job.id: cause for job in planned if (cause := job.damage())}
    evidence = Evidence(families)
    main = main_table(evidence)
    latex = latex_table(main, f"{main_title(evidence)} {main_caption(evidence)}") if main else None
    contents = Contents(
        folders=paths,
        rows=rows,
        evidence=evidence,
        main=main,
        unfinished=len({job.id for job in planned} - {row.job.id for row in rows} - set(damaged)),
        damaged=damaged,
        charts=charts,
        pages_left_out=sum(plan.pages for plan in plans) - len(charts),
        files=write_tables(destination, paths, every_row, latex),
    )
    return files.write_page(render_page(contents, files.figures))


def _drawable(rows: Sequence[Row]) -> tuple[list[Row], dict[str, str]]:
    """Figures read the curves and the losses, so a row is left out if those are damaged.

    Returns the other rows, and what is wrong with each such job.
    """
    unreadable = {}

    def reads(job: JobFolder, read: Callable[..., object], *arguments: str) -> bool:
        try:
            read(*arguments)
        except OSError as error:
            warn(error)
            if isinstance(error, DamagedFileError):
                unreadable[job.id] = f"{error.path.relative_to(job.path).as_posix()} is damaged"
            return False
        return True

    jobs = dict.fromkeys(row.job for row in rows)
    for job in jobs:
        reads(job, job.validation)  # without it, λ is chosen by the validation risks alone
    whole = {job for job in jobs if not job.trained or reads(job, job.curves)}
    kept = [
        row
        for row in rows
        if row.job in whole and (row.failure or reads(row.job, row.job.losses, row.id))
    ]
    return kept, unreadable


def main_figures(folder: OutputFolder) -> list[Path]:
    """The picture to look at first, under whichever name it got, if there is one."""
    files = ReportFiles(folder.path)
    names = ("results_against_lambda", "results_against_", "gap_against_n")
    found = [path for name in names for path in files.own_figures(f"{name}*.png")]
    return sorted(found, key=lambda path: path.stem.startswith(("results_against_shift", "gap")))[
        :1
    ]
