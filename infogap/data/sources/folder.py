"""Image files, whose classes are their folders or stand in a table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from infogap.data import limits
from infogap.data.backbones.known_files import read_once
from infogap.data.backbones.network import Backbone, load_backbone
from infogap.data.classes import folded, tidy
from infogap.data.source import Samples, Source, listing
from infogap.data.sources import images
from infogap.data.sources.folder_layout import AmbiguousError, Layout, find_layout
from infogap.data.sources.folder_tree import UNREADABLE, Folder, suffix
from infogap.errors import InputError

if TYPE_CHECKING:
    from infogap.data.sources.folder_labels import LabelTable

_LONGEST_SYMBOL = 2
"""In a name this short, such as the letter "a" or the genotype "Aa", case may be the class."""


@dataclass
class _Listing:
    """Image files by their paths below ``root``, with their classes, and what was passed over."""

    root: Path
    names: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    places: set[tuple[str, str]] = field(default_factory=set)
    """Each class's name, with the path that leads to its folder."""
    groups: Any = None

    def add(self, folder: Folder, label: str) -> None:
        before = len(self.names)
        for name in folder.files():
            if suffix(name) in UNREADABLE:
                raise InputError(
                    f"{self.root / name}: cannot read {suffix(name)}. Save it as PNG or JPEG."
                )
            if suffix(name) not in images.SUFFIXES:
                self.skipped.append(name)
                continue
            self.names.append(name)
            self.classes.append(label)
            limits.check_limit(self.root, len(self.names), limits.MAX_SAMPLES, "images or more")
        if len(self.names) == before:
            self.skipped.append(folder.prefix)
        self.places.add((folder.prefix.rpartition(f"{label}/")[0], label))

    def scan(self) -> list[images.Scanned]:
        return images.scan([f"{self.root}/{name}" for name in self.names])


@dataclass(frozen=True)
class _Reader:
    """How the training images were read, and so how all others are."""

    to: images.ImageFormat
    pattern: str | None = None
    on_demand: bool = False
    frame: images.Frame | None = None
    framed_by: str = ""

    def samples(self, found: _Listing, scanned: list[images.Scanned]) -> Samples:
        groups = found.groups
        if self.pattern is not None:
            groups = [_group(it, self.pattern) for it in found.names]
        x: Any
        if self.on_demand:
            x = read_once(scanned, self.to, self.frame, self.framed_by)
        else:
            x = images.decode(scanned, self.to, found.root)
        return Samples(x, np.array(found.classes), np.array(found.names), groups)

    def test_set(self, found: _Listing, notes: list[str]) -> tuple[Samples, list[str]]:
        scanned = found.scan()
        changes = images.conversion_notes(scanned, self.to, self.frame)
        return self.samples(found, scanned), notes + _skipped_note(found.skipped) + changes


def read_folder(
    path: str,
    image_size: int | Sequence[int] | None = None,
    group: str | None = None,
    class_level: int | None = None,
    labels: str | None = None,
    label: str | None = None,
    file_column: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    missing_label: str | None = None,
    backbone: dict[str, Any] | None = None,
) -> Source:
    root, table = Path(path), None
    if labels is None:
        train, test, notes = _by_folders(root, class_level)
    else:
        from infogap.data.sources.folder_labels import LabelTable  # and the table reader with it
        from infogap.data.sources.table import check_suits

        encoding = encoding or "utf-8"
        check_suits(Path(labels), sheet, header, encoding)
        form = {"group": group, "header": header, "sheet": sheet, "missing_label": missing_label}
        table = LabelTable(root, file_column, label=label, encoding=encoding, **form)
        train, test, notes = _by_table(table, Path(labels))
    scanned, test_scanned = train.scan(), test.scan() if test else []
    reader = _Reader(images.common_format(scanned, image_size), None if table else group)
    if backbone:
        reader = replace(reader, on_demand=True)
        if image_size is None:
            reader = _for_backbone(reader, scanned, load_backbone(backbone))
    notes += _skipped_note(train.skipped + (test.skipped if test else []))
    return Source(
        reader.samples(train, scanned),
        reader.samples(test, test_scanned) if test else None,
        label=root.name,
        notes=notes + images.conversion_notes(scanned + test_scanned, reader.to, reader.frame),
        pixel_range=(0, 255) if reader.to.depth == 8 else None,
        read_like=partial(_read_further, reader=reader, classes=set(train.classes), table=table),
        reading=asdict(reader.to),
    )


def read_test_folder(path: Path, to: images.ImageFormat) -> tuple[Samples, list[str]]:
    """A further test set for images that came from elsewhere."""
    return _read_further(path, _Reader(to))


def _read_further(
    path: Path, reader: _Reader, classes: Collection[str] = (), table: "LabelTable | None" = None
) -> tuple[Samples, list[str]]:
    """The folder's ``test/`` if it has one, or else all of it; or the images that a table names."""
    if table and path.is_file():
        rows, notes = table.read(path)
        return reader.test_set(_of_rows(table.root, rows), notes)
    if not path.is_dir():
        raise InputError(f"dataset.shifted: {path} must be a folder of images, one folder a class.")
    layout = _test_layout(Folder(path), set(map(folded, classes)))
    used = ", ".join(folder.prefix for folder in layout.test)
    notes = [f"Only {used} of {path.name} is used."] if used else []
    return reader.test_set(_list_images(layout.test or layout.train, layout.classes_first), notes)


