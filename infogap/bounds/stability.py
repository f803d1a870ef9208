"""Learners whose output W says little about their m samples S (section 8, Xu and Raginsky).

Each theorem needs the loss of every fixed hypothesis to be σ-sub-Gaussian under the data's law.
A loss in [a, b] has σ = (b - a)/2; squared loss on Gaussian data has no σ. ``information`` is
I(S;W) in nats, or the smaller I(Λ;W), where Λ lists every hypothesis's empirical risk.
"""

import math

from infogap.bounds.selection import sub_gaussian_bias_bound
from infogap.domains import COUNT, FINITE, INFORMATION, NON_NEGATIVE, POSITIVE, Domain
from infogap.errors import InputError


def bounded_loss_sigma(low: float, high: float) -> float:
    """Hoeffding's lemma: a loss in [low, high] is sub-Gaussian with σ = (high - low)/2.

    Args:
        low, high: The least and the largest possible loss.

    Returns:
        σ.

    Examples:
        >>> bounded_loss_sigma(0, 1)
        0.5
    """
    FINITE.check(low=low, high=high)
    if high <= low:
        raise InputError(f"high must be above low, but the range is [{low}, {high}].")
    return (high - low) / 2


def information_gap_bound(information: float, m: int, sigma: float) -> float:
    """Theorems 8.4 and 8.5: |E[R(W) - R̂(W)]| ≤ sqrt(2σ²·I / m). With m = 1 it is Lemma 8.3.

    Args:
        information: I(S;W), in nats.
        m: The number of training samples.
        sigma: Every fixed hypothesis's loss is σ-sub-Gaussian. See `bounded_loss_sigma`.

    Returns:
        The bound on the mean gap.

    Examples:
        >>> information_gap_bound(2, m=100, sigma=0.5)
        0.1
    """
    COUNT.check(m=m)
    return sub_gaussian_bias_bound(information, sigma) / math.sqrt(m)


def information_absolute_gap_bound(information: float, m: int, sigma: float) -> float:
    """Theorem 8.7: E|R(W) - R̂(W)| ≤ sqrt(2σ²·(I + log 2) / m).

    Args:
        information, m, sigma: As for `information_gap_bound`.

    Returns:
        The bound on the mean absolute gap.

    Examples:
        >>> round(information_absolute_gap_bound(2, m=100, sigma=0.5), 3)
        0.116
    """
    INFORMATION.check(information=information)
    return information_gap_bound(information + math.log(2), m, sigma)


def information_sample_size(information: float, sigma: float, alpha: float, beta: float) -> int:
    """Theorem 8.6: m = ⌈(8σ²/α²)·(I/β + log(2/β))⌉ samples give P(|R(W) - R̂(W)| > α) ≤ β.

    Args:
        information: It must bound the learner's I(S;W) at that m.
        sigma: As for `information_gap_bound`.
        alpha, beta: The gap to stay within, and the probability of exceeding it.

    Returns:
        m.

    Examples:
        >>> information_sample_size(2, sigma=0.5, alpha=0.1, beta=0.05)
        8738
    """
    NON_NEGATIVE.check(information=information)
    POSITIVE.check(alpha=alpha)
    return math.ceil(_tail_constant(information, sigma, beta) / alpha**2)


def information_tail_bound(information: float, m: int, sigma: float, beta: float) -> float:
    """Theorem 8.6, solved for α.

    Args:
        information, m, sigma: As for `information_gap_bound`.
        beta: The probability that the bound fails.

    Returns:
        The bound on |R(W) - R̂(W)|.

    Examples:
        >>> round(information_tail_bound(2, m=8738, sigma=0.5, beta=0.05), 4)
        0.1
    """
    INFORMATION.check(information=information)
    COUNT.check(m=m)
    return math.sqrt(_tail_constant(information, sigma, beta) / m)


def _tail_constant(information: float, sigma: float, beta: float) -> float:
    POSITIVE.check(sigma=sigma)
    Domain(0, 1, "(]").check(beta=beta)
    return 8 * sigma**2 * (information / beta + math.log(2 / beta))
