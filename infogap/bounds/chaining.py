"""Chained information (section 9, Asadi, Abbe and Verdú).

The process X_t is separable and sub-Gaussian in a metric d. Level k is a partition of the index
set into cells of *radius* 2^-k, each level refines the last, and [W]_k is W's cell. The sum can
be finite where I(W; X) is not.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from infogap.domains import COUNT, INFORMATION, POSITIVE, Domain
from infogap.errors import InputError


def chaining_bound(
    informations: ArrayLike,
    *,
    first_level: int,
    diameter: float,
    branching: int,
    absolute: bool = False,
) -> float:
    """Theorem 9.5: E X_W ≤ 3√2·Σ_k 2^-k·sqrt(I([W]_k; X)), summed from k = `first_level`.

    A sum cut short is no bound, so the levels that you leave out are bounded too.

    Args:
        informations: I([W]_k; X) for the first few levels.
        first_level: The first k. 2^(1 - k) must reach the diameter.
        diameter: Of the index set.
        branching: The most cells that a later cell splits into. Each later level then adds at most
            log(branching) nats.
        absolute: Add log 2 to each information, which bounds E|X_W - X_t| for any fixed t.

    Returns:
        The bound on the process's mean at W.

    Examples:
        >>> round(chaining_bound([0.1, 0.2], first_level=0, diameter=2, branching=2), 4)
        4.9621
    """
    values = INFORMATION.array("informations", informations, "levels")
    Domain(-1000, 1000, "[]", whole=True).check(first_level=first_level)
    POSITIVE.check(diameter=diameter)
    COUNT.check(branching=branching)
    if 2.0 ** (1 - first_level) < diameter:
        highest = math.floor(1 - math.log2(diameter))
        raise InputError(f"With diameter {diameter}, first_level must be at most {highest}.")
    if np.isinf(values).any():
        return math.inf
    values = values + absolute * math.log(2)
    radii = 0.5 ** (first_level + np.arange(len(values)))
    # Σ_{j≥1} 2^-j·sqrt(I + j·log b) ≤ sqrt(I + 2·log b), by Jensen's inequality.
    tail = radii[-1] * math.sqrt(values[-1] + 2 * math.log(branching))
    return 3 * math.sqrt(2) * float(radii @ np.sqrt(values) + tail)


def chaining_gap_bound(
    informations: ArrayLike,
    m: int,
    *,
    first_level: int,
    diameter: float,
    branching: int,
    absolute: bool = False,
) -> float:
    """Corollary 9.6: E[R(W) - R̂(W)] ≤ (3√2/√m)·Σ_k 2^-k·sqrt(I([W]_k; S)).

    The cells and the diameter are in the metric d of *one* sample: loss(w) - loss(w'), centred,
    is d(w, w')-sub-Gaussian. The gap of m samples then has the metric d/√m.

    Args:
        informations, first_level, diameter, branching: As for `chaining_bound`.
        m: The number of training samples.
        absolute: Bound E|R(W) - R̂(W)|. Some hypothesis must have a loss of 0 everywhere.

    Returns:
        The bound on the mean gap.

    Examples:
        >>> round(chaining_gap_bound([0.1, 0.2], 100, first_level=0, diameter=2, branching=2), 4)
        0.4962
    """
    COUNT.check(m=m)
    return chaining_bound(
        informations,
        first_level=first_level,
        diameter=diameter,
        branching=branching,
        absolute=absolute,
    ) / math.sqrt(m)
