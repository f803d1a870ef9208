"""Labels as class names, and class names as positions."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from infogap.data.limits import MAX_CLASSES, check_limit
from infogap.data.source import listing
from infogap.errors import InputError


def folded(name: str) -> str:
    """A name without what people vary unawares: case, spacing and how accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Sorts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", folded(name))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def find_classes(y: np.ndarray, subject: str) -> list[str]:
    names = _distinct(y, subject)[0]
    check_limit(subject, len(names), MAX_CLASSES, "classes", "Is the label a class at all?")
    spellings = {folded(name): name for name in reversed(names)}
    if len(spellings) < 2:
        raise InputError(f"{subject} needs at least two classes, but has only {listing(names)}.")
    return sorted(spellings.values(), key=natural_order)


def class_positions(y: np.ndarray, classes: Sequence[str], subject: str) -> np.ndarray:
    """Each label's position in ``classes``, matched by name."""
    names, inverse = _distinct(y, subject)
    positions = {folded(name): position for position, name in enumerate(classes)}
    if unknown := [name for name in names if folded(name) not in positions]:
        raise InputError(
            f"{subject} has classes that the training data lack: {listing(unknown)}. "
            f"Classes are matched by name, and those of the training data are {listing(classes, 12)}."
        )
    return np.array([positions[folded(name)] for name in names], dtype=np.int64)[inverse]


def _distinct(y: np.ndarray, subject: str) -> tuple[list[str], np.ndarray]:
    if y.ndim != 1:
        raise InputError(f"{subject} needs one label a sample, but y has the shape {y.shape}.")
    if y.dtype.kind == "f":
        if not (whole := np.isfinite(y) & (y == np.round(y))).all():
            position = int(whole.argmin())
            raise InputError(
                f"{subject}: labels must be classes, but that of sample {position} is {y[position]}."
            )
        y = y.astype(np.int64)
    values, inverse = np.unique(y.astype(str) if y.dtype == object else y, return_inverse=True)
    names = [
        v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values.tolist()
    ]
    return names, inverse
