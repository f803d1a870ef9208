"""The pairs of rows in a table of results that differ in one setting only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from infogap.errors import InputError
from infogap.store.results import NAMING_COLUMNS, SEEDS

MOST_PAIRS = 5_000_000


@dataclass(frozen=True)
class Contrasts:
    """Each array has one entry for each pair."""

    first: np.ndarray
    second: np.ndarray
    """The positions of the two rows."""
    line: np.ndarray
    """Numbers the sets of rows that share all other settings and the seed. -1 across seeds."""
    seed: np.ndarray
    environment: np.ndarray
    """Numbers the two configurations that the rows have."""


def setting_names(results: pd.DataFrame, named: Sequence[str] = ()) -> list[str]:
    """The columns that tell configurations apart, less those that only follow others."""
    before_status = results.columns[: [*results, "status"].index("status")]
    stored = before_status.drop("folder", errors="ignore") if "status" in results else ()
    candidates = [*named, *stored]  # A merged row's folder is a setting only if it is named.
    varied = [
        name
        for name in dict.fromkeys(candidates)
        if name not in ("job", *SEEDS) and results[name].nunique(dropna=False) > 1
    ]
    for name in reversed([it for it in varied if it not in named]):
        causes = [[it] for it in varied if _may_decide(results, it, name)]
        if name in NAMING_COLUMNS:  # always chosen, unless the user's column stands for it
            causes = [it for it in causes if it[0] not in NAMING_COLUMNS and it[0] in named]
        else:  # such as val_size or encoder.lr, whose defaults follow the data and the encoder
            causes.append([it for it in ("dataset", "encoder", "shift") if it in varied])
        if any(_determines(results, it, results[name]) for it in causes):
            varied.remove(name)
    return varied


def check_distinct(results: pd.DataFrame, settings: Sequence[str]) -> None:
    """Rows that look alike differ in something unseen, as in two sweeps' tables joined."""
    columns = [*settings, *(name for name in SEEDS if name in results)]
    if results.duplicated(columns).any():
        raise InputError(
            f"Some rows have the same {', '.join(map(str, columns))}. Add a column that tells them "
            "apart, and name it with the other settings in settings=[...]. Repeats need a seed."
        )


def contrasts(results: pd.DataFrame, setting: str, settings: Sequence[str]) -> Contrasts:
    # A key that only some encoders have is held fixed only between two that have it.
    partial = [
        name
        for name in settings
        if results[name].isna().any()
        and _may_decide(results, setting, name)
        and _determines(results, [setting], results[name].isna())
    ]
    held = [name for name in settings if name not in (setting, *partial)]
    rows = pd.DataFrame(
        {
            "row": np.arange(len(results)),
            "others": _codes(results, held),
            "value": _codes(results, [setting]),
            "seed": _codes(results, [name for name in SEEDS if name in results]),
            "configuration": _codes(results, settings),
        }
    )
    if (count := (rows.groupby("others").size() ** 2).sum() // 2) > MOST_PAIRS:
        raise InputError(
            f"About {count:,} pairs of rows differ only in {setting}, which is past the limit of "
            f"{MOST_PAIRS:,}. Judge a part of the table."
        )
    pairs = rows.merge(rows, on="others").query("value_x < value_y")
    for name in partial:
        codes = pd.factorize(results[name])[0]  # -1 where it is missing
        a, b = codes[pairs.row_x], codes[pairs.row_y]
        pairs = pairs[(a == b) | (a < 0) | (b < 0)]
    return Contrasts(
        pairs.row_x.to_numpy(),
        pairs.row_y.to_numpy(),
        np.where(pairs.seed_x == pairs.seed_y, _codes(pairs, ["others", "seed_x"]), -1),
        pairs.seed_x.to_numpy(),
        _codes(pairs, ["configuration_x", "configuration_y"]),
    )


def _codes(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    if not columns:
        return np.zeros(len(table), int)
    return table.groupby(list(columns), dropna=False, sort=False).ngroup().to_numpy()


def _may_decide(results: pd.DataFrame, cause: str, effect: str) -> bool:
    """No default follows λ. A key with empty cells decides only later ones, as its own are."""
    is_earlier = [*results].index(cause) < [*results].index(effect)
    return cause not in (effect, "lambda") and (is_earlier or bool(results[cause].notna().all()))


def _determines(results: pd.DataFrame, causes: Sequence[str], effect: pd.Series) -> bool:
    return bool(effect.groupby(_codes(results, causes)).nunique(dropna=False).max() == 1)
