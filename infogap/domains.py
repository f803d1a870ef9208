"""What a value may be. The theorems, the estimators and all settings are checked by these."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from infogap.errors import InputError

SMALLEST_DELTA = 1e-9  # thinner tails drown in the rounding of the convolution


@dataclass(frozen=True)
class Domain:
    """An interval. ``ends`` says which of its two ends belong to it, as in ``"(]"``."""

    low: float
    high: float = math.inf
    ends: str = "[)"
    whole: bool = False

    def __str__(self) -> str:
        if self.whole and self.high == math.inf:
            return f"a whole number of at least {self.low}"
        kind = "a whole number" if self.whole else "a number"
        return f"{kind} in {self.ends[0]}{self.low}, {self.high}{self.ends[1]}"

    def _holds(self, value: Any) -> Any:
        above = value >= self.low if self.ends[0] == "[" else value > self.low
        below = value <= self.high if self.ends[1] == "]" else value < self.high
        return above & below

    def check(self, **values: Any) -> None:
        """``POSITIVE.check(sigma=sigma)`` raises `InputError` unless each value lies here."""
        for name, value in values.items():
            if getattr(value, "ndim", None) == 0 and not np.ma.is_masked(value):
                value = value.item()
            number = isinstance(value, Integral if self.whole else Real)
            if not number or isinstance(value, bool) or not self._holds(value):
                raise InputError(f"{name} must be {self}, not {value!r}.")

    def array(self, name: str, values: ArrayLike, *axes: str) -> np.ndarray:
        """The values as float64, once each is seen to lie here. ``axes`` names their axes."""
        array = as_array(name, values, *axes)
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name} must hold numbers, not {array.dtype}.")
        array = array.astype(np.float64, copy=False)
        inside = self._holds(array)
        if self.whole:
            inside &= array == np.round(array)
        if not inside.all():
            raise InputError(f"Each of {name} must be {self}, but one is {array[~inside][0]}.")
        return array


@dataclass(frozen=True)
class Rule:
    """A check of what is not a plain number, called like a `Domain`'s."""

    wanted: str
    holds: Callable[[Any], bool]

    def check(self, **values: Any) -> None:
        for key, value in values.items():
            if not self.holds(value):
                raise InputError(f"{key} must be {self.wanted}, not {value!r}.")


def one_of(*choices: Any) -> Rule:
    wanted = "one of " + ", ".join(dict.fromkeys(str(choice).lower() for choice in choices))
    return Rule(wanted, lambda v: any(type(v) is type(c) and v == c for c in choices))


FINITE = Domain(-math.inf, math.inf, "()")
POSITIVE = Domain(0, math.inf, "()")
NON_NEGATIVE = Domain(0)
INFORMATION = Domain(0, math.inf, "[]")
UNIT = Domain(0, 1, "[]")
OPEN_UNIT = Domain(0, 1, "()")
COUNT = Domain(1, whole=True)
NATURAL = Domain(0, whole=True)


def check_count(name: str, value: Any, least: int = 1) -> int:
    """A float such as 1e6 passes too."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    Domain(least, whole=True).check(**{name: value})
    return int(value)


def check_positive(name: str, value: Any) -> float:
    POSITIVE.check(**{name: value})
    return float(value)


def check_delta(value: Any) -> float:
    OPEN_UNIT.check(delta=value)
    if value < SMALLEST_DELTA:
        raise InputError(f"delta must be at least {SMALLEST_DELTA:g}, not {value!r}.")
    return float(value)


def level_of(delta: float) -> str:
    """``95%`` for a delta of 0.05."""
    return f"{100 * (1 - delta):.10g}%"


def check_unmasked(name: str, values: Any) -> None:
    """NumPy and PyTorch both drop a mask in silence, and use the values under it."""
    if isinstance(values, list | tuple) and values and not np.isscalar(values[0]):
        for part in values:
            check_unmasked(name, part)
    elif isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Leave those samples out, or fill them in.")


def as_array(name: str, values: Any, *axes: str) -> np.ndarray:
    """A list, an array or a tensor as an array that is not empty and has the named axes."""
    check_unmasked(name, values)
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    try:
        array = np.asarray(values)
        if array.dtype == object:  # as pandas holds a column of mixed origin
            array = np.array(array.tolist())
    except ValueError as error:
        raise InputError(f"{name} has rows of different lengths.") from error
    if axes and array.ndim != len(axes):
        raise InputError(f"{name} must be [{', '.join(axes)}], not of shape {list(array.shape)}.")
    if array.size == 0:
        raise InputError(f"{name} is empty.")
    return array


def as_losses(losses: Any) -> NDArray[np.float64]:
    """A list, an array or a tensor as a checked float64 vector. Masked losses are left out."""
    masked = isinstance(losses, np.ma.MaskedArray)
    kept = ~np.ma.getmaskarray(losses) if masked else True
    pool = as_array("losses", losses.data if masked else losses)
    if pool.dtype.kind not in "biuf":
        raise InputError(f"losses must be real numbers, one a sample, not {pool.dtype}.")
    if pool.ndim != 1:
        raise InputError(
            f"losses must have the shape [samples], not {list(pool.shape)}. "
            'A PyTorch loss needs reduction="none".'
        )
    if len(wrong := np.flatnonzero(kept & ~np.isfinite(pool))):
        kind = "NaN" if np.isnan(pool[wrong[0]]) else "infinite"
        raise InputError(
            f"losses must be finite, but that of sample {wrong[0]} is {kind} "
            f"({len(wrong)} of {len(pool)} are not finite)."
        )
    if not np.any(kept):
        raise InputError("losses is empty: every one is masked.")
    return (pool[kept] if masked else pool).astype(np.float64, copy=False)


def as_probabilities(name: str, values: ArrayLike, *axes: str) -> np.ndarray:
    """Probabilities that sum to 1, but for rounding, which is removed."""
    array = UNIT.array(name, values, *axes)
    if abs(array.sum() - 1) > 1e-6:
        raise InputError(f"{name} must sum to 1, not to {array.sum():.9g}.")
    return array / array.sum()
