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
    """
    NATURAL.check(dimension=dimension)
    COUNT.check(m=m)
    return dimension * math.log(m) + 2


def cmi_gap_bound(cmi: float, m: int, mean_square_range: float = 1.0) -> float:
    """Theorem 10.4: |E[R(W) - R̂(W)]| ≤ sqrt(2·CMI·E Δ² / m).

    Δ(z, z') bounds |loss(w, z) - loss(w, z')| for every w, and ``mean_square_range`` is E Δ² over
    two independent samples. The default suits a loss in [0, 1].

    >>> round(cmi_gap_bound(0.5366, m=2), 4)
    0.7325
    """
    _check_cmi(cmi, m, mean_square_range)
    return math.sqrt(2 * cmi * mean_square_range / m)


def cmi_absolute_gap_bound(cmi: float, m: int, mean_square_range: float = 1.0) -> float:
    """Theorem 10.5: E|R(W) - R̂(W)| ≤ sqrt(2·(CMI + log 2)·E Δ² / m), with `cmi_gap_bound`'s Δ.

    The print has the absolute value outside the expectation.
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

    The loss is in [0, 1].
    """
    return float(np.sqrt(2 * _pair_informations(informations)).mean())


def loss_difference_bound(informations: ArrayLike) -> float:
    """Wang and Mao (2023): |E[R - R̂]| ≤ (1/m)·Σ_i sqrt(2·I(loss difference on pair i; ζ_i)).

    The loss is in [0, 1]. This is `f_cmi_bound`'s formula on less information.
    """
    return f_cmi_bound(informations)


def binary_kl_bound(informations: ArrayLike, train_risk: float) -> float:
    """Hellström and Durisi (2022): the largest E[R - R̂] that this inequality allows.

    kl(R̂ ‖ (R̂ + R)/2) ≤ (1/m)·Σ_i I(both losses on pair i; ζ_i), where R̂ is ``train_risk``, the
    expected training loss, R is the expected test loss, and the loss is in [0, 1].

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
