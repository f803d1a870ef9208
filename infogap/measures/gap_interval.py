"""How well a pool determines the gap quantile, and the samples needed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from infogap.domains import check_count, check_delta
from infogap.errors import InputError
from infogap.measures.dirichlet import upper_quantile
from infogap.measures.gap import samples_needed
from infogap.measures.gap.convolution import COARSE, sum_quantiles
from infogap.measures.gap.draws import Draws
from infogap.measures.gap.loss_law import LossLaw
from infogap.measures.groups import Totals, group_codes
from infogap.measures.intervals import LossKind, negated

REPLICATES = 199  # the 5th and the 195th then cut off 2.5% each
MOST_MIRRORED = 3.0  # a replicate's quantile may be 0


@dataclass(frozen=True)
class GapInterval:
    quantile: float
    low: float
    high: float
    unreliable: bool
    """The pool is too small, for its tails, for the interval to cover as often as it should."""


def gap_interval(
    losses: ArrayLike, n: int, delta: float = 0.05, groups: ArrayLike | None = None
) -> GapInterval:
    """The gap quantile, with a 95% bootstrap interval that shows how well the pool determines it.

    No interval can speak for outliers that the pool never held.

    Args:
        losses, n, delta, groups: As for `gap_quantile`.

    Returns:
        The `quantile`, from `low` to `high`, and whether that interval is `unreliable`.

    Examples:
        >>> found = gap_interval([0] * 900 + [1] * 100, n=100)
        >>> round(found.low, 3), round(found.quantile, 3), round(found.high, 3), found.unreliable
        (0.047, 0.06, 0.074, False)
    """
    draws = Draws.of(losses, groups)
    law, n, delta = draws.law, draws.count(check_count("n", n)), check_delta(delta)
    quantile, coarse = draws.quantile(n, delta), law.coarse()
    counts = np.random.default_rng(0).multinomial(law.size, coarse.weights, REPLICATES)
    weights = np.vstack([coarse.weights, counts / law.size])
    rough = sum_quantiles(coarse, n, delta, COARSE, weights) / n * law.unit
    # As ratios to the pool's own rough quantile, in which the coarse grid's error cancels.
    replicates = np.sort(rough[1:]) * (quantile / rough[0] if rough[0] else 1)
    low, high = min(float(replicates[4]), quantile), max(float(replicates[-5]), quantile)
    # A pool lacks the truth's rare large losses as a replicate lacks the pool's. So the truth may
    # be as many times above the estimate as the estimate is above `low`.
    high = max(high, quantile * min(quantile / low if low else math.inf, MOST_MIRRORED))
    # On a lattice the quantile moves in jumps, which resampling does not see.
    margin = (law.step or 0) * law.unit / n / 2
    return GapInterval(quantile, max(0.0, low - margin), high + margin, _too_small(law))


def samples_needed_range(
    losses: ArrayLike,
    tolerance: float,
    delta: float = 0.05,
    groups: ArrayLike | None = None,
    loss_range: float | tuple[float, float] | None = None,
    *,
    cross_entropy: bool = True,
) -> tuple[int, int]:
    """How many test samples keep the test loss within `tolerance` of the risk.

    That grows with the losses' variance, which a small pool mostly underrates. So this takes
    `risk_interval`'s interval for the variance.

    Args:
        losses, groups, loss_range, cross_entropy: As for `risk_interval`.
        tolerance: The gap to stay within.
        delta: The share of test sets that may miss by more.

    Returns:
        The range in which `samples_needed` would lie, 19 times in 20, if the pool were endless.

    Examples:
        >>> infogap.samples_needed_range([False] * 30, tolerance=0.05)  # no error so far
        (20, 179)
    """
    kind = LossKind.of(loss_range, cross_entropy, losses)
    pool = kind.checked(losses)
    totals = Totals.by_code(pool, group_codes(groups, losses))
    seen = samples_needed(losses, tolerance, delta, groups)
    unseen = np.maximum(
        kind.unseen_above(totals, pool) - totals.mean,
        totals.mean - kind.least if kind.bounded else 0,
    )
    if np.isinf(unseen).any():
        raise InputError("The losses are all 0, so nothing shows their scale. Give loss_range.")
    if np.max(unseen) > 1e100 * tolerance:
        raise InputError(f"tolerance {tolerance:g} is out of reach.")
    squares = Totals.by_code(totals.residuals**2, None)
    variances = (
        -upper_quantile(negated(squares), 0, 0.025),
        upper_quantile(squares, unseen**2, 0.025),
    )
    low, high = (
        math.ceil((special.ndtri(delta / 2) / tolerance) ** 2 * variance * totals.mean_size)
        for variance in variances
    )
    # With fewer, one ordinary error would move the mean by more than the tolerance.
    error = kind.most - kind.least if kind.bounded else 1 if kind.cross_entropy else 0
    low = max(min(low, seen), math.ceil(error / tolerance), 2)
    return low, max(low, seen, high)


def _too_small(law: LossLaw) -> bool:
    """Set from the coverage that ``scripts/benchmark gap_coverage`` measures.

    About size / kurtosis samples make up the variance.
    """
    variance = law.moment(2)
    kurtosis = law.moment(4) / variance**2 if variance else math.inf
    return law.size < max(200 * math.sqrt(kurtosis), 4 * kurtosis)
