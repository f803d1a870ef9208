"""Checks of the numbers that the measures take. Each message begins with the argument's name."""

from typing import Any

from infogap.domains import OPEN_UNIT, POSITIVE, Domain
from infogap.errors import InputError

SMALLEST_DELTA = 1e-9  # thinner tails drown in the rounding of the convolution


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
