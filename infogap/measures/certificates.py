"""Intervals for the risk of a bounded loss that hold at any sample size, with probability 1 - δ."""

import math
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from infogap.domains import (
    NON_NEGATIVE,
    OPEN_UNIT,
    as_losses,
    check_count,
    check_delta,
    check_positive,
)
from infogap.errors import InputError
from infogap.measures.groups import Floats, Totals, group_codes

METHODS = ("betting", "empirical_bernstein", "bernstein", "hoeffding")
LARGEST_STAKE = 0.9  # the share of its capital that one bet may lose


def _check(n: int, delta: float, fewest: int = 1, **scales: float) -> None:
    check_count("n", n, fewest)
    OPEN_UNIT.check(delta=delta)
    NON_NEGATIVE.check(**scales)


def hoeffding(loss_range: float, n: int, delta: float) -> float:
    _check(n, delta, loss_range=loss_range)
    return loss_range * math.sqrt(math.log(2 / delta) / (2 * n))


def bernstein(std: float, loss_range: float, n: int, delta: float) -> float:
    """The root t of 2·exp(-n·t² / (2·std² + 2·M·t/3)) = δ, for the true standard deviation."""
    _check(n, delta, std=std, loss_range=loss_range)
    rate = math.log(2 / delta) / n
    linear = loss_range * rate / 3
    return linear + math.sqrt(linear**2 + 2 * std**2 * rate)


def empirical_bernstein(sample_std: float, loss_range: float, n: int, delta: float) -> float:
    """Maurer and Pontil's inequality, on both sides."""
    _check(n, delta, 2, sample_std=sample_std, loss_range=loss_range)
    level = math.log(4 / delta)
    return sample_std * math.sqrt(2 * level / n) + 7 * loss_range * level / (3 * (n - 1))


def certified_std(sample_std: float, loss_range: float, n: int, delta: float) -> float:
    """Above the true standard deviation with probability 1 - δ (Maurer and Pontil)."""
    _check(n, delta, 2, sample_std=sample_std, loss_range=loss_range)
    return sample_std + loss_range * math.sqrt(2 * math.log(1 / delta) / (n - 1))


@dataclass(frozen=True)
class Certificate:
    """The expectation of `loss` is in [low, high] with probability 1 - δ, given `assumes`."""

    method: str
    low: float
    high: float
    mean: float
    delta: float
    loss: str
    assumes: str
    clipped: int
    """How many of the losses exceeded the range."""


def certify(
    losses: ArrayLike,
    loss_range: float,
    delta: float = 0.05,
    method: str = "betting",
    std: float | None = None,
    groups: ArrayLike | None = None,
    largest_group: int | None = None,
) -> Certificate:
    """An interval that is guaranteed to hold the risk of min(loss, `loss_range`), at any size.

    Choose the model and all arguments before you see the losses.

    Args:
        losses: One for each sample. None may be negative.
        loss_range: Where the losses are clipped. The largest loss seen is not a valid choice.
        delta: The probability that the interval misses.
        method: `betting` (Waudby-Smith and Ramdas) is usually the narrowest. `empirical_bernstein`
            (Maurer and Pontil) uses the sample's standard deviation, `bernstein` the true one, and
            `hoeffding` the range alone.
        std: For `bernstein`: a known bound on the standard deviation of the clipped loss, or of the
            groups' means. Without it, half of δ is spent on certifying one.
        groups: Each sample's group. The two Bernstein methods need groups of one size.
        largest_group: A rare, huge group could carry any risk, so none is assumed to have more
            samples than this. By default it is the largest seen.

    Returns:
        The ends `low` and `high`, with the `loss` that they are for and what the result `assumes`.

    Examples:
        >>> found = certify([0, 0, 0, 1] * 50, loss_range=1, method="hoeffding")
        >>> round(found.low, 3), round(found.high, 3), found.loss
        (0.154, 0.346, 'min(loss, 1)')
    """
    pool, top, delta = (
        as_losses(losses),
        check_positive("loss_range", loss_range),
        check_delta(delta),
    )
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    if std is not None and method != "bernstein":
        raise InputError(f"std is for the method bernstein, not for {method}.")
    if pool.min() < 0:
        raise InputError(f"losses must not be negative, but one is {pool.min():g}.")
    totals = Totals.by_code(np.minimum(pool, top), group_codes(groups, losses))
    bounded, n, draws = totals.means, len(totals.sizes), "samples" if groups is None else "groups"
    if n < 2:
        raise InputError(f"losses must hold at least 2 {draws} for a certificate.")
    mean, sample_std = totals.mean, float(bounded.std(ddof=1))
    assumes = f"independent {draws} of the test distribution; model and range fixed beforehand"
    largest = int(totals.sizes.max())
    if largest_group is not None:
        if groups is None:
            raise InputError("largest_group is for losses that come with groups.")
        largest = check_count("largest_group", largest_group, largest)
    shares = totals.sizes / largest
    if "bernstein" in method and shares.min() < 1:
        raise InputError(f"{method} needs groups of one size. Use betting or hoeffding.")
    if groups is not None:
        assumes += f"; groups of {'exactly' if 'bernstein' in method else 'at most'} {largest}"

    if method == "betting":
        # Bets must not foresee the losses, as they could in a sorted pool under any one shuffle.
        order = np.random.default_rng(zlib.crc32(pool.tobytes())).permutation(n)
        outcomes, shares = bounded[order] / top, shares[order]
        low = top * _betting_floor(outcomes, shares, delta / 2)
        high = top * (1 - _betting_floor(1 - outcomes, shares, delta / 2))
        low, high = min(low, mean), max(high, mean)
    else:
        if method == "hoeffding":
            gap = hoeffding(top, n, delta) / float(shares.mean())
        elif method == "empirical_bernstein":
            gap = empirical_bernstein(sample_std, top, n, delta)
        elif std is None:
            std = min(certified_std(sample_std, top, n, delta / 2), top / 2)
            gap = bernstein(std, top, n, delta / 2)
        else:
            gap = bernstein(check_positive("std", std), top, n, delta)
            assumes += f"; a standard deviation of at most {std:g}"
        low, high = max(mean - gap, 0.0), min(mean + gap, top)
    clipped = int((pool > top).sum())
    return Certificate(method, low, high, mean, delta, f"min(loss, {top:g})", assumes, clipped)


def _betting_floor(outcomes: Floats, shares: Floats, delta: float) -> float:
    """A lower limit for the mean of outcomes in [0, 1], after Waudby-Smith and Ramdas.

    Bet on each outcome exceeding m. If m is the mean the game is fair, and by Ville's inequality
    the capital ever reaches 1/δ with probability at most δ. It falls with m, so bisection finds
    the largest m that is ruled out. Each bet is scaled by its group's share of the largest size,
    which makes the game fair at the mean over samples.
    """
    seen = np.arange(2, len(outcomes) + 2)
    means = (0.5 + outcomes.cumsum()) / seen
    variances = (0.25 + ((shares * (outcomes - means)) ** 2).cumsum()) / seen
    before = np.concatenate([[0.25], variances[:-1]])
    stakes = np.sqrt(2 * math.log(1 / delta) / (len(outcomes) * before))
    ruled_out, possible = 0.0, 1.0
    for _ in range(30):
        m = (ruled_out + possible) / 2
        gains = np.log1p(np.minimum(stakes, LARGEST_STAKE / m) * shares * (outcomes - m))
        ruled_out, possible = (
            (m, possible) if gains.cumsum().max() > -math.log(delta) else (ruled_out, m)
        )
    return ruled_out
