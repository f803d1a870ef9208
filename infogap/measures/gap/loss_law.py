"""The empirical law of a pool of losses, on few enough points to convolve at once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from infogap.domains import as_losses
from infogap.measures.groups import Floats

MOST_LATTICE_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class LossLaw:
    """loss = median + unit·value. The gap needs neither the median nor the pool's order."""

    values: Floats
    """Ascending, within [-1, 1]."""
    counts: Floats
    unit: float
    step: float | None
    """Every value is a multiple of this, if the losses lie on a lattice."""

    @classmethod
    def of(cls, losses: Any) -> Self:
        values = np.sort(as_losses(losses))
        values -= values[len(values) // 2]
        unit = float(max(-values[0], values[-1])) or 1.0
        values /= unit
        starts = _runs(values, bits=10)
        counts = np.diff(starts, append=len(values)).astype(np.float64)
        values = np.add.reduceat(values, starts) / counts
        return cls(values, counts, unit, _lattice_step(values))

    def coarse(self) -> Self:
        """The same law on a few hundred points, which is enough to resample it."""
        starts = _runs(self.values, bits=4)
        if self.step is not None or len(starts) == len(self.values):
            return self
        counts = np.add.reduceat(self.counts, starts)
        values = np.add.reduceat(self.values * self.counts, starts) / counts
        return type(self)(values, counts, self.unit, None)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def weights(self) -> Floats:
        return self.counts / self.size

    def moment(self, order: int) -> float:
        """The central moment of the values."""
        weights = self.weights
        return float(weights @ (self.values - weights @ self.values) ** order)


def _runs(ascending: Floats, bits: int) -> NDArray[np.intp]:
    """Where the runs start whose values share their sign, their exponent and ``bits`` more.

    A run's mean stands for it. That moves a loss by under 2^-bits of its distance from the median,
    however far the outliers lie, and keeps the pool's mean.
    """
    keys = ascending.view(np.int64) >> (52 - bits)
    return np.concatenate([[0], 1 + np.flatnonzero(keys[1:] != keys[:-1])])


def _lattice_step(values: Floats) -> float | None:
    """Euclid's algorithm, with room for losses that were rounded to float32."""
    step = 1.0
    while step * MOST_LATTICE_STEPS >= 1:
        remainders = np.abs(values - step * np.rint(values / step))
        remainders = remainders[remainders > 1e-6]
        if not len(remainders):
            # Beside a huge outlier, all other values are within rounding of each other.
            distinct = len(np.unique(np.rint(values / step))) == len(values)
            return step if distinct else None
        step = 1 / round(1 / remainders.min())
    return None
