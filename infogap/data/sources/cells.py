"""A table file as a header and cells. DuckDB reads text and Parquet, and calamine reads Excel."""

import contextlib
import csv
import gzip
import io
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np

from infogap.data import limits
from infogap.data.sources import workbook
from infogap.data.sources.header import SEARCHED_ROWS, column_names, find_header, no_header
from infogap.errors import InputError

_NO_NETWORK = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# NaN for an empty cell, and infinity for one that needs a closer look. DuckDB reads 1_2 as 12.
_PLAIN_NUMBER = """
    CASE WHEN {0} IS NULL THEN 'nan'::DOUBLE WHEN contains({0}, '_') THEN 'inf'::DOUBLE
    ELSE least(coalesce(try_cast({0} AS DOUBLE), 'inf'::DOUBLE), 'inf'::DOUBLE) END
"""
_COLUMNS_A_QUERY = 2_000


@dataclass(frozen=True)
class TextColumn:
    """A column's distinct texts, and for each row the position of its own."""

    values: list[str]
    codes: np.ndarray

    def row_of(self, value: int) -> str:
        return f"row {int((self.codes == value).argmax()) + 1:,} below the header"


class Cells:
    """The rows below the header, less those with nothing in them.

    ``numbers`` is ``[rows, columns]``. It is exact for the ``plain`` columns, which hold nothing
    but numbers such as -1.5e3 and empty cells. The others are read with `texts`.
    """

    def __init__(self, path: Path, database: duckdb.DuckDBPyConnection) -> None:
        self.path, self._database = path, database
        self.separator: str | None = None  # None where the file has numbers of its own
        self.names: list[str] = []
        self.notes: list[str] = []

    def texts(self, columns: Sequence[int]) -> dict[int, TextColumn]:
        found = {}
        for start in range(0, len(columns), _COLUMNS_A_QUERY):
            some = columns[start : start + _COLUMNS_A_QUERY]
            select = ", ".join(f"coalesce(c{column}::VARCHAR, '')" for column in some)
            fetched = self._database.sql(f"SELECT {select} FROM {self._table}").fetchnumpy()
            for column, cells in zip(some, fetched.values(), strict=True):
                texts = cells[self._filled].tolist()
                codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
                rows = np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts))
                found[column] = TextColumn(list(codes), rows)
        return found

    def _load(self, table: str, names: Sequence[str], rows: int) -> None:
        self.names, self._table = column_names(names, self.path), table
        limits.check_table(self.path, rows, len(names))
        # One long column of cells, because DuckDB plans an expression for each column slowly.
        row = ", ".join(f"c{column}::VARCHAR" for column in range(len(names)))
        cells = f"SELECT unnest([{row}]) AS cell FROM {table}"
        query = f"SELECT {_PLAIN_NUMBER.format('cell')} AS number FROM ({cells})"
        numbers = self._database.sql(query).fetchnumpy()["number"]
        numbers = np.asarray(numbers).reshape(-1, len(names))
        self._filled = ~np.isnan(numbers).all(1)
        self.numbers = numbers if self._filled.all() else numbers[self._filled]
        self.plain = ~np.isinf(self.numbers).any(0)
        if not len(self.numbers):
            raise InputError(f"{self.path} has no rows below its header.")

    def load_parquet(self, scratch: Path) -> None:
        file = scratch / "table.parquet"  # DuckDB would take brackets in a name for a pattern
        try:
            file.symlink_to(self.path.absolute())
        except OSError:
            shutil.copyfile(self.path, file)
        source = _quoted(file)
        [(rows,)] = self._database.sql(f"SELECT count(*) FROM read_parquet({source})").fetchall()
        sizes = f"SELECT coalesce(sum(total_uncompressed_size), 0) FROM parquet_metadata({source})"
        _check_bytes(self.path, self._database.sql(sizes).fetchall()[0][0])
        names = self._database.sql(f"FROM read_parquet({source})").columns
        aliases = ", ".join(f"c{column}" for column in range(len(names)))
        self._load(f"read_parquet({source}) AS t({aliases})", names, rows)

    def load_lines(self, lines: Iterator[str], known: str, separator: str, scratch: Path) -> None:
        """Read delimited text whose header is the row that has the column ``known``."""
        top = list(itertools.islice(lines, SEARCHED_ROWS))
        parser = csv.reader(top, delimiter=separator, skipinitialspace=separator != " ")
        rows = [(row, parser.line_num) for row in parser]
        position = find_header([row for row, _ in rows], known)
        if position is None:
            raise no_header(self.path, [row for row, _ in rows], known)
        names, skipped = rows[position]
        if above := sum(any(cell.strip() for cell in row) for row, _ in rows[:position]):
            self.notes.append(f"Rows above the header are not used: {above}.")
        file, count, size = scratch / "table.csv", 0, 0
        body = itertools.chain(top[skipped:], lines)
        with file.open("w", encoding="utf-8", newline="") as copy:
            copy.write("\n" * skipped)  # so that DuckDB's messages count lines as the file does
            while block := list(itertools.islice(body, 1_000)):
                size += copy.write("".join(block))
                count += len(block)
                _check_bytes(self.path, size)
                limits.check_table(self.path, count, len(names))
        columns = ", ".join(f"c{column}: 'VARCHAR'" for column in range(len(names)))
        self._load(
            f"read_csv({_quoted(file)}, auto_detect=false, header=false, columns={{{columns}}}, "
            f"delim={_quoted(separator)}, quote='\"', escape='\"', new_line='\\n')",
            names,
            count,
        )

    def load_text(self, known: str, encoding: str, scratch: Path) -> None:
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        # utf-8-sig is UTF-8 that allows a byte-order mark.
        with opener(
            self.path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding
        ) as f:
            lines = _checked_lines(f, self.path)
            top = list(itertools.islice(lines, SEARCHED_ROWS))
            self.separator = self._separator(top, scratch)
            self.load_lines(itertools.chain(top, lines), known, self.separator, scratch)

    def _separator(self, top: list[str], scratch: Path) -> str:
        if not "".join(top).strip():
            raise InputError(f"{self.path} is empty.")
        sample = scratch / "top.csv"
        sample.write_text("".join(top), encoding="utf-8", newline="")
        options = "all_varchar=true, strict_mode=false, ignore_errors=true"
        query = f"SELECT Delimiter FROM sniff_csv({_quoted(sample)}, {options})"
        return self._database.sql(query).fetchall()[0][0]


