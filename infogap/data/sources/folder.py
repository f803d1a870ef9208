"""Images in one folder a class, with or without ``train/`` and ``test/`` above them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from infogap.data import limits
from infogap.data.source import Samples, Source, listing
from infogap.data.sources import images
from infogap.errors import InputError

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini", "@eadir", "__pycache__")
# Skipping these would lose samples, perhaps those of one camera or one class.
_OTHER_IMAGES = (".heic", ".heif", ".avif", ".jxl", ".dcm", ".dng", ".cr2", ".nef", ".svg")


@dataclass
class _Listing:
    """Image files by their paths below ``root``, with their classes, and what was passed over."""

    root: Path
    names: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def scan(self) -> list[images.Scanned]:
        return images.scan([f"{self.root}/{name}" for name in self.names])

    def samples(
        self, scanned: list[images.Scanned], to: images.ImageFormat, group: str | None
    ) -> Samples:
        groups = None if group is None else np.array([_group(it, group) for it in self.names])
        x = images.decode(scanned, to, self.root)
        return Samples(x, np.array(self.classes), np.array(self.names), groups)


def read_folder(
    path: str, image_size: int | Sequence[int] | None = None, group: str | None = None
) -> Source:
    root = Path(path)
    train_folders, test_folder, notes = _layout(root)
    train = _list_images(root, train_folders)
    test = None if test_folder is None else _list_images(root, [test_folder])
    scanned, test_scanned = train.scan(), test.scan() if test else []
    to = images.common_format(scanned, image_size)
    notes += _skipped_note(train.skipped + (test.skipped if test else []))
    return Source(
        train.samples(scanned, to, group),
        test.samples(test_scanned, to, group) if test else None,
        label=root.name,
        notes=notes + images.conversion_notes(scanned + test_scanned, to),
        pixel_range=(0, 255) if to.depth == 8 else None,
        read_like=partial(read_test_folder, to=to, group=group),
        reading=asdict(to),
    )


def read_test_folder(
    path: Path, to: images.ImageFormat, group: str | None = None
) -> tuple[Samples, list[str]]:
    """A further test set: the folder's ``test/`` if it has one, or else all of it."""
    if not path.is_dir():
        raise InputError(f"dataset.shifted: {path} must be a folder of images, one folder a class.")
    folders, test_folder, _ = _layout(path, needs_train=False)
    found = _list_images(path, folders if test_folder is None else [test_folder])
    scanned = found.scan()
    notes = [] if test_folder is None else [f"Only {test_folder} of {path.name} is used."]
    notes += _skipped_note(found.skipped) + images.conversion_notes(scanned, to)
    return found.samples(scanned, to, group), notes


def _layout(root: Path, needs_train: bool = True) -> tuple[list[str], str | None, list[str]]:
    """The folders to train on and the one to test on, each as a prefix such as ``train/``."""
    entries = _entries(root)
    folders = [entry.name for entry in entries if entry.is_dir()]
    found = {
        split: [f"{name}/" for name in folders if name.lower() in names]
        for split, names in _SPLIT_NAMES.items()
    }
    split_folders = [prefix for prefixes in found.values() for prefix in prefixes]
    others = [name for name in folders if f"{name}/" not in split_folders]
    # Beside "car" and "ship", a "train" that holds only images is a class.
    nested = any(entry.is_dir() for prefix in split_folders for entry in _entries(root / prefix))
    if not split_folders or (others and not nested):
        return [""], None, []
    if len(found["test"]) > 1 or len(found["train"]) > 1 or (needs_train and not found["train"]):
        raise InputError(f"{root} needs one train/ and at most one test/, not {listing(folders)}.")
    train, val, test = found.values()
    notes = [f"Folders beside the splits are not used: {listing(others)}."] if others else []
    if val and not test:
        test, val = val[:1], val[1:]
        notes.append(f"There is no test/, so {test[0]} is the test set.")
    if val:
        notes.append(f"{val[0]} is pooled with train/, and val_size is drawn from both.")
    return train + val, test[0] if test else None, notes


def _list_images(root: Path, prefixes: list[str]) -> _Listing:
    found = _Listing(root)
    for prefix in prefixes:
        for entry in _entries(root / prefix):
            before = len(found.names)
            for name in _files(entry, prefix, ()):
                suffix = name[name.rfind(".") :].lower()
                if suffix in _OTHER_IMAGES:
                    raise InputError(
                        f"{root / name}: cannot read {suffix}. Save it as PNG or JPEG."
                    )
                if suffix not in images.SUFFIXES:
                    found.skipped.append(name)
                elif not entry.is_dir():
                    raise InputError(
                        f"{root / name} is in no class. Put each image in a folder named for its "
                        f"class, as in {root / prefix}/<class>/{entry.name}."
                    )
                else:
                    found.names.append(name)
                    found.classes.append(entry.name)
                    limits.check_limit(root, len(found.names), limits.MAX_SAMPLES, "images or more")
            if entry.is_dir() and len(found.names) == before:
                found.skipped.append(f"{prefix}{entry.name}/")
    if not found.names:
        raise InputError(f"{root / prefixes[0]} holds no images. Put them in one folder a class.")
    return found


def _files(entry: os.DirEntry[str], prefix: str, above: tuple[str, ...]) -> Iterator[str]:
    if not entry.is_dir():
        yield prefix + entry.name
        return
    real = os.path.realpath(entry)
    if real in above:
        raise InputError(f"{entry.path} is a link to a folder that holds it. Remove the link.")
    for child in _entries(entry.path):
        yield from _files(child, f"{prefix}{entry.name}/", (*above, real))


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """A folder's entries in a fixed order, less what operating systems leave there."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return [it for it in entries if it.name[0] != "." and it.name.lower() not in _SYSTEM_FILES]


def _group(name: str, pattern: str) -> str:
    """What the pattern's brackets match in the file's name, or else in its path."""
    match = re.search(pattern, name.rpartition("/")[2]) or re.search(pattern, name)
    if match is None or not (group := "/".join(filter(None, match.groups() or [match[0]]))):
        raise InputError(f"dataset.group: the pattern '{pattern}' finds nothing in {name}.")
    return group


def _skipped_note(skipped: list[str]) -> list[str]:
    return [f"Skipped, as they hold no image: {listing(skipped, 3)}."] if skipped else []
