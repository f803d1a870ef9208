"""A file's columns as names or as numbers, through the reader that sweeps use for tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from infogap.data.classes import folded
from infogap.data.sources.table import TableFormat, absent_values, check_suits, read_cells
from infogap.data.sources.tabular import words
from infogap.data.sources.tabular.cells import TextColumn
from infogap.data.sources.tabular.doubts import Doubts
from infogap.data.sources.tabular.header import Header
from infogap.data.sources.tabular.notation import Numbers
from infogap.data.sources.tabular.values import MARKS, as_names, read_values
from infogap.errors import InputError
from infogap.evaluate.request import Request

_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


@contextmanager
def _in_our_options() -> Iterator[None]:
    """The reader's advice names a sweep's settings."""
    try:
        yield
    except InputError as error:
        ours = re.sub(r"\bdataset\.(?=(decimal|encoding|header|label|sheet)[= ])", "--", str(error))
        raise InputError(ours) from error


class Table:
    @_in_our_options()
    def __init__(self, path: Path, request: Request) -> None:
        named = request.label or request.id or request.group or request.by
        self._form = TableFormat(
            label=named or request.models[0][1][0],
            decimal=request.decimal,
            encoding=request.encoding,
            sheet=request.sheet,
            header=None if request.header is None else request.header == "true",
        )
        check_suits(path, request.sheet, self._form.header, request.encoding)
        self.path = path
        self._cells = read_cells(path.expanduser(), self._form.label, self._form)
        self._header = Header(self._cells)
        self.header, self.notes = self._cells.names, self._cells.notes
        self.size = len(self._cells.rows)

    def place(self, row: int) -> str:
        return f"row {self._cells.rows[row] + 1:,} below the header"

    def positions(self, names: Sequence[str], option: str) -> list[int]:
        """A name may be a pattern, such as ``p_*``, or that of a column of lists."""
        found: list[int] = []
        for name in names:
            is_pattern = "*" in name and name not in self.header
            pattern = folded(name).replace("[", "[[]").replace("?", "[?]")
            fitting = [at for at, it in enumerate(self.header) if fnmatchcase(folded(it), pattern)]
            found += (is_pattern and fitting) or sorted(self._header.positions([name], option))
        return found

    def names(self, name: str, option: str) -> TextColumn:
        column = self._header.position(name, f"--{option}")
        names, doubts = as_names(self._cells.texts([column])[column]), Doubts(self._cells, None)
        words.check_errors(self._cells, column, names, doubts)
        for code in absent_values(names, option == "by")[:1]:
            cause = f"has no value ('{names.values[code]}') in {self._cells.place(names, code)}"
            doubts.add(column, cause, fix="fill it in or remove the row")
        doubts.raise_any()
        # The keys aB and Ab may be two, but the classes and the sites Yes and yes are one.
        if option == "id":
            return names
        if option == "group":
            return names.renamed(list(map(folded, names.values)))
        return words.spelled_alike(names)

    @_in_our_options()
    def numbers(self, columns: list[int]) -> np.ndarray:
        """[rows, columns], with no gaps. Infinities are left for the caller to judge."""
        cells, doubts = self._cells, Doubts(self._cells, {})
        read = Numbers(cells, columns, self._form, doubts, {})
        doubts.raise_any()
        for column in columns:
            found = read.found.get(column)
            if found is None or found.is_date or found.unit not in (None, "%"):
                cells.numbers[:, column] = self._with_infinities(column, read.decimal)
            if len(gaps := np.flatnonzero(np.isnan(cells.numbers[:, column]))):
                raise self.error(column, gaps[0], "no value", "Fill it in or remove the row.")
        return cells.numbers[:, columns]

    def error(self, column: int, row: int, what: str, advice: str) -> InputError:
        where = f"{self.path}: the column '{self.header[column]}'"
        return InputError(f"{where} has {what} in {self.place(row)}. {advice}")

    def _with_infinities(self, column: int, decimal: str | None) -> np.ndarray:
        """The logarithm of a probability of 0, which the reader takes for a word."""
        text = self._cells.texts([column])[column]
        tried = (read_values(text, mark) for mark in ([decimal] if decimal else MARKS))
        values = min(tried, key=lambda it: int(np.isinf(it).sum()))
        for code in np.flatnonzero(np.isinf(values)):
            if not _INFINITY.fullmatch(word := text.values[code].strip()):
                row = int((text.codes == code).argmax())
                raise self.error(column, row, f"'{word[:60]}'", "It must be a number.")
            values[code] = float(word)
        return values[text.codes]