@contextlib.contextmanager
def open_cells(path: Path, known: str, encoding: str, sheet: str | None) -> Iterator[Cells]:
    """``known`` is a column that the table must have, by which its header is found."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a table is one file.")
    _check_bytes(path, path.stat().st_size)
    suffix = path.suffix.lower()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        with duckdb.connect(config={**_NO_NETWORK, "temp_directory": folder}) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            cells = Cells(path, database)
            with _explained(path, encoding):
                if suffix in (".parquet", ".pq"):
                    cells.load_parquet(scratch)
                elif suffix in workbook.SUFFIXES:
                    rows = workbook.read_sheet(path, known, sheet)
                    cells.load_lines(_as_lines(rows), known, ",", scratch)
                else:
                    cells.load_text(known, encoding, scratch)
            yield cells


@contextlib.contextmanager
def _explained(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
            "dataset.encoding=cp1252 or dataset.encoding=utf-16."
        ) from error
    except (duckdb.Error, csv.Error, OSError, EOFError) as error:
        # The advice that ends DuckDB's messages is about options that would drop rows.
        lines = str(error).split("Possible")[0].split("LINE 1")[0].splitlines()
        cause = "; ".join(line.strip()[:120] for line in lines if line.strip())
        raise InputError(
            f"Cannot read {path}: {cause.removeprefix('Invalid Input Error: ')}"
        ) from error


def _checked_lines(text: io.TextIOBase, path: Path) -> Iterator[str]:
    """The file's lines, with those that hold only spaces and separators made empty."""
    while line := text.readline(limits.MAX_LINE_LENGTH + 1):
        if len(line) > limits.MAX_LINE_LENGTH:
            raise InputError(f"{path} has a line of over {limits.MAX_LINE_LENGTH:,} characters.")
        yield line if line.lstrip(" \t,;\n") else "\n"


def _as_lines(rows: Iterable[list[str]]) -> Iterator[str]:
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(" ".join(cell.split()) for cell in row)
        yield line.getvalue()


def _check_bytes(path: Path, size: int) -> None:
    limits.check_limit(path, size, limits.MAX_TABLE_BYTES, "bytes or more")


def _quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
