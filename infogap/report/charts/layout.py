"""Panels arranged in rows and pages. A panel is built only if its page is drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from infogap.report.charts.chart import Chart, Panel, Picture
from infogap.report.wording import some

JPEG_COPY = "cifar10-jpeg-copy"
_CELLS_A_PAGE = 6

Item = TypeVar("Item")


@dataclass(frozen=True)
class Cell:
    build: Callable[[], Panel | Picture]
    shifts: Sequence[str] = ()
    """Those that it shows."""


@dataclass(frozen=True)
class Plan:
    """A figure, which takes several pages if it has many panels."""

    name: str
    title: str
    caption: str
    cells: Sequence[Cell]
    shifts: Sequence[str] = ()
    """Those that a reader would look for. A page's caption names any that it lacks."""
    section: str = "details"

    @property
    def pages(self) -> int:
        return -(-len(self.cells) // _CELLS_A_PAGE)

    def page(self, number: int) -> Chart:
        """Pages count from 1, and the first has the plain name."""
        cells = chunks(self.cells, _CELLS_A_PAGE)[number - 1]
        built = [cell.build() for cell in cells]
        # Two shifts take a column each.
        in_pairs = len(cells) == 4 or (len(cells) == 6 and _alternate(cells))
        name = self.name if number == 1 else f"{self.name}_page_{number}"
        title = self.title if self.pages == 1 else f"{self.title} ({number} of {self.pages})"
        from_copy = any(JPEG_COPY in cell.title for cell in built)
        footnote = f"{JPEG_COPY} is a JPEG-compressed copy of CIFAR-10, not the original."
        caption = " ".join([self.caption, *self._left_out(cells)])
        rows = chunks(built, 2 if in_pairs else 3)
        return Chart(name, title, caption, rows, footnote if from_copy else "", self.section)

    def _left_out(self, cells: Sequence[Cell]) -> list[str]:
        here, anywhere = (
            {it for cell in part for it in cell.shifts} for part in (cells, self.cells)
        )
        lacking = {
            "On other pages of this figure": [it for it in self.shifts if it in anywhere - here],
            "Nothing to draw for": [it for it in self.shifts if it not in anywhere],
        }
        return [f"{text}: {some(shifts, 20)}." for text, shifts in lacking.items() if shifts]


def _alternate(cells: Sequence[Cell]) -> bool:
    shifts = [cell.shifts for cell in cells]
    return shifts[0] != shifts[1] and shifts == shifts[:2] * (len(cells) // 2)


def chunks(items: Sequence[Item], size: int) -> list[list[Item]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
