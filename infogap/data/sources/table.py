"""A table with one row a sample: CSV, TSV, Excel or Parquet."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from infogap.data import copies, limits
from infogap.data.classes import folded, natural_order, tidy
from infogap.data.source import Column, Samples, Source
from infogap.data.sources.tabular import words, workbook
from infogap.data.sources.tabular.cells import Cells, TextColumn
from infogap.data.sources.tabular.delimited import read_text
from infogap.data.sources.tabular.doubts import Doubts, as_list
from infogap.data.sources.tabular.header import (
    Header,
    check_is_header,
    column_names,
    numbered_names,
)
from infogap.data.sources.tabular.inputs import Inputs, read_known_columns
from infogap.data.sources.tabular.notation import Notation
from infogap.data.sources.tabular.parquet import read_parquet
from infogap.data.sources.tabular.values import MISSING, as_names
from infogap.errors import InputError

PARQUET = (".parquet", ".pq")


@dataclass(frozen=True, kw_only=True)
class TableFormat(Notation):
    """How the training file was read, and so how further files are."""

    label: str
    group: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    literal_label: bool = False  # whether NA is a class, and a and A are two
    missing_label: str | None = None
    header: bool | None = None
    width: int | None = None  # of a file with no header


def read_table(
    path: str,
    label: str,
    group: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    date_order: str | None = None,
    header: bool | None = None,
    missing_label: str | None = None,
) -> Source:
    check_suits(Path(path), sheet, header, encoding)
    if header is False and str(label).isdecimal():
        label = f"column{label}"
    form = TableFormat(
        label=str(label),
        group=group,
        decimal=decimal,
        date_order=date_order,
        encoding=encoding,
        sheet=sheet,
        missing_label=missing_label,
        header=header,
    )
    cells = read_cells(Path(path), form.label, form)
    names = Header(cells)
    given = {"ignore": ignore, "categorical": categorical, "numeric": numeric}
    given = {key: as_list(value) for key, value in given.items()}
    ignored, as_categories, as_numbers = (
        names.positions(value, f"dataset.{key}") for key, value in given.items()
    )
    if names.position(label, "dataset.label") in as_numbers:
        raise InputError("dataset.numeric names the label, whose values are classes.")
    if both := as_categories & as_numbers:
        raise InputError(
            f"'{cells.names[min(both)]}' is in dataset.categorical and dataset.numeric. Choose one."
        )
    doubts = Doubts(cells, given if group is not None else {**given, "group": []})
    form = replace(form, literal_label=names.position(label, "dataset.label") in as_categories)
    labels, groups, special = labels_and_groups(cells, names, form, doubts)
    # Sorted by name, so that the order of the columns does not change a result.
    candidates = sorted(
        set(range(len(cells.names))) - ignored - set(special),
        key=lambda column: natural_order(cells.names[column]),
    )
    inputs = Inputs(cells, candidates, as_categories, as_numbers, form, doubts)
    y = (labels if form.literal_label else words.spelled_alike(labels)).codes
    links = inputs.leave_out_what_is_no_input(y, groups.codes if groups else None)
    width = len(cells.names) if header is False else None
    form = replace(form, usual_decimal=inputs.decimal, width=width)
    columns = list(inputs.columns.values())
    samples = _samples(cells, cells.numbers[:, list(inputs.columns)], labels, groups)
    return Source(
        replace(samples, links=copies.joined(*links)) if links else samples,
        label=Path(path).name,
        classes=sorted(labels.values, key=natural_order) if form.literal_label else None,
        notes=cells.notes + inputs.notes,
        columns=columns,
        read_like=partial(read_test_table, columns=columns, form=form),
        reading=asdict(form),
    )


def read_test_table(
    path: Path, columns: Sequence[Column], form: TableFormat
) -> tuple[Samples, list[str]]:
    cells = read_cells(path, form.label, form)
    doubts = Doubts(cells, {})
    labels, groups, _ = labels_and_groups(cells, Header(cells), form, doubts)
    x, notes = read_known_columns(cells, columns, form, doubts)
    return _samples(cells, x, labels, groups), cells.notes + notes


def read_new_inputs(data: object, columns: Sequence[Column], form: TableFormat) -> np.ndarray:
    """The values of ``columns`` in a file or a DataFrame, which need not have the label."""
    if isinstance(data, str | Path):
        form = replace(form, header=form.header is not False)  # no label here to mistake
        cells = read_cells(Path(data), columns[0].name, form)
    elif isinstance(data, pd.DataFrame):
        if data.empty:
            raise InputError("The DataFrame has no rows, or no columns.")
        names = column_names([tidy(str(name)) for name in data.columns], "The DataFrame")
        cells = Cells("The DataFrame", names, data.set_axis(range(len(names)), axis=1))
    else:
        raise InputError(
            f"Columns go by name: give a file or a DataFrame, not {type(data).__name__}."
        )
    return read_known_columns(cells, columns, form, Doubts(cells, None))[0]


def check_suits(
    path: Path, sheet: str | None, header: bool | None, encoding: str = "utf-8"
) -> None:
    if sheet is not None and path.suffix.lower() not in workbook.SUFFIXES:
        raise InputError(f"dataset.sheet does not suit {path}, which is no spreadsheet.")
    if header is False and path.suffix.lower() in PARQUET:
        raise InputError(f"dataset.header=false does not suit {path}, whose columns have names.")
    if encoding != "utf-8" and path.suffix.lower() in (*PARQUET, *workbook.SUFFIXES):
        raise InputError(f"dataset.encoding does not suit {path}, which is no text file.")


def read_cells(path: Path, known: str, form: TableFormat) -> Cells:
    """``known`` is a column that the table must have, by which its header is found."""
    if not path.is_file():
        raise InputError(f"{path} is no file, but a table must be one.")
    limits.check_limit(path, path.stat().st_size, limits.MAX_TABLE_BYTES, "bytes")
    if (suffix := path.suffix.lower()) in PARQUET:
        cells = read_parquet(path)
    else:
        if suffix in workbook.SUFFIXES:
            cells = workbook.read_workbook(path, known, form.header, form.sheet)
        else:
            cells = read_text(path, known, form.header, form.encoding, form.decimal)
        if form.header is None:
            check_is_header(cells, known)
        elif form.width not in (None, len(cells.names)):
            names = [it for it in numbered_names(form.width or 0) if it != folded(form.label)]
            if len(cells.names) != len(names):
                raise InputError(
                    f"{path} has {len(cells.names):,} columns. With no header it needs the "
                    f"training file's {form.width:,}, or those without the label."
                )
            cells.names = names
    if not len(cells.rows):
        raise InputError(f"{path} has no rows.")
    cells.names = column_names(cells.names, path)
    return cells


def labels_and_groups(
    cells: Cells, header: Header, form: TableFormat, doubts: Doubts
) -> tuple[TextColumn, TextColumn | None, list[int]]:
    """The label and the group of each row, and the columns that they are in."""
    places = [header.position(form.label, "dataset.label")]
    if form.group is not None:
        places.append(header.position(form.group, "dataset.group"))
        if places[0] == places[1]:
            raise InputError("dataset.group and dataset.label must be different columns.")
    if form.missing_label == "drop":
        labels = as_names(cells.texts(places)[places[0]])
        absent = np.isin(labels.codes, absent_values(labels, form.literal_label))
        if absent.all():
            raise InputError(f"{cells.subject} has no row with a label.")
        if absent.any():
            cells.notes.append(f"Rows with no label are left out: {absent.sum():,}.")
            cells.keep(~absent)
    found = [as_names(text) for text in cells.texts(places).values()]
    for place, names in zip(places, found, strict=True):
        is_label = place == places[0]
        if not (is_literal := is_label and form.literal_label):
            words.check_errors(cells, place, names, doubts)
        for code in absent_values(names, is_literal)[:1]:
            name = names.values[code]
            options = ["missing_label=drop", *["categorical"] * bool(name)] * is_label
            cause = f"has no value ('{name}') in {cells.place(names, code)}"
            doubts.add(place, cause, *options, fix="fill it in or remove the row")
    groups = found[1].renamed(list(map(folded, found[1].values))) if found[1:] else None
    return found[0], groups, places


def absent_values(names: TextColumn, is_literal: bool) -> list[int]:
    """The values that stand for no value. Among words, None and - can be real classes."""
    among_words = any(name[:1].isalpha() and name.lower() not in MISSING for name in names.values)
    absent = {""} if is_literal else MISSING - {"none", "-"} if among_words else MISSING
    return [code for code, name in enumerate(names.values) if name.lower() in absent]


def _samples(cells: Cells, x: np.ndarray, labels: TextColumn, groups: TextColumn | None) -> Samples:
    def per_row(column: TextColumn) -> np.ndarray:
        # Objects share their text. In an array of text, every row would be as long as the longest.
        return np.array(column.values, dtype=object)[column.codes]

    return Samples(x, per_row(labels), cells.rows, per_row(groups) if groups else None)
