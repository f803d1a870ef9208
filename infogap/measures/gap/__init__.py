"""The gap: how far the mean of n independent losses lies from their expectation (eq 4).

Every function takes a pool of per-sample losses, as a list, an array or a tensor, and treats the
pool's empirical law as the true one. With ``groups``, which names each sample's group, a test set
is made of whole groups. Sizes still count samples: n of them are round(n / mean size) groups.

The quantile comes from the n-fold convolution of that law, by FFT, so it has no Monte Carlo noise.
A few groups of uneven sizes are simulated instead, with a fixed seed, unless δ is under 0.001. The
tests hold it to 0.5% of the pool's exact quantile for light and heavy tails, clusters, and one
outlier of up to 1e300. On a lattice, such as 0/1 losses, it is exact while the lattice fits the
grid. A set that holds a far outlier counts as exceeding the quantile, so if huge outliers of both
signs cancel exactly, the tail is overstated by up to about δ²/4.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from infogap.domains import as_losses, check_count, check_delta, check_positive
from infogap.errors import InputError
from infogap.measures.gap.convolution import COARSE, FINE, NORMAL_FROM, TINY, sum_law, sum_quantiles
from infogap.measures.gap.draws import Draws
from infogap.measures.groups import Floats

PAPER_REFERENCE = 5_000
PAPER_FEWEST_SETS = 5


def gap_quantile(
    losses: ArrayLike, n: int, delta: float = 0.05, groups: ArrayLike | None = None
) -> float:
    """How far the mean loss of a test set of `n` samples can be from the risk.

    Args:
        losses: One for each sample of a pool, which stands for the true distribution.
        n: The size of the test set. It may exceed the pool's.
        delta: How often the gap may be larger than the result.
        groups: Each sample's group. A test set is then round(n / mean size) whole groups.

    Returns:
        The gap that such a test set exceeds with probability at most `delta`.

    Examples:
        >>> round(infogap.gap_quantile([0] * 9 + [1], n=100), 9)  # an error rate of 10%
        0.06
    """
    return float(gap_quantiles(losses, [n], delta, groups)[0])


def gap_quantiles(
    losses: ArrayLike, sizes: Iterable[int], delta: float = 0.05, groups: ArrayLike | None = None
) -> Floats:
    """`gap_quantile` for several sizes at once.

    Args:
        losses, delta, groups: As for `gap_quantile`.
        sizes: The values of n.

    Returns:
        A quantile for each size.

    Examples:
        >>> gap_quantiles([0] * 9 + [1], [100, 10_000]).round(4).tolist()
        [0.06, 0.0059]
    """
    draws, delta = Draws.of(losses, groups), check_delta(delta)
    return np.array([draws.quantile(draws.count(check_count("n", n)), delta) for n in sizes])


def gap_quantile_paper(
    losses: ArrayLike, n: int, delta: float = 0.05, seed: int = 0
) -> float | None:
    """The paper's estimate of the gap quantile (section 4), which is noisier than `gap_quantile`.

    5,000 samples, or half of a smaller pool, stand for the risk. The rest are cut into sets of n.

    Args:
        losses, n, delta: As for `gap_quantile`.
        seed: Draws the sets. The paper draws them afresh for each run, so give each its own.

    Returns:
        The quantile of those sets' gaps, or None if there are fewer than five.

    Examples:
        >>> round(gap_quantile_paper([0] * 9000 + [1] * 1000, n=100), 2)
        0.06
    """
    pool, n, delta = as_losses(losses), check_count("n", n), check_delta(delta)
    reference = min(PAPER_REFERENCE, len(pool) // 2)
    sets = (len(pool) - reference) // n
    if sets < PAPER_FEWEST_SETS:
        return None
    pool = np.random.default_rng(check_count("seed", seed, 0)).permutation(pool)
    means = pool[reference : reference + sets * n].reshape(sets, n).mean(1)
    return float(np.quantile(np.abs(means - pool[:reference].mean()), 1 - delta))


def samples_needed(
    losses: ArrayLike, tolerance: float, delta: float = 0.05, groups: ArrayLike | None = None
) -> int:
    """How many test samples would be enough, if the pool were the whole truth.

    To plan a test set, use `samples_needed_range`. A small pool lacks the rare large losses, so
    this number is often far too low: for thirty zeros it is 1.

    The quantile does not always fall with n. One sample of a good classifier is nearly always
    close to its small risk, while twenty often hold an error. Such early dips do not count.

    Args:
        losses, delta, groups: As for `gap_quantile`.
        tolerance: The gap to stay within.

    Returns:
        The smallest n from which `gap_quantile` stays at or under `tolerance`.

    Examples:
        >>> infogap.samples_needed([0] * 9 + [1], tolerance=0.05)
        147
    """
    draws = Draws.of(losses, groups)
    tolerance, delta = check_positive("tolerance", tolerance), check_delta(delta)
    return draws.samples(_draws_needed(draws, tolerance, delta))


def _draws_needed(draws: Draws, tolerance: float, delta: float) -> int:
    law = draws.law

    def exceeds(n: int) -> bool:
        rough = draws.quantile(n, delta, COARSE)
        close = abs(rough - tolerance) < 0.06 * tolerance
        return (draws.quantile(n, delta) if close else rough) > tolerance

    ratio = math.sqrt(law.moment(2)) * law.unit / tolerance
    if ratio > 1e100:
        raise InputError(f"tolerance {tolerance:g} is out of reach for losses this spread out.")
    enough = max(1, math.ceil(ratio**2 / delta))  # by Chebyshev, as is every larger n
    while draws.simulated(enough, delta) is not None and exceeds(enough):
        enough *= 2  # the inequality is for sums, and a few uneven groups give a ratio
    while (short := enough * 10 // 11) and not exceeds(short):
        enough = short
    while enough - short > 1:
        middle = (short + enough) // 2
        short, enough = (middle, enough) if exceeds(middle) else (short, middle)
    if law.step is not None:
        # On a lattice the quantile is a sawtooth, whose teeth are one step of the mean high.
        teeth = min(math.ceil(3 * law.step * law.unit / tolerance), 1000)
        later = range(enough + teeth, enough, -1)
        return next((n + 1 for n in later if exceeds(n)), enough)
    return enough


@dataclass(frozen=True, eq=False)
class GapLaw:
    """The law of the test loss minus the risk. The gap is its absolute value."""

    deviations: Floats
    """Ascending and evenly spaced."""
    probabilities: Floats
    beyond: float
    """The probability of a deviation outside that range."""

    def exceedance(self, gap: ArrayLike) -> Floats:
        """P(|deviation| > gap), for a number or an array. Past the range it stays at `beyond`."""
        order = np.argsort(np.abs(self.deviations))
        covered = np.concatenate([[0], self.probabilities[order].cumsum()])
        inside = np.searchsorted(np.abs(self.deviations[order]), gap, side="right")
        return np.clip(1 - covered[inside], 0, 1)


def gap_law(
    losses: ArrayLike, n: int, tail: float = 1e-3, groups: ArrayLike | None = None
) -> GapLaw:
    """The whole distribution of a test set's mean loss minus the risk.

    Args:
        losses, n, groups: As for `gap_quantile`.
        tail: The most probability that the returned range may leave out.

    Returns:
        `probabilities` to plot against `deviations`.

    Examples:
        >>> round(float(gap_law([0, 1], n=4).exceedance(0.3)), 3)  # four heads, or four tails
        0.125
    """
    draws = Draws.of(losses, groups)
    law, n = draws.law, draws.count(check_count("n", n))
    if n >= NORMAL_FROM:
        raise InputError(f"n must be under {NORMAL_FROM:.0e}; from there on the law is normal.")
    if not 1e-9 <= check_positive("tail", tail) <= 0.1:
        raise InputError(f"tail must be between 1e-9 and 0.1, not {tail!r}.")
    if (drawn := draws.simulated(n, tail)) is not None:
        reach = 1.25 * draws.quantile(n, tail) or TINY
        counts, edges = np.histogram(drawn, 1001, (-reach, reach))
        beyond = 1 - int(counts.sum()) / len(drawn)
        return GapLaw((edges[1:] + edges[:-1]) / 2, counts / len(drawn), beyond)
    scale = float(sum_quantiles(law, n, tail)[0])
    if scale == 0:
        scale = law.step or TINY
    sums = sum_law(law, n, scale, FINE // 8, law.weights[None])
    points = sums.points(0)
    shown = np.abs(points) <= 1.25 * scale
    probabilities = sums.mass[0, shown].clip(min=0)
    beyond = max(0.0, 1 - float(probabilities.sum()))
    return GapLaw(points[shown] / n * law.unit, probabilities, beyond)
