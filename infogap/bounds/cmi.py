"""Conditional mutual information (section 10, Steinke and Zakynthinou), and three later bounds.

A supersample is m pairs of samples. Fair bits ζ pick one of each pair to train on, and the CMI
is I(W; ζ | supersample), in nats. The later bounds take an information for each pair, as
``[pairs]``, or as ``[supersamples, pairs]`` to average over supersamples.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import rel_entr

from infogap.domains import COUNT, NATURAL, NON_NEGATIVE, POSITIVE, UNIT
from infogap.errors import InputError

_ONE_BIT = math.log(2) * (1 + 1e-6)  # with room for float32 rounding


def vc_cmi_bound(dimension: int, m: int) -> float:
    """Theorem 10.3: *some* empirical risk minimiser has CMI ≤ d·log m + 2, at VC dimension d.

    Others can reach m·log 2, by hiding the sample in how they break ties.

    Args:
        dimension: The VC dimension d.
        m: The number of training samples.

    Returns:
        The bound on the CMI, in nats.

    Examples:
        >>> round(vc_cmi_bound(3, m=1000), 2)
        22.72
    """
    NATURAL.check(dimension=dimension)
    COUNT.check(m=m)
    return dimension * math.log(m) + 2


def cmi_gap_bound(cmi: float, m: int, mean_square_range: float = 1.0) -> float:
    """Theorem 10.4: |E[R(W) - R̂(W)]| ≤ sqrt(2·CMI·E Δ² / m).

    Args:
        cmi: The learner's CMI, in nats.
        m: The number of training samples.
        mean_square_range: E Δ² over two independent samples, where Δ(z, z') bounds
            |loss(w, z) - loss(w, z')| for every w. The default suits a loss in [0, 1].

    Returns:
        The bound on the mean gap.

    Examples:
        >>> cmi_gap_bound(5, m=1000)
        0.1
    """
    _check_cmi(cmi, m, mean_square_range)
    return math.sqrt(2 * cmi * mean_square_range / m)


def cmi_absolute_gap_bound(cmi: float, m: int, mean_square_range: float = 1.0) -> float:
    """Theorem 10.5: E|R(W) - R̂(W)| ≤ sqrt(2·(CMI + log 2)·E Δ² / m).

    The print has the absolute value outside the expectation.

    Args:
        cmi, m, mean_square_range: As for `cmi_gap_bound`.

    Returns:
        The bound on the mean absolute gap.

    Examples:
        >>> round(cmi_absolute_gap_bound(5, m=1000), 4)
        0.1067
    """
    _check_cmi(cmi, m, mean_square_range)
    return math.sqrt(2 * (cmi + math.log(2)) * mean_square_range / m)


def _check_cmi(cmi: float, m: int, mean_square_range: float) -> None:
    NON_NEGATIVE.check(cmi=cmi)
    COUNT.check(m=m)
    POSITIVE.check(mean_square_range=mean_square_range)
    if cmi > m * _ONE_BIT:
        raise InputError(f"cmi cannot pass m·log 2 = {m * math.log(2):.6g} nats, but it is {cmi}.")


def f_cmi_bound(informations: ArrayLike) -> float:
    """Harutyunyan et al. (2021): |E[R - R̂]| ≤ (1/m)·Σ_i sqrt(2·I(predictions on pair i; ζ_i)).

    Args:
        informations: That information for each pair, as `[pairs]` or `[supersamples, pairs]`.

    Returns:
        The bound on the mean gap of a loss in [0, 1].

    Examples:
        >>> round(f_cmi_bound([0.02, 0.08]), 4)
        0.3
    """
    return float(np.sqrt(2 * _pair_informations(informations)).mean())


def loss_difference_bound(informations: ArrayLike) -> float:
    """Wang and Mao (2023): |E[R - R̂]| ≤ (1/m)·Σ_i sqrt(2·I(loss difference on pair i; ζ_i)).

    Args:
        informations: That information for each pair, which is at most `f_cmi_bound`'s.

    Returns:
        The bound on the mean gap of a loss in [0, 1].

    Examples:
        >>> round(loss_difference_bound([0.005, 0.045]), 4)
        0.2
    """
    return f_cmi_bound(informations)


def binary_kl_bound(informations: ArrayLike, train_risk: float) -> float:
    """Hellström and Durisi (2022): kl(R̂ ‖ (R̂ + R)/2) ≤ (1/m)·Σ_i I(both losses on pair i; ζ_i).

    Args:
        informations: That information for each pair.
        train_risk: R̂, the expected training loss. The loss is in [0, 1].

    Returns:
        The largest R - R̂ that the inequality allows, where R is the expected test loss.

    Examples:
        >>> round(binary_kl_bound([0.01, 0.03], train_risk=0), 4)
        0.0396
    """
    information = float(_pair_informations(informations).mean())
    UNIT.check(train_risk=train_risk)

    def excess(gap: float) -> float:
        middle = train_risk + gap / 2
        kl = rel_entr(train_risk, middle) + rel_entr(1 - train_risk, 1 - middle)
        return float(kl) - information

    widest = 1.0 - train_risk
    return widest if excess(widest) <= 0 else float(brentq(excess, 0, widest, xtol=1e-15))


def _pair_informations(informations: ArrayLike) -> np.ndarray:
    values = NON_NEGATIVE.array("informations", informations)
    if values.max() > _ONE_BIT:
        raise InputError(
            f"The information about one bit cannot pass log 2 = 0.693 nats, but one of "
            f"informations is {values.max():.6g}. Is it in bits?"
        )
    return values
