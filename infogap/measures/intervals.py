"""An interval for the risk, from the test set at hand.

A small test set has often met none of the confident errors that make up most of the risk. So the
Bayesian bootstrap gets one more point, at a loss that the sample has not shown. The interval runs
from the δ/2 quantile with that point low to the 1 - δ/2 quantile with it high.

- A bounded loss: the two ends of its range. For 0/1 losses that is Clopper and Pearson's interval.
- A cross-entropy: 0, and the largest loss plus an exponential whose scale is `_tail_in_nats`.
- Any other loss: the same with a scale from the data, so that the unit does not matter. If a loss
  is negative, the low point mirrors the high one.

With groups, whole groups are weighted, and the added point is a group of the mean size.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from infogap.domains import FINITE, as_losses, check_delta, check_positive, level_of
from infogap.errors import InputError
from infogap.measures.dirichlet import EXPONENTIAL, upper_quantile
from infogap.measures.groups import Floats, Totals, group_codes

# A calibrated model's loss has an exponential tail of scale 1, and overconfidence stretches it.
USUAL_TAIL_NATS = 2.0
USUAL_WEIGHT = 4  # how many errors of the model's own it takes to outweigh that
TAIL_MARGIN = 2.0  # for other losses, whose scale only the data can give
ROUNDING = 1e-6  # how far float32 may carry a loss past its range


@dataclass(frozen=True)
class Interval:
    """A mean, and the range that holds its true value in about 1 - δ of test sets."""

    mean: float
    low: float
    high: float
    delta: float = 0.05

    def __str__(self) -> str:
        width = self.high - self.low
        places = max(3, 1 - math.floor(math.log10(width))) if 0 < width < math.inf else 3
        mean, low, high = (f"{value:.{places}f}" for value in (self.mean, self.low, self.high))
        return f"{mean} ({level_of(self.delta)} interval {low} to {high})"


@dataclass(frozen=True)
class LossKind:
    """What is known of the losses that a sample has not shown."""

    least: float
    most: float
    cross_entropy: bool

    @classmethod
    def of(cls, loss_range: Any, cross_entropy: bool, *losses: Any) -> Self:
        if loss_range is None and all(_holds_booleans(each) for each in losses):
            loss_range = 1
        if loss_range is None:
            return cls(0 if cross_entropy else -math.inf, math.inf, cross_entropy)
        if not isinstance(loss_range, tuple | list):
            return cls(0, check_positive("loss_range", loss_range), False)
        ends = FINITE.array("loss_range", loss_range)
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise InputError(
                f"loss_range must be the largest possible loss, or (least, largest), "
                f"not {loss_range!r}."
            )
        return cls(float(ends[0]), float(ends[1]), False)

    @property
    def bounded(self) -> bool:
        return self.most < math.inf

    def checked(self, losses: Any) -> Floats:
        pool = as_losses(losses)
        slack = ROUNDING * (self.most - self.least if self.bounded else 1)
        outside = pool[(pool < self.least - slack) | (pool > self.most + slack)]
        if len(outside) and self.bounded:
            raise InputError(
                f"losses must lie in loss_range, from {self.least:g} to {self.most:g}, "
                f"but one is {outside[0]:g}."
            )
        if len(outside):
            raise InputError(
                f"A cross-entropy is never negative, but one of the losses is {outside[0]:g}. "
                "For another kind of loss, pass cross_entropy=False."
            )
        return pool.clip(self.least, self.most)

    def unseen_above(self, totals: Totals, pool: Floats) -> Floats | float:
        if self.bounded:
            return self.most
        cohesion = _cohesion(totals, pool) if self.cross_entropy else 1
        # What befell a small group could befall a larger one, as far as samples err together.
        losses = np.maximum(
            totals.as_samples, totals.mean + cohesion * (totals.means - totals.mean)
        )
        return beyond_largest(
            losses, cohesion * _tail_in_nats(losses) if self.cross_entropy else None
        )


def _holds_booleans(losses: Any) -> bool:
    if isinstance(losses, list | tuple) or str(getattr(losses, "dtype", "")) == "object":
        return all(isinstance(loss, bool | np.bool_) for loss in losses)
    return "bool" in str(getattr(losses, "dtype", ""))


def _tail_in_nats(losses: Floats) -> float:
    """The mean excess of the losses over 1 nat, counting a few more at `USUAL_TAIL_NATS`."""
    excesses = losses[losses > 1] - 1
    return float(excesses.sum() + USUAL_TAIL_NATS * USUAL_WEIGHT) / (len(excesses) + USUAL_WEIGHT)


def _cohesion(totals: Totals, pool: Floats) -> float:
    """1 if a group's samples err together, down to 1/√size if each errs on its own.

    Only errors can show which it is, so it stays near 1 until some have been seen.
    """
    if len(totals.sizes) in (1, len(pool)) or np.ptp(pool) == 0:
        return 1.0
    seen = np.clip(totals.residuals.std() / pool.std(), totals.mean_size**-0.5, 1)
    errors = np.count_nonzero(pool > 1)
    return float(errors * seen + USUAL_WEIGHT) / (errors + USUAL_WEIGHT)


def mean_excess(values: Floats) -> float:
    """How far the largest √n values lie above the next: the scale of an exponential tail."""
    rest = max(len(values) - math.isqrt(len(values)) - 1, 0)
    top = np.partition(values, rest)[rest:]
    return float((top - top[0]).sum()) / max(len(top) - 1, 1)


def beyond_largest(values: Floats, scale: float | None = None) -> Floats:
    """The largest value plus scale·Exp(1). Without a scale, the values give one in their unit."""
    if scale is None:
        spread = max(mean_excess(values), float(values.std())) if np.ptp(values) else values[0]
        scale = TAIL_MARGIN * abs(spread) or math.inf
    return values.max() + scale * EXPONENTIAL


def upper_end(totals: Totals, unseen: Floats | float, delta: float) -> float:
    if np.isinf(unseen).any():  # nothing shows the losses' scale
        return math.inf
    return max(upper_quantile(totals, unseen, delta / 2), totals.mean)


def negated(totals: Totals) -> Totals:
    return Totals(-totals.sums, totals.sizes)


def risk_interval(
    losses: ArrayLike,
    groups: ArrayLike | None = None,
    delta: float = 0.05,
    loss_range: float | tuple[float, float] | None = None,
    *,
    cross_entropy: bool = True,
) -> Interval:
    """Where the true mean loss lies, given a test set. It is an approximation, not a certificate.

    Args:
        losses: One loss for each sample, as a list, an array, a Series or a tensor. By default
            they are cross-entropies in nats. A masked array's masked entries are left out.
        groups: Each sample's group, such as its patient, if samples are not independent.
        delta: The share of test sets in which the interval may miss.
        loss_range: The largest possible loss, or (least, largest), if there is one. It is 1 for
            errors or right answers, which booleans need not say.
        cross_entropy: False for another loss without a range, such as a squared error.

    Returns:
        The `mean` over the samples, and the interval's ends `low` and `high`.

    Examples:
        >>> print(infogap.risk_interval([True] * 90 + [False] * 10))  # an accuracy
        0.900 (95% interval 0.824 to 0.951)
    """
    kind, delta = LossKind.of(loss_range, cross_entropy, losses), check_delta(delta)
    return interval_of(losses, groups, kind, delta)


def interval_of(losses: Any, groups: Any, kind: LossKind, delta: float) -> Interval:
    pool = kind.checked(losses)
    totals = Totals.by_code(pool, group_codes(groups, losses))
    means, mean = totals.means, totals.mean
    at_most = means == kind.most
    if kind.bounded and np.ptp(totals.sizes) == 0 and (at_most | (means == kind.least)).all():
        shares = _clopper_pearson(int(at_most.sum()), len(means), delta)
        low, high = (kind.least + (kind.most - kind.least) * share for share in shares)
        return Interval(mean, low, high, delta)
    # Losses of an unknown kind are taken to stop at 0, unless one is negative.
    least = max(kind.least, 0 if means.min() >= 0 and not kind.bounded else -math.inf)
    below = -least if least > -math.inf else beyond_largest(-totals.as_samples)
    low = -upper_end(negated(totals), below, delta)
    high = upper_end(totals, kind.unseen_above(totals, pool), delta)
    return Interval(mean, max(float(least), low), min(kind.most, high), delta)


def _clopper_pearson(hits: int, n: int, delta: float) -> tuple[float, float]:
    """With only the range's two ends, the weighted mean has a beta law."""
    low = special.betaincinv(hits, n - hits + 1, delta / 2) if hits else 0
    high = 1 - special.betaincinv(n - hits, hits + 1, delta / 2) if hits < n else 1
    return float(low), float(high)
