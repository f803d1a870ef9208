"""The columns that follow from each sample's loss, hit and group. They need no model."""

from typing import Any

import numpy as np

from infogap.measures.gap import gap_quantile, gap_quantile_paper, samples_needed
from infogap.measures.gap_interval import gap_interval, samples_needed_range
from infogap.measures.intervals import risk_interval
from infogap.measures.settings import MeasureSettings


def interval_columns(
    losses: np.ndarray, correct: np.ndarray, groups: np.ndarray | None, delta: float
) -> dict[str, Any]:
    risk = risk_interval(losses, groups, delta)
    accuracy = risk_interval(correct.astype(float), groups, delta, loss_range=1)
    return {
        "risk_low": risk.low,
        "risk_high": risk.high,
        "accuracy_low": accuracy.low,
        "accuracy_high": accuracy.high,
    }


def gap_columns(
    losses: np.ndarray,
    correct: np.ndarray,
    groups: np.ndarray | None,
    settings: MeasureSettings,
    seed: int = 0,
) -> dict[str, Any]:
    """Only the paper's quantile depends on the ``seed``. Its sets would cut through groups."""
    n, delta, tolerance = settings.n, settings.delta, settings.tolerance
    gap = gap_interval(losses, n, delta, groups=groups)
    fewest, most = samples_needed_range(losses, tolerance, delta, groups)
    return {
        "gap_quantile": gap.quantile,
        "gap_quantile_paper": gap_quantile_paper(losses, n, delta, seed)
        if groups is None
        else None,
        "gap_low": gap.low,
        "gap_high": gap.high,
        "gap_unreliable": gap.unreliable,
        "accuracy_gap_quantile": gap_quantile(correct, n, delta, groups=groups),
        "samples_needed": samples_needed(losses, tolerance, delta, groups=groups),
        "samples_needed_low": fewest,
        "samples_needed_high": most,
    }


def count_groups(groups: np.ndarray | None) -> int | None:
    if groups is None:
        return None
    import pandas as pd  # slow to import, and only groups need it

    return len(pd.unique(groups))


def in_groups(samples: int, pool_size: int, pool_groups: int | None) -> int:
    """How many groups of the pool's mean size hold that many samples."""
    return samples if pool_groups is None else max(1, round(samples * pool_groups / pool_size))
