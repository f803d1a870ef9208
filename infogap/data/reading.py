"""Calls a source's reader, once a process for as long as its files do not change."""

import inspect
import json
import math
import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from infogap.data.classes import find_classes
from infogap.data.limits import check_size
from infogap.data.source import Samples, Source
from infogap.data.sources.arrays import read_test_arrays
from infogap.data.sources.image_files import for_range
from infogap.data.sources.numpy_files import is_numpy_file
from infogap.data.spec import COMMON_CHOICES, DataSpec, file_of
from infogap.errors import InputError, describe
from infogap.targets import factory, is_built_in, locate

Shifted = dict[str, tuple[Samples, list[str]]]


def read_source(spec: DataSpec) -> tuple[Source, Shifted]:
    """The source, and the samples and notes of each of ``dataset.shifted``."""
    settings = {key: value for key, value in spec.dataset.items() if key != "shifted"}
    target = settings.pop("_target_")
    wanted = inspect.signature(locate(target)).parameters
    for key in COMMON_CHOICES.keys() - wanted:
        settings.pop(key, None)
    for key in ("data_dir", "cifar10_copy"):
        if key in wanted:
            settings.setdefault(key, getattr(spec, key))
    if is_built_in(target) and "backbone" in wanted:
        settings["backbone"] = spec.backbone and spec.backbone | {"squashed": False}  # read once
    stamps = tuple(_stamp(settings.get(key)) for key in ("path", "labels", "cifar10_copy"))
    request = target, json.dumps(settings, sort_keys=True), stamps
    shifted = {
        name: _read_shifted(request, path, _stamp(path)) for name, path in spec.shifted.items()
    }
    return _read(*request), shifted


@lru_cache(maxsize=8)
def _read(target: str, settings: str, stamps: object) -> Source:
    try:
        source = factory({"_target_": target, **json.loads(settings)})()
    except InputError:
        raise
    except Exception as error:  # the user's code can raise anything
        if is_built_in(target) and not isinstance(error, OSError):
            raise
        raise InputError(f"dataset: {target} raised {describe(error)}") from error
    if not isinstance(source, Source):
        raise InputError(f"dataset: {target} must return a Source, not {type(source).__name__}.")
    _check_samples(source.train, source, source.label or "The data")
    if source.test is not None:
        _check_samples(source.test, source, f"The test split of {source.label or 'the data'}")
    return source


@lru_cache(maxsize=32)
def _read_shifted(
    request: tuple[str, str, object], path: str, stamp: int
) -> tuple[Samples, list[str]]:
    source = _read(*request)
    if "depth" in source.reading and is_numpy_file(path):  # beside built-in images or a folder
        samples, notes = read_test_arrays(Path(path), source.train.x.shape[1:])
        samples = _with_published_classes(samples, source)
    elif source.read_like is not None:
        samples, notes = source.read_like(Path(path))
    elif source.kind == "images" and source.pixel_range == (0, 255) and Path(path).is_dir():
        from infogap.data.sources.folder import read_test_folder
        from infogap.data.sources.images import ImageFormat

        samples, notes = read_test_folder(Path(path), ImageFormat(*source.train.x.shape[1:]))
    else:
        samples, notes = read_test_arrays(Path(path), source.train.x.shape[1:])
    _check_samples(samples, source, path)
    return samples, notes


def _with_published_classes(samples: Samples, source: Source) -> Samples:
    """CIFAR-10-C, for one, gives the classes of a built-in data set by their numbers."""
    if source.train_size is None or samples.y.dtype.kind not in "iu":
        return samples
    classes = np.array(source.classes or find_classes(source.train.y, "The data"))
    is_known = ((samples.y >= 0) & (samples.y < len(classes))).all()
    return replace(samples, y=classes[samples.y]) if is_known else samples


def _check_samples(samples: Samples, source: Source, subject: str) -> None:
    x, shape = samples.x, source.train.x.shape[1:]
    if x.dtype.kind not in "biuf":
        raise InputError(f"{subject}: x must hold real numbers, not {x.dtype}.")
    if len(x) < 2 or not x.size:
        raise InputError(f"{subject} needs two or more samples, but x has the shape {x.shape}.")
    if x.shape[1:] != shape:
        raise InputError(f"{subject} has samples of the shape {x.shape[1:]}, not {shape}.")
    x = for_range(x)  # images that stay on disk take no memory
    check_size(subject, len(x), math.prod(x.shape[1:]))
    if x.dtype.kind == "f":
        # NaN marks a missing value in a table. An image has no such thing.
        wrong = np.isinf(x) if source.kind == "table" else ~np.isfinite(x)
        if wrong.any():
            sample = int(wrong.reshape(len(x), -1).any(1).argmax())
            name = sample if samples.names is None else samples.names[sample]
            raise InputError(f"{subject}: sample {name} has a value that is not finite.")


def _stamp(path: object) -> int:
    """Changes when a file, or any file in a folder, does."""
    if not isinstance(path, str):
        return 0
    pending, seen, facts = [file_of(path)], set(), []
    while pending:
        try:
            status = os.stat(entry := pending.pop())  # noqa: PTH116, three times as fast as Path
            facts.append((entry, status.st_size, status.st_mtime_ns))
            if status.st_mode & 0o040000 and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                pending += [child.path for child in os.scandir(entry)]
        except (OSError, ValueError):
            continue  # the reader will say what is wrong with it
    return hash(frozenset(facts))
