"""How well a pool determines the gap quantile."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from infogap.measures.checks import check_count, check_delta
from infogap.measures.convolution import COARSE, sum_quantiles
from infogap.measures.gap import quantile_of
from infogap.measures.loss_law import LossLaw

REPLICATES = 199  # the 5th and the 195th then cut off 2.5% each
FEWEST_SAMPLES = 1_000


@dataclass(frozen=True)
class GapInterval:
    quantile: float
    low: float
    high: float
    unreliable: bool
    """The pool is too small, for its tails, for the interval to cover as often as it should."""


def gap_interval(losses: Any, n: int, delta: float = 0.05) -> GapInterval:
    """The gap quantile with its 95% bootstrap interval.

    No interval can speak for outliers that the pool never held.
    """
    law, n, delta = LossLaw.of(losses), check_count("n", n), check_delta(delta)
    quantile, coarse = quantile_of(law, n, delta), law.coarse()
    counts = np.random.default_rng(0).multinomial(law.size, coarse.weights, REPLICATES)
    weights = np.vstack([coarse.weights, counts / law.size])
    rough = sum_quantiles(coarse, n, delta, COARSE, weights) / n * law.unit
    # As ratios to the pool's own rough quantile, in which the coarse grid's error cancels.
    replicates = np.sort(rough[1:]) * (quantile / rough[0] if rough[0] else 1)
    margin = (law.step or 0) * law.unit / n / 2
    low, high = min(replicates[4], quantile) - margin, max(replicates[-5], quantile) + margin
    return GapInterval(quantile, max(0.0, float(low)), float(high), law.size < FEWEST_SAMPLES)
