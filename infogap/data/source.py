"""What a reader returns: raw samples, before any split or scaling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from infogap.data.sources.image_files import ImageFiles
from infogap.errors import InputError


@dataclass(frozen=True)
class Samples:
    """Raw inputs with their classes.

    Args:
        x: Images are `[n, channels, height, width]`. Any other shape is a table of numbers.
        y: Each sample's class, as a name or a whole number.
        names: They identify the samples in the results. By default they are the positions.
        groups: Whose each sample is. A group stays on one side of a split, and error bars count it.
        links: Samples with equal values stay on one side too, but a further test set is not
            checked against them.
        is_val: Marks a published validation split.

    Examples:
        >>> len(Samples(np.zeros((3, 2)), np.array(["cat", "dog", "cat"])))
        3
    """

    x: np.ndarray  # or `ImageFiles`, which is indexed like one
    y: np.ndarray
    names: np.ndarray | None = None
    groups: np.ndarray | None = None
    links: np.ndarray | None = None
    is_val: np.ndarray | None = None

    def __post_init__(self) -> None:
        for key in ("x", "y", "names", "groups", "links", "is_val"):
            if getattr(self, key) is not None:
                values = getattr(self, key)
                values = values if isinstance(values, ImageFiles) else np.asarray(values)
                object.__setattr__(self, key, values)
                if values.ndim == 0 or len(values) != len(self.x):
                    raise InputError(
                        f"{key} needs one entry a sample, but its shape is {values.shape} "
                        f"and that of x is {self.x.shape}."
                    )
        if self.groups is not None and self.groups.ndim != 1:
            raise InputError(f"groups needs one value a sample, not the shape {self.groups.shape}.")

    def __len__(self) -> int:
        return len(self.x)

    def only(self, kept: np.ndarray) -> "Samples":
        """The samples for which ``kept`` is true, under the names that they have here."""
        names = np.arange(len(self)) if self.names is None else self.names
        others = names, self.groups, self.links, self.is_val
        rest = (None if it is None else it[kept] for it in others)
        x = self.x.only(kept) if isinstance(self.x, ImageFiles) else self.x[kept]
        return Samples(x, self.y[kept], *rest)


@dataclass(frozen=True)
class Column:
    """A column of a table. With ``categories``, ``x`` holds positions in them. NaN is missing."""

    name: str
    categories: tuple[str, ...] | None = None
    is_date: bool = False
    date_order: str | None = None  # day_first or month_first, if the training file had one
    unit: str | None = None
    is_input: bool = True  # false for an array's column that is left out


@dataclass(frozen=True)
class Source:
    """A data set, as the function that a dataset's YAML names returns it.

    Args:
        train: The samples to train on.
        test: Without it, a part of `train` is set aside.
        label: The data set's name in the results.
        classes: Their order. By default they are sorted.
        notes: Sentences to show the user.
        train_size: The default, where it is not "all".
        pixel_range: The values of black and white. By default they are fitted.
        columns: A table's columns.
        read_like: Reads a further test set as this source was read, and returns it with its notes.
        reading: What `prepare` must know to read new files in the same way.

    Examples:
        >>> from infogap.data.source import Samples
        >>> Source(Samples(np.zeros((4, 1, 8, 8)), np.array([0, 1, 0, 1]))).kind
        'images'
    """

    train: Samples
    test: Samples | None = None
    label: str | None = None
    classes: Sequence[str] | None = None
    notes: Sequence[str] = ()
    train_size: int | None = None
    pixel_range: tuple[float, float] | None = None
    columns: Sequence[Column] | None = None
    read_like: Callable[[Path], tuple[Samples, list[str]]] | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return "images" if self.train.x.ndim == 4 else "table"


def listing(names: Sequence[object] | np.ndarray, most: int = 5) -> str:
    """The first few names, for a message."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
