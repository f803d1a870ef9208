"""Checks of the numbers that the measures take. Each message begins with the argument's name."""

import math
from numbers import Integral, Real
from typing import Any

from infogap.errors import InputError

SMALLEST_DELTA = 1e-9  # thinner tails drown in the rounding of the convolution


def check_count(name: str, value: Any, least: int = 1) -> int:
    """A float such as 1e6 passes too."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def check_delta(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"delta must be a number strictly between 0 and 1, not {value!r}.")
    if float(value) < SMALLEST_DELTA:
        raise InputError(f"delta must be at least {SMALLEST_DELTA:g}, not {value!r}.")
    return float(value)
