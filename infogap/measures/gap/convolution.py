"""The law of the sum of n centred losses, by FFT on a grid that is sized from that sum.

Rows of ``weights`` are laws on the same points, so a whole bootstrap is one call.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy import fft, sparse

from infogap.measures.gap.loss_law import LossLaw
from infogap.measures.groups import Floats

FINE, COARSE = 2**16, 2**11
"""Cells of the grid: for an estimate, and for a search or a bootstrap replicate."""

# In multiples of the scale, which is near the quantile that is sought:
WINDOW = 16  # the grid's length; three of the largest kept losses are needed to wrap around it
FAR = 5  # a set that holds a loss this far out has a larger gap, whatever else it holds
RESOLVED = (0.5, 1.5)  # quantiles that the grid is trusted for

BLUR = 2.0  # the standard deviation, in cells, that binning may add to the sum
NORMAL_FROM = 10**10  # the n-th power magnifies rounding n times, and such a sum is normal
TINY = 1e-15  # the values are at most 1, so a sum under this is rounding


@dataclass(frozen=True, eq=False)
class SumLaw:
    """``mass[row, k]`` lies at ``(k - cells // 2 + 1 - offset[row])·step``, with offset in [0, 1).

    Sets that hold a far loss are left out, so a row may sum to less than 1.
    """

    mass: Floats
    offset: Floats
    step: float
    exact: bool
    """The grid is the losses' own lattice, so each cell is an atom."""

    def points(self, row: int) -> Floats:
        cells = self.mass.shape[1]
        return (np.arange(cells) - cells // 2 + 1 - self.offset[row]) * self.step

    def quantiles(self, delta: float) -> Floats:
        """The least t with P(|sum| ≤ t) ≥ 1 - δ, or inf if the grid does not hold it."""
        half = self.mass.shape[1] // 2
        left, right = self.mass[:, half - 1 :: -1], self.mass[:, half:]
        # Ring k is the two cells at the distances k + offset and k + 1 - offset from zero.
        covered = (left + right).cumsum(1)
        level = 1 - delta - 1e-13  # a tie counts as reached
        rows, ring = np.arange(len(covered)), (covered >= level).argmax(1)
        left, right, covered = left[rows, ring], right[rows, ring], covered[rows, ring]
        missing = level - (covered - left - right)
        if self.exact:
            near = np.minimum(self.offset, 1 - self.offset)
            near_mass = np.where(self.offset < 0.5, left, right)
            within = np.where(near_mass >= missing, near, 1 - near)
        else:
            within = missing / np.maximum(left + right, 1e-300)
        return np.where(covered >= level, (ring + within) * self.step, np.inf)


def sum_quantiles(
    law: LossLaw, n: int, delta: float, cells: int = FINE, weights: Floats | None = None
) -> Floats:
    """The (1 - δ)-quantile of |sum|, in ``law.unit``, for each row of ``weights``."""
    weights = law.weights[None] if weights is None else weights
    variance = (weights * (law.values - (weights @ law.values)[:, None]) ** 2).sum(1)
    # The grid must span the sum even where a central quantile is asked for, so it is finer then.
    tail, cells = (delta, cells) if delta <= 0.1 else (0.1, 8 * cells)
    if n >= NORMAL_FROM:
        return -NormalDist().inv_cdf(delta / 2) * np.sqrt(n * variance)
    scales = np.maximum(-NormalDist().inv_cdf(tail / 2) * np.sqrt(n * variance), TINY / 2)
    found = np.zeros(len(weights))
    pending = np.flatnonzero((weights > 0).sum(1) > 1)
    # Each round settles the rows near one scale, or moves that scale towards their quantile.
    for _ in range(50 * len(pending)):
        if not len(pending):
            break
        scale = float(np.sort(scales[pending])[len(pending) // 2])
        rows = pending[np.abs(np.log2(scales[pending] / scale)) <= 1]
        sums = sum_law(law, n, scale, cells, weights[rows])
        reached = sums.quantiles(tail)
        held = reached <= RESOLVED[1] * scale
        found[rows[held]] = (reached if tail == delta else sums.quantiles(delta))[held]
        resolved = sums.exact | (reached >= RESOLVED[0] * scale) | (scale < TINY)
        scales[rows] = np.clip(reached, scale / 1000, scale * 3)
        pending = np.setdiff1d(pending, rows[held & resolved])
    return found


def sum_law(law: LossLaw, n: int, scale: float, cells: int, weights: Floats) -> SumLaw:
    """The sum's law within a few times ``scale`` of zero."""
    step, exact = WINDOW * scale / cells, False
    if law.step is not None and law.step >= step / 2:
        step, exact = law.step, True
        cells = 2 * fft.next_fast_len(math.ceil(WINDOW * scale / step / 2) + 2, real=True)
    kept = np.abs(law.values) <= FAR * scale
    positions = np.rint(law.values[kept] / step) if exact else law.values[kept] / step
    means = weights @ (np.rint(law.values / step) if exact else law.values / step)
    weights = weights[:, kept]

    spectrum = fft.rfft(_binned(positions, weights, n, cells))
    alive = np.abs(spectrum) > math.exp(-45 / n)  # the power is slow, and nearly always 0
    powers = np.zeros_like(spectrum)
    powers[alive] = spectrum[alive] ** n
    mass = fft.irfft(powers, cells)

    # A sum whose centre is off the grid would wrap around, and seem to be near zero.
    centres = n * (weights @ positions / np.maximum(weights.sum(1), 1e-300) - means)
    mass[np.abs(centres) > cells / 4] = 0
    zero = np.floor(n * means)
    for row, start in zip(mass, (zero + 1 - cells // 2) % cells, strict=True):
        row[:] = np.concatenate([row[int(start) :], row[: int(start)]])
    return SumLaw(mass, n * means - zero, step, exact)


def _binned(positions: Floats, weights: Floats, n: int, cells: int) -> Floats:
    """Each point's mass on the cells around it, on a circle, with the mean unchanged.

    Sharing between two cells adds variance, which n draws add up. Cubic interpolation on four adds
    none, but its negative shares ring. So it is mixed in only as far as `BLUR` demands.
    """
    below = np.floor(positions)
    r = positions - below
    added = r * (1 - r)
    cubic = 1 - BLUR**2 / max(n * float((weights @ added).max(initial=0)), BLUR**2)
    low, high = cubic * added * (2 - r) / 6, cubic * added * (1 + r) / 6
    shares = np.stack([-low, 1 - r + 2 * low - high, r + 2 * high - low, -high], axis=1)
    columns = (below.astype(np.int64)[:, None] + np.arange(-1, 3)) % cells
    starts = np.arange(0, shares.size + 1, 4)
    return weights @ sparse.csr_array((shares.ravel(), columns.ravel(), starts), (len(r), cells))