def _for_backbone(reader: _Reader, scanned: list[images.Scanned], backbone: Backbone) -> _Reader:
    """Small images of one size stay as they are, so that a shift means what it does without one."""
    _, height, width = backbone.input_shape
    sizes = {(it.format.height, it.format.width) for it in scanned}
    if len(sizes) == 1 and (own := sizes.pop())[0] <= height and own[1] <= width:
        return replace(reader, to=replace(reader.to, height=own[0], width=own[1]))
    to = replace(reader.to, height=height, width=width)
    return replace(reader, to=to, frame=backbone.framed, framed_by=backbone.fingerprint)


def _by_folders(root: Path, class_level: int | None) -> tuple[_Listing, _Listing | None, list[str]]:
    if class_level is not None and (type(class_level) is not int or class_level not in (1, 2)):
        raise InputError(f"dataset.class_level must be 1 or 2, not {class_level!r}.")
    layout = find_layout(Folder(root), class_level)
    train = _list_images(layout.train, layout.classes_first)
    test = _list_images(layout.test, layout.classes_first) if layout.test else None
    return train, test, layout.notes + _merge_spellings(train)


def _by_table(table: "LabelTable", path: Path) -> tuple[_Listing, _Listing | None, list[str]]:
    rows, notes = table.read(path)
    train, test, split_notes = table.published_split(rows)
    notes += table.unlisted(rows["file"], path) + split_notes
    return _of_rows(table.root, train), _of_rows(table.root, test) if len(test) else None, notes


def _of_rows(root: Path, rows: pd.DataFrame) -> _Listing:
    groups = rows["group"].tolist() if "group" in rows else None
    return _Listing(root, rows["file"].tolist(), rows["label"].tolist(), groups=groups)


def _test_layout(root: Folder, classes: set[str]) -> Layout:
    """The training data's classes, where they are known, settle what the folders leave open."""
    outer = {folded(folder.name) for folder in root.subfolders}
    if outer <= classes and len(outer) == 1:
        return Layout([root])
    try:
        return find_layout(root, 1 if outer <= classes else None, needs_train=False)
    except AmbiguousError:  # A wrong guess is caught later, when the classes are matched by name.
        return find_layout(root, 2 if classes and not outer & classes else 1, needs_train=False)


def _list_images(folders: Sequence[Folder], classes_first: bool) -> _Listing:
    found = _Listing(folders[0].root)
    for folder in folders:
        if classes_first:
            found.add(folder, folder.path.parent.name)
            continue
        if folder.loose_image:
            file = found.root / folder.loose_image
            raise InputError(
                f"{file} is in no class. Put each image in a folder named for its class, as in "
                f"{folder.path}/<class>/{file.name}, or name a table of labels with "
                "dataset.labels=FILE dataset.label=COLUMN."
            )
        for entry in folder.entries:
            if isinstance(entry, Folder):
                found.add(entry, entry.name)
            else:
                found.skipped.append(entry)
    if not found.names:
        raise InputError(f"{folders[0].path} holds no images. Put them in one folder a class.")
    return found


def _merge_spellings(found: _Listing) -> list[str]:
    """Makes ``cat`` and ``Cat`` one class, spelled as most images have it. Returns a note."""
    counts = Counter(found.classes)
    apart = _symbols_in_two_cases(found)
    usual: dict[str, str] = {}
    for name, _ in counts.most_common():
        usual.setdefault(folded(name), name)
    merged = {
        name: usual[folded(name)]
        for name in counts
        if name != usual[folded(name)] and not (apart and len(tidy(name)) <= _LONGEST_SYMBOL)
    }
    found.classes = [merged.get(name, name) for name in found.classes]
    pairs = [f"{name} as {spelling}" for name, spelling in merged.items()]
    return [f"Names that differ only in case are one class: {listing(pairs, 3)}."] if pairs else []


def _symbols_in_two_cases(found: _Listing) -> bool:
    """Whether one folder holds both ``a/`` and ``A/``."""
    symbols = {it for it in found.places if len(tidy(it[1])) <= _LONGEST_SYMBOL}
    return len({(place, folded(name)) for place, name in symbols}) < len(symbols)


def _group(name: str, pattern: str) -> str:
    """What the pattern's brackets match in the file's name, or else in its path."""
    match = re.search(pattern, name.rpartition("/")[2]) or re.search(pattern, name)
    if match is None or not (group := "/".join(filter(None, match.groups() or [match[0]]))):
        raise InputError(f"dataset.group: the pattern '{pattern}' finds nothing in {name}.")
    return group


def _skipped_note(skipped: list[str]) -> list[str]:
    return [f"Skipped, as they hold no image: {listing(skipped, 3)}."] if skipped else []
