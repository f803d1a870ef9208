"""The exact gap and information of a small learner, by listing every training set."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from infogap.domains import COUNT, FINITE, as_probabilities
from infogap.errors import InputError

MOST_SAMPLES = 10**5
"""The most training sets, points^m, on which `enumerate_learner` calls a learner."""
MOST_ENTRIES = 2 * 10**7
"""The largest table that it builds: (unordered pairs of points)^m × hypotheses."""

Learner = Callable[[tuple[int, ...]], ArrayLike]


@dataclass(frozen=True)
class ExactLearner:
    """All are exact, and the informations are in nats."""

    train_risk: float
    gap: float
    """E[R(W) - R̂(W)]."""
    absolute_gap: float
    """E|R(W) - R̂(W)|."""
    information: float
    """I(S;W)."""
    cmi: float
    """I(W; ζ | supersample)."""
    worst_cmi: float
    """The distribution-free CMI: the largest I(W; ζ) over supersamples of these points."""


def check_enumerable(points: int, hypotheses: int, m: int) -> None:
    COUNT.check(m=m)
    pairs = points * (points + 1) // 2
    # The first test keeps the powers small; NumPy 1 allows 32 axes.
    if m > 30 or points**m > MOST_SAMPLES or pairs**m * hypotheses > MOST_ENTRIES:
        raise InputError(
            f"m = {m} is too many to enumerate with {points} points and {hypotheses} hypotheses. "
            f"The limits are points^m ≤ {MOST_SAMPLES:,} and "
            f"(points·(points + 1)/2)^m · hypotheses ≤ {MOST_ENTRIES:,}."
        )


def enumerate_learner(
    learner: Learner, losses: ArrayLike, probabilities: ArrayLike, m: int
) -> ExactLearner:
    """Train a small learner on every sequence of m points, for its exact gap and information.

    Args:
        learner: Maps the indices of m points to a hypothesis's index, or to every hypothesis's
            probability.
        losses: `[hypotheses, points]`.
        probabilities: Of each point. The m are drawn independently.
        m: Past 10⁵ training sets, or a table of 2·10⁷ entries, it is refused at once.

    Returns:
        The gaps, I(S;W) and the CMI.

    Examples:
        >>> found = enumerate_learner(lambda sample: sample[0], [[0, 1], [1, 0]], [0.5, 0.5], m=1)
        >>> found.gap, round(found.information, 3), round(found.cmi, 3)
        (0.5, 0.693, 0.347)
    """
    loss = FINITE.array("losses", losses, "hypotheses", "points")
    p = as_probabilities("probabilities", probabilities, "points")
    hypotheses, points = loss.shape
    if len(p) != points:
        raise InputError(f"losses has {points} points but probabilities has {len(p)}.")
    check_enumerable(points, hypotheses, m)

    samples = list(product(range(points), repeat=m))
    channel = np.stack([_output_law(learner(sample), hypotheses) for sample in samples])
    positions = np.array(samples).T
    p_sample = p[positions].prod(0)
    joint = p_sample[:, None] * channel
    train = sum(loss.T[position] for position in positions) / m
    gap = loss @ p - train
    own_entropy = entr(channel).sum(1)

    # Given a supersample, W's law is the channel averaged over both points of each pair.
    first, second = np.triu_indices(points)
    mixed = channel.reshape(*[points] * m, hypotheses)
    mixed_entropy = own_entropy.reshape([points] * m)
    p_pair, p_supersample = p[first] * p[second] * np.where(first == second, 1, 2), np.ones(())
    for axis in range(m):
        mixed = (mixed.take(first, axis) + mixed.take(second, axis)) / 2
        mixed_entropy = (mixed_entropy.take(first, axis) + mixed_entropy.take(second, axis)) / 2
        p_supersample = np.multiply.outer(p_supersample, p_pair)
    revealed = np.maximum(entr(mixed, out=mixed).sum(-1) - mixed_entropy, 0)

    return ExactLearner(
        train_risk=float((joint * train).sum()),
        gap=float((joint * gap).sum()),
        absolute_gap=float((joint * np.abs(gap)).sum()),
        information=max(0.0, float(entr(joint.sum(0)).sum() - p_sample @ own_entropy)),
        cmi=float((p_supersample * revealed).sum()),
        worst_cmi=float(revealed.max()),
    )


def _output_law(output: ArrayLike, hypotheses: int) -> np.ndarray:
    if isinstance(output, int | np.integer) and 0 <= output < hypotheses:
        return np.eye(1, hypotheses, int(output))[0]
    if np.shape(output) != (hypotheses,):
        raise InputError(
            f"The learner must return an index below {hypotheses}, or that many probabilities, "
            f"not {output!r}."
        )
    return as_probabilities("The learner's probabilities", output)
