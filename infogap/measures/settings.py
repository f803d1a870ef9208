"""What is measured, and how finely."""

from dataclasses import dataclass

from infogap.domains import check_count, check_delta, check_positive
from infogap.errors import InputError

REVISION = 2
"""Raised when a measured value changes, so that stored rows are measured again."""


@dataclass(frozen=True)
class MeasureSettings:
    """The settings of `infogap.measure`, as one record for the callbacks.

    Args:
        n: The size of the test set that the gap quantile is for.
        delta: The probability that the gap exceeds its quantile, or that an interval misses.
        tolerance: The gap that `samples_needed` is for, in nats.
        draws: Draws of the code that each sample's loss is averaged over.
        information_samples: The most samples that the information bracket uses. 0 skips it.
        theorem: Adds the costly measures: Theorem 1, its quantisation and the finite bound.

    Examples:
        >>> MeasureSettings(n=1000, information_samples=0).delta
        0.05
    """

    n: int = 100
    delta: float = 0.05
    tolerance: float = 0.05
    draws: int = 128
    information_samples: int = 10_000
    theorem: bool = False

    def __post_init__(self) -> None:
        for name, least in [("n", 1), ("draws", 1), ("information_samples", 0)]:
            object.__setattr__(self, name, check_count(name, getattr(self, name), least))
        check_delta(self.delta)
        check_positive("tolerance", self.tolerance)
        if self.information_samples == 1:
            raise InputError("information_samples must be 0, which skips the bracket, or above 1.")
        if not isinstance(self.theorem, bool):
            raise InputError(f"theorem must be true or false, not {self.theorem!r}.")
