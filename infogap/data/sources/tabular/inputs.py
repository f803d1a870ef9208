"""A table's columns as inputs: those of a training file, and the same ones in a further file."""

from collections.abc import Sequence

import numpy as np

from infogap.data.classes import matcher
from infogap.data.source import Column, listing
from infogap.data.sources.tabular import words
from infogap.data.sources.tabular.cells import Cells, TextColumn
from infogap.data.sources.tabular.doubts import Doubts
from infogap.data.sources.tabular.header import Header
from infogap.data.sources.tabular.notation import Notation, Numbers
from infogap.data.sources.tabular.roles import Roles
from infogap.data.sources.tabular.units import CLOCKS
from infogap.data.sources.tabular.values import DATE_ORDERS, MARKS, as_names, read_values
from infogap.errors import InputError

UNSEEN = -1  # the position of a category that the training file lacks


class Inputs:
    """Puts each candidate's values in ``cells.numbers``. ``columns`` says what each has become."""

    def __init__(
        self,
        cells: Cells,
        candidates: list[int],
        as_categories: set[int],
        as_numbers: set[int],
        notation: Notation,
        doubts: Doubts,
    ) -> None:
        self._cells, self._doubts = cells, doubts
        self._settled = as_categories.union(as_numbers, *cells.vectors.values())
        self.notes: list[str] = []
        undecided = [column for column in candidates if column not in as_categories]
        insisted = {column: Column(cells.names[column]) for column in as_numbers}
        numbers = Numbers(cells, undecided, notation, doubts, insisted)
        self.decimal = numbers.decimal
        texts = numbers.words | cells.texts([it for it in candidates if it in as_categories])
        self._respelled = []
        for column, text in texts.items():
            names = written = as_names(text)
            if column not in as_categories:
                words.check_genotypes(cells, column, names, doubts)
                words.check_words(cells, column, text, doubts, column in as_numbers)
                names = words.spelled_alike(names)
            if len(names.values) < len(written.values):
                self._respelled.append(column)
            categories = tuple(sorted(filter(None, names.values)))
            cells.numbers[:, column] = _category_positions(names, categories)
            numbers.found[column] = Column(cells.names[column], categories)
        self.columns = {column: numbers.found[column] for column in candidates}

    def leave_out_what_is_no_input(
        self, y: np.ndarray, groups: np.ndarray | None
    ) -> list[np.ndarray]:
        """Returns the groupings of rows that the columns left out call for."""
        judge = Roles(self._cells.numbers, self.columns, self._settled, y, groups, self._doubts)
        notes = judge.notes()
        self.columns = {at: it for at, it in self.columns.items() if at not in judge.left_out}
        if not self.columns:
            raise InputError(
                " ".join([f"{self._cells.subject} has no column to predict from.", *notes])
            )
        self.notes = [self._summary(), *notes]
        if respelled := [self.columns[it].name for it in self._respelled if it in self.columns]:
            self.notes.append(
                f"Words that differ only in case or spacing are one in {listing(respelled)}. "
                "dataset.categorical keeps a column's words apart."
            )
        return judge.links

    def _summary(self) -> str:
        kinds: dict[str, list[str]] = {}
        for column in self.columns.values():
            kind = "dates" if column.is_date else "categories" if column.categories else "numbers"
            if column.date_order or column.unit:
                kind += f" ({(column.date_order or '').replace('_', ' ') or column.unit})"
            kinds.setdefault(kind, []).append(column.name)
        parts = [f"{kind}: {listing(it)}" for kind, it in sorted(kinds.items(), reverse=True)]
        return f"Columns read as {'. As '.join(parts)}."


def read_known_columns(
    cells: Cells, columns: Sequence[Column], notation: Notation, doubts: Doubts
) -> tuple[np.ndarray, list[str]]:
    """The values of ``columns``, found by name, each read as the training file's was."""
    header = Header(cells)
    places = {header.position(column.name): column for column in columns}
    for name, elements in cells.vectors.items():
        if elements[0] in places and elements[-1] not in places:
            raise InputError(
                f"{cells.subject}: the lists in '{name}' have {len(elements):,} numbers, more "
                "than those of the training data."
            )
    numeric = [place for place, column in places.items() if column.categories is None]
    numbers = Numbers(cells, numeric, notation, doubts, places)
    for place in numeric:
        if place in numbers.words or not np.isnan(cells.numbers[:, place]).all():
            _check_like_training(cells, place, numbers.found.get(place), places[place], doubts)
    notes = []
    for place, text in cells.texts([it for it in places if places[it].categories]).items():
        names = as_names(text)
        cells.numbers[:, place] = _category_positions(names, places[place].categories or ())
        if (unseen := np.unique(names.codes[cells.numbers[:, place] == UNSEEN])).size:
            new = [names.values[code] for code in unseen]
            words.check_errors(cells, place, names, doubts)
            notes.append(
                f"New in '{cells.names[place]}', so read as none of its categories: "
                f"{listing(new, 3)}."
            )
    doubts.raise_any()
    return cells.numbers[:, list(places)], notes


def _check_like_training(
    cells: Cells, place: int, found: Column | None, trained: Column, doubts: Doubts
) -> None:
    if found is not None and found.is_date == trained.is_date:
        # A bare 5 is 5 kg, but could be 5% or 500%.
        is_bare = found.unit is None and trained.unit not in ("%", *CLOCKS)
        if found.unit == trained.unit or is_bare or not cells.numbers[:, place].any():
            return
    text = cells.texts([place])[place]
    tried = [read_values(text, it) for it in (DATE_ORDERS if trained.is_date else MARKS)]
    wrong = int(np.isinf(min(tried, key=lambda it: np.isinf(it).sum())).argmax())
    wanted = "dates such as 2024-01-31" if trained.is_date else "numbers"
    wanted += f" in {trained.unit}" if trained.unit else ""
    cause = f"has '{text.values[wrong][:60]}' in {cells.place(text, wrong)}"
    doubts.add(place, f"{cause}, but the training data have {wanted} there", fix="correct it")


def _category_positions(names: TextColumn, categories: Sequence[str]) -> np.ndarray:
    position = matcher(categories)
    found = [position(name) if name else np.nan for name in names.values]
    return np.array([UNSEEN if it is None else it for it in found], dtype=np.float64)[names.codes]
