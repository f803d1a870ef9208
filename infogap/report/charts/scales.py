"""The axis that suits a column of a table of results."""

from dataclasses import replace

import numpy as np
import pandas as pd

from infogap.measures.flags import CONDITIONAL_INFORMATION
from infogap.report.charts.chart import Scale
from infogap.report.charts.settings import is_numeric, places, value_texts
from infogap.report.wording import printable

BOUNDS = ("mi_bound", "sqrt_mi")
CONDITIONAL = f"bound on {CONDITIONAL_INFORMATION}"
_LABELS = {
    "lambda": "λ",
    "risk": "test risk, nats",
    "error_rate": "error rate",
    "train_test_gap": "test risk − training risk",
    "gap_quantile": "gap quantile, nats",
    "sqrt_mi": "√MI (the paper's bound)",
    "mi_label": "I(U;Y), nats",
}
_FROM_ZERO = ("gap_quantile", "sqrt_mi", "mi_label")
_LOG_FROM, _MOST_DECADES = 10, 5


def numbers(column: pd.Series) -> np.ndarray:
    """NaN where a value does not exist or is not finite."""
    values = column.astype("Float64").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def is_conditional(table: pd.DataFrame) -> bool:
    """Whether a prior saw the label, so that its bound is not the paper's."""
    return "mi_bound_of" in table and bool((table["mi_bound_of"] == CONDITIONAL_INFORMATION).any())


def measure_scale(name: str, values: np.ndarray, table: pd.DataFrame) -> Scale:
    """It fits the values, on a logarithmic scale if the largest would flatten the others."""
    label = _LABELS.get(name) or printable(name)
    if name == "sqrt_mi" and is_conditional(table):
        label = "√MI (the model's bound)"
    if not len(values := values[np.isfinite(values)]):
        return Scale(label)
    low, high = float(values.min()), float(values.max())
    percent = name.endswith(("accuracy", "error_rate")) and high <= 1
    scale = Scale(label, span=(min(low, 0) if name in _FROM_ZERO else low, high), percent=percent)
    if name in _FROM_ZERO or "accuracy" in name or "train_test" in name or high <= 0:
        return scale
    floor = max(float(values[values > 0].min()), high / 10**_MOST_DECADES)
    if high < _LOG_FROM * floor or low < -floor:
        return scale
    return replace(scale, log=True, floor=floor if low < floor else None)


def setting_scale(name: str, column: pd.Series) -> Scale:
    """Names are categories. Numbers get whichever scale spreads them more evenly."""
    label, values = _LABELS.get(name) or printable(name), places(column)[1]
    if not is_numeric(column) or not np.isfinite(values).all():
        return Scale(label, names=value_texts(values), span=(-0.4, len(values) - 0.6))
    at = np.array(values, float)
    scale = Scale(label, span=(at[0], at[-1]), whole=bool((at == at.round()).all()))
    if len(at) > 1 and at[0] >= 0:
        least = at[at > 0][0]
        logs = np.log10(np.where(at > 0, at, least / 10))
        if _steps(logs).max() < _steps(at).max() or (len(at) == 2 and at[1] >= _LOG_FROM * least):
            scale, at = replace(scale, log=True, floor=None if at[0] else least), logs
    # Few values are their own ticks, unless they would crowd, or are powers of ten anyway.
    if len(at) == 1 or (_steps(at).min() > 0.19 and not (scale.log and (at == at.round()).all())):
        return replace(scale, ticks=dict(zip(values, value_texts(values), strict=True)))
    return scale


def _steps(at: np.ndarray) -> np.ndarray:
    return np.diff(at) / np.ptp(at)
