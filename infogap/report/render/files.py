"""A report's files: figures drawn side by side, and nothing of the user's replaced."""

import gc
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from joblib import cpu_count

from infogap.processes import run_each
from infogap.report.charts.chart import Chart, Panel
from infogap.store.files import read_json
from infogap.store.ledger import Ledger, is_signed

_SUFFIXES = (".png", ".pdf")
_MOST_PROCESSES = 16


class ReportFiles:
    """``report.html`` and ``figures/`` in one folder."""

    def __init__(self, destination: Path) -> None:
        self._destination = destination
        self.figures = destination / "figures"
        self._record = self.figures / ".infogap.json"
        self._ledger = Ledger(self._record, self._signed)

    def own_figures(self, pattern: str = "*") -> list[Path]:
        return list(filter(self._ledger.owns, sorted(self.figures.glob(pattern))))

    def has_later_pages(self) -> bool:
        return any(re.search(r"_page_\d", file.name) for file in self.own_figures("*_page_*"))

    def write_figures(self, charts: Sequence[Chart]) -> list[Chart]:
        """Each as ``<name>.png`` and ``<name>.pdf``. Returns them under the names that they got."""
        charts = [
            replace(chart, name=self._ledger.free_stem(self.figures / chart.name, _SUFFIXES).name)
            for chart in charts
        ]
        processes = max(1, min(cpu_count(), len(charts), _MOST_PROCESSES))
        largest_first = sorted(charts, key=_count_plots, reverse=True)
        drawn = run_each(_draw, [(chart,) for chart in largest_first], processes)
        contents = {self.figures / name: it for files in drawn for name, it in files.items()}
        self._ledger.remove(set(self.figures.glob("*")) - set(contents))
        self._ledger.write(contents)
        return charts

    def write_page(self, html: str) -> Path:
        page = self._ledger.free_stem(self._destination / "report", [".html"]).with_suffix(".html")
        self._ledger.remove(set(self._destination.glob("report*.html")) - {page})
        self._ledger.write({page: html.encode(errors="backslashreplace")})
        return page

    def _signed(self) -> list[Path]:
        """The first release listed its figures' names. One that it did not list is a copy."""
        try:
            listed = set(read_json(self._record)["figures"])
        except (OSError, KeyError, TypeError):
            listed = set()
        figures = [file for file in self.figures.glob("*") if file.stem in listed]
        return list(filter(is_signed, [self._destination / "report.html", *figures]))


def _count_plots(chart: Chart) -> int:
    return sum(len(cell.plots) for row in chart.rows for cell in row if isinstance(cell, Panel))


def _draw(chart: Chart) -> dict[str, bytes]:
    # Imported here, so that only the processes that draw pay for matplotlib.
    from infogap.report.render.layout import draw_chart
    from infogap.report.style import render_figure

    gc.disable()  # Collections find nothing until the figure is done, and cost a sixth of its time.
    try:
        figure = draw_chart(chart)
        return {f"{chart.name}.{kind}": render_figure(figure, kind) for kind in ("pdf", "png")}
    finally:
        gc.enable()
