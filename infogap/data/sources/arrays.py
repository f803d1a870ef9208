"""A NumPy ``.npz`` file with ``x`` and ``y``, and optionally ``x_test`` and ``y_test``."""

import math
import zipfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from infogap.data import limits
from infogap.data.source import Samples, Source, listing
from infogap.errors import InputError

_CHANNELS = (1, 2, 3, 4)
_SHORTEST_IMAGE_SIDE = 5


def read_arrays(path: str, group: str | None = None) -> Source:
    train, test, notes = _read_file(Path(path), group)
    assert train is not None
    x, layout = arranged(train.x)
    shape = x.shape[1:]
    return Source(
        _in_shape(train, shape, path),
        test and _in_shape(test, shape, f"x_test of {path}"),
        label=Path(path).name,
        notes=[f"x has the shape {train.x.shape}, and is read as {layout}.", *notes],
        read_like=partial(read_test_arrays, shape=shape, group=group),
    )


def read_test_arrays(
    path: Path, shape: tuple[int, ...], group: str | None = None
) -> tuple[Samples, list[str]]:
    """A further test set: the file's ``x_test`` if it has one, or else its ``x``."""
    train, test, notes = _read_file(path, group, needs_train=False)
    if train is not None and test is not None:
        notes.append(f"Only x_test of {path.name} is used.")
    samples = train if test is None else test
    assert samples is not None
    return _in_shape(samples, shape, path), notes


def arranged(x: np.ndarray) -> tuple[np.ndarray, str]:
    """``x`` as ``[n, channels, height, width]`` or ``[n, features]``, and that choice in words."""
    if x.ndim == 3 and min(x.shape[1:]) >= _SHORTEST_IMAGE_SIDE:
        return x[:, None], "grey images"
    if x.ndim == 4:
        _, first, middle, last = x.shape
        is_first, is_last = first in _CHANNELS, last in _CHANNELS
        if is_first == is_last:  # then only square images tell where the channels are
            is_first, is_last = middle == last, first == middle
        if is_first:
            return x, "images with the channels first"
        if is_last:
            return x.transpose(0, 3, 1, 2), "images with the channels last"
    return x.reshape(len(x), math.prod(x.shape[1:])), "a table of numbers"


def in_shape(x: np.ndarray, shape: tuple[int, ...], subject: object) -> np.ndarray:
    shaped = x if x.shape[1:] == shape or x.ndim == 0 else arranged(x)[0]
    if shaped.shape[1:] != shape:
        raise InputError(
            f"{subject} has samples of the shape {x.shape[1:]}, but the training data's is {shape}."
        )
    return shaped


def _in_shape(samples: Samples, shape: tuple[int, ...], subject: object) -> Samples:
    return Samples(in_shape(samples.x, shape, subject), samples.y, groups=samples.groups)


def _read_file(
    path: Path, group: str | None, needs_train: bool = True
) -> tuple[Samples | None, Samples | None, list[str]]:
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = _Arrays(archive, path)
            has_test = arrays.find("x_test") or arrays.find("y_test")
            has_train = arrays.find("x") or arrays.find("x_train")
            wants_train = needs_train or has_train or not has_test
            train = arrays.samples(("", "_train"), group) if wants_train else None
            test = arrays.samples(("_test",), group) if has_test else None
    except InputError:
        raise
    except (zipfile.BadZipFile, OSError, ValueError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path} as an .npz file ({error}). Save it with "
            "numpy.savez(file, x=x, y=y)."
        ) from error
    unused = [name for name in arrays.members if name not in arrays.used]
    return train, test, [f"Arrays that are not used: {listing(unused)}."] if unused else []


class _Arrays:
    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self.archive, self.path = archive, path
        self.members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        self.used: set[str] = set()

    def find(self, *names: str) -> str | None:
        """The one array of these names, in either letter case."""
        wanted = [name.lower() for name in names]
        found = [name for name in self.members if name.lower() in wanted]
        if len(found) > 1:
            raise InputError(f"{self.path} has both {listing(found)}. Keep the one to use.")
        return found[0] if found else None

    def samples(self, suffixes: tuple[str, ...], group: str | None) -> Samples:
        x, y = (self._load(stem, suffixes) for stem in "xy")
        groups = None if group is None else self._load(group, suffixes)
        if y.ndim == 2 and y.shape[1] == 1:
            y = y[:, 0]
        elif y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
            y = y.argmax(1)  # one-hot
        if groups is not None and groups.ndim == 2 and groups.shape[1] == 1:
            groups = groups[:, 0]
        try:
            return Samples(x, y, groups=groups)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _load(self, stem: str, suffixes: tuple[str, ...]) -> np.ndarray:
        name = self.find(*(stem + suffix for suffix in suffixes))
        if name is None:
            held = listing(list(self.members), 12) or "nothing"
            raise InputError(f"{self.path} needs an array {stem}{suffixes[0]}, but has {held}.")
        self.used.add(name)
        with self.archive.open(self.members[name]) as stream:
            is_old = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            shape, _, dtype = header(stream)
            subject = f"{name} in {self.path}"
            if dtype.hasobject:
                raise InputError(
                    f"{subject} holds Python objects, and loading those could run code. Save "
                    f"numbers or text, as in {name}.astype({'float' if stem == 'x' else 'str'})."
                )
            limits.check_size(subject, math.prod(shape[:1]), math.prod(shape[1:]))
            size = math.prod(shape) * dtype.itemsize
            limits.check_limit(subject, size, limits.MAX_ARRAY_BYTES, "bytes")
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)
