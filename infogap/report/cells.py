"""A table as plain text, which the page, the terminal and LaTeX each set in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from string import ascii_lowercase


@dataclass(frozen=True)
class Cell:
    text: str = ""
    small: str = ""
    """An interval or a remark, under the text."""
    tone: str = ""
    doubts: Sequence[str] = ()
    """Why the cell should not be taken at face value. Each becomes a footnote."""


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    lines: Sequence[Sequence[Cell]]
    """Each starts with its name. A line of one cell is the title of those under it."""

    def __bool__(self) -> bool:
        return bool(self.lines)

    @cached_property
    def footnotes(self) -> dict[str, str]:
        """Each doubt's letter."""
        doubts = (doubt for line in self.lines for cell in line for doubt in cell.doubts)
        letters = (letter * times for times in count(1) for letter in ascii_lowercase)
        return dict(zip(dict.fromkeys(doubts), letters, strict=False))

    def marks(self, cell: Cell) -> str:
        return ",".join(sorted(self.footnotes[doubt] for doubt in cell.doubts))

    def without_empty_columns(self) -> "Table":
        full = [line for line in self.lines if len(line) > 1]
        kept = [i for i in range(len(self.headings)) if any(line[i].text for line in full)]
        lines = [[line[i] for i in kept] if len(line) > 1 else line for line in self.lines]
        return replace(self, headings=[self.headings[i] for i in kept], lines=lines)


def by_model(
    headings: Sequence[str], models: Sequence[tuple[Cell, Sequence[Sequence[Cell]]]]
) -> Table:
    """Each model's name, and its lines, which start with their test set.

    If all have the same one, the first heading names it, and a model takes a single line.
    """
    tests = {(line[0].text, line[0].small) for _, lines in models for line in lines}
    if len(tests) == 1:
        test = ", ".join(filter(None, tests.pop()))
        lines = [[name, *line[1:]] for name, own in models for line in own]
        table = Table([f"Model (on {test})", *headings], lines)
    else:
        lines = [list(line) for name, own in models if own for line in ([name], *own)]
        table = Table(["Model and test set", *headings], lines)
    return table.without_empty_columns()
