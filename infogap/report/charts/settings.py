"""The settings in a table of results: which of them tell rows apart, and how they are named."""

import re
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from infogap.report.wording import printable
from infogap.store.results import NAMING_COLUMNS, SEEDS

NAMES = ("dataset", "encoder", "shift")
"""The settings whose values need no key beside them."""
_NO_SETTINGS = ("folder", "job", "status", "mi_bound_of", "failure")
_MOST_IN_STEP = 2
_FIRST = ("clean", "mnist", "vae", "lognormal", "rbm", "vib")


def setting_columns(table: pd.DataFrame) -> list[str]:
    """Those before ``status`` or known by name, and any column of text that a user has added."""
    names = [name for name in table.columns if isinstance(name, str) and name[:1] != "_"]
    before = names[: names.index("status")] if "status" in names else NAMING_COLUMNS
    return [
        name
        for name in names
        if name not in _NO_SETTINGS
        and (name in before or pd.api.types.infer_dtype(table[name]) in ("string", "categorical"))
    ]


def count(table: pd.DataFrame, keys: Sequence[str]) -> int:
    """How many combinations of values the columns have."""
    return len(set(zip(*(pd.factorize(table[key])[0].tolist() for key in keys), strict=True))) or 1


def telling_apart(table: pd.DataFrame, x: str | None, given: Sequence[str] = ()) -> list[str]:
    """The further settings in which the rows differ, besides ``x``, ``given`` and the seeds.

    A default is left out if it only follows a name, as a rate follows the encoder, or its group, as
    ``optimizer.betas`` follows ``optimizer``. Others that change in step are named, up to two.
    """
    free = [name for name in setting_columns(table) if name not in (x, *given, *SEEDS)]
    free = [name for name in free if count(table, [name]) > 1]
    keys, in_step = [name for name in free if name in NAMES], 0
    for name in free:
        known = [*given, *keys, *([x] if x else [])]
        causes = [key for key in known if key in NAMES or name.startswith(f"{key}.")]
        if count(table, [*causes, name]) == count(table, causes):
            continue
        splits = count(table, [*given, *keys, name]) > count(table, [*given, *keys])
        if splits or (in_step := in_step + 1) <= _MOST_IN_STEP:
            keys.append(name)
    return keys


def is_numeric(column: pd.Series) -> bool:
    return column.infer_objects().dtype.kind in "iuf" and bool(column.notna().all())


def places(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among the column's values, and those values in a natural order."""
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype)
    codes, found = pd.factorize(column, sort=is_ordered, use_na_sentinel=False)
    values = list(found)
    order = sorted(range(len(values)), key=lambda i: (i,) if is_ordered else _rank(values[i]))
    return np.argsort(order)[codes], [values[i] for i in order]


def _rank(value: Any) -> tuple[Any, ...]:
    if pd.isna(value):
        return (0,)
    if isinstance(value, Real):
        return (1, value)
    if value in _FIRST:
        return (2, _FIRST.index(value))
    pieces = re.split(r"(\d+\.?\d*)", str(value))
    return (3, [float(piece) if i % 2 else piece for i, piece in enumerate(pieces)])


def numbered(table: pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    """Numbers the rows' combinations of values, in their natural order."""
    codes = np.column_stack([np.zeros(len(table), int), *(places(table[key])[0] for key in keys)])
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def groups(table: pd.DataFrame, keys: Sequence[str]) -> Iterator[pd.DataFrame]:
    return (part for _, part in table.groupby(numbered(table, keys)))


def value_texts(values: Sequence[Any]) -> list[str]:
    """Numbers get as many digits as it takes to tell them apart."""
    for digits in (3, 6, 17):
        texts = [_text(value, digits) for value in values]
        if len(set(texts)) == len(texts):
            return texts
    return [printable(repr(value)) for value in values]


def _text(value: Any, digits: int) -> str:
    if pd.isna(value):
        return "none"
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e6):
        return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")
    return printable(int(value) if isinstance(value, float) else value)


def phrases(table: pd.DataFrame, keys: Sequence[str]) -> list[list[str]]:
    """For each row, what it has of each key: ``vae``, ``λ = 0.01`` or ``epochs=20``."""
    columns = []
    for key in keys:
        codes, values = places(table[key])
        prefix = "" if key in NAMES else "λ = " if key == "lambda" else f"{printable(key)}="
        named = [
            (prefix + it, pd.isna(v)) for it, v in zip(value_texts(values), values, strict=True)
        ]
        columns.append([named[code] for code in codes])
    rows = zip(*columns, strict=True) if keys else [()] * len(table)
    # An encoder may lack a key, which is not worth saying unless there is nothing else to say.
    return [[it for it, lacks in row if not lacks] or [it for it, _ in row] for row in rows]
