"""Images whose labels stand in a table, which names each by its path, its file name or its id."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from infogap.data import limits
from infogap.data.classes import tidy
from infogap.data.source import listing
from infogap.data.sources.folder_layout import split_named
from infogap.data.sources.folder_tree import Folder, is_image
from infogap.data.sources.table import TableFormat, labels_and_groups, read_cells
from infogap.data.sources.tabular.cells import Cells, TextColumn
from infogap.data.sources.tabular.doubts import Doubts
from infogap.data.sources.tabular.header import Header
from infogap.errors import InputError


class LabelTable:
    """Matches the rows of a table with the images at any depth below ``root``."""

    def __init__(self, root: Path, file_column: str | None, **settings: Any) -> None:
        """``settings`` are those of `TableFormat`."""
        form = TableFormat(**settings)
        self.root, self._file_column = root, file_column
        self._form = replace(form, label=self._column(form.label, form))
        self._files = list(filter(is_image, Folder(root).files()))
        limits.check_limit(root, len(self._files), limits.MAX_SAMPLES, "images")
        if not self._files:
            raise InputError(f"{root} holds no images.")
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._by_number: dict[str, list[str]] = defaultdict(list)
        for file in self._files:
            path = tidy(f"{root.name}/{file}")
            for ending in (*_endings(path), *_endings(path.rpartition(".")[0])):
                self._by_ending[ending].append(file)
            if (stem := Path(file).stem).isdecimal():  # a spreadsheet turns the id 0012 into 12
                self._by_number[stem.lstrip("0")].append(file)

    def read(self, path: Path) -> tuple[pd.DataFrame, list[str]]:
        """Each image's ``file``, ``label`` and perhaps ``group``, in the order of the files."""
        cells = read_cells(path, self._form.label, self._form)
        header, doubts = Header(cells), Doubts(cells, {})
        labels, groups, places = labels_and_groups(cells, header, self._form, doubts)
        doubts.raise_any()
        if self._file_column is None:
            column = self._find_column(cells, places[0])
        else:
            name = self._column(self._file_column, self._form)
            column = header.position(name, "dataset.file_column")
        columns = {"file": self._matched(cells, column), "label": labels, "group": groups}
        rows = pd.DataFrame(
            {key: np.array(it.values, object)[it.codes] for key, it in columns.items() if it}
        )
        distinct = rows.drop_duplicates().sort_values("file")
        if len(twice := distinct["file"][distinct["file"].duplicated()].unique()):
            raise InputError(
                f"{path} gives more than one label or group to {listing(twice, 3)}. Keep one row "
                "for each image."
            )
        repeats = len(rows) - len(distinct)
        note = f"Rows that repeat an image with its label count once ({repeats:,} in all)."
        return distinct, cells.notes + [note] * bool(repeats)

    def unlisted(self, listed: Iterable[str], path: Path) -> list[str]:
        """Notes on the images with no row. A whole folder of them is a competition's test set."""
        listed = set(listed)
        folders = {_folder(file) for file in listed}
        left = [file for file in self._files if file not in listed]
        beside = [file for file in left if _folder(file) in folders]
        if beside and self._form.missing_label != "drop":
            raise InputError(
                f"{path} has no row for {listing(beside, 3)} in {self.root}. Add their labels, or "
                "leave them out with dataset.missing_label=drop."
            )
        note = f"Images with no label in {path.name} are left out: {listing(left, 3)}."
        return [note] if left else []

    @staticmethod
    def published_split(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        """The training and the test rows, if every image lies below a folder named for a split."""
        folders = rows["file"].map(_folder)
        roles = folders.map({it: _split_of(it) for it in folders.unique()})
        held_out = next((it for it in ("test", "val") if (roles == it).any()), None)
        if roles.isna().any() or held_out is None or not (roles == "train").any():
            return rows, rows[:0], []
        is_test = roles == held_out
        note = f"The images in {listing(folders[is_test].unique(), 3)} are the test set."
        return rows[~is_test], rows[is_test], [note]

    @staticmethod
    def _column(name: object, form: TableFormat) -> str:
        return f"column{name}" if form.header is False and str(name).isdecimal() else str(name)

    def _named_by(self, cell: str) -> list[str]:
        name = tidy(cell).replace("\\", "/").removeprefix("./")
        if name in self._by_ending:
            return self._by_ending[name]
        if name.isdecimal():
            return self._by_number.get(name.lstrip("0"), [])
        # A path from another machine counts if it ends in a folder and all of the path below root.
        for ending in _endings(name)[1:-1]:
            files = self._by_ending.get(ending, [])
            if whole := [it for it in files if it.count("/") <= ending.count("/")]:
                return whole
        return []

    def _find_column(self, cells: Cells, label: int) -> int:
        """Row numbers can look like ids, so a close second makes the user choose."""
        texts = cells.texts([it for it in range(len(cells.names)) if it != label])
        counts = {
            it: sum(map(bool, map(self._named_by, text.values))) for it, text in texts.items()
        }
        if not any(counts.values()):
            raise InputError(
                f"No column of {cells.subject} names the images in {self.root}, such as "
                f"'{self._files[0]}'. One must hold their paths, file names or ids."
            )
        best = max(counts, key=lambda it: counts[it])
        for other in (it for it in counts if it != best and 2 * counts[it] > counts[best]):
            pairs = set(zip(texts[best].codes, texts[other].codes, strict=True))
            named = (
                (self._named_by(texts[best].values[a]), self._named_by(texts[other].values[b]))
                for a, b in pairs
            )
            if any(first and second and first != second for first, second in named):
                raise InputError(
                    f"Both '{cells.names[best]}' and '{cells.names[other]}' of {cells.subject} "
                    "name images. Set dataset.file_column to the right one."
                )
        return best

    def _matched(self, cells: Cells, column: int) -> TextColumn:
        names = cells.texts([column])[column]
        found = list(map(self._named_by, names.values))
        if absent := [code for code, files in enumerate(found) if not files]:
            raise InputError(
                f"{self.root} has no image for {listing([names.values[it] for it in absent], 3)} "
                f"in the column '{cells.names[column]}' of {cells.subject}, first in "
                f"{cells.place(names, absent[0])}. Add the images, or remove those rows."
            )
        for name, files in zip(names.values, found, strict=True):
            if len(files) > 1:
                raise InputError(
                    f"'{name}' in {cells.subject} could be any of {listing(files, 3)}. Set "
                    "dataset.path to the folder that the table is about, or give it whole paths."
                )
        return TextColumn([files[0] for files in found], names.codes)


def _split_of(folder: str) -> str | None:
    return next(filter(None, map(split_named, folder.split("/"))), None)


def _folder(file: str) -> str:
    return file.rpartition("/")[0]


def _endings(path: str) -> list[str]:
    """``a/b/c``, ``b/c`` and ``c``."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
