"""Uniform convergence, by Rademacher complexity and VC dimension (sections 2 and 8.1)."""

import math

from infogap.domains import COUNT, NATURAL, OPEN_UNIT, UNIT
from infogap.errors import InputError


def rademacher_bound(complexity: float, m: int, delta: float = 0.05) -> float:
    """Theorem 2.3: every g into [0, 1] has E g - (1/m)·Σ g(z_i) ≤ 2·R_m + sqrt(log(1/δ) / 2m).

    Args:
        complexity: R_m, the *loss* class's Rademacher complexity averaged over samples. For the
            0-1 loss that is half the complexity of the ±1 classifiers.
        m: The number of independent samples.
        delta: The probability that the bound fails.

    Returns:
        The bound on every function's gap.

    Examples:
        >>> round(rademacher_bound(0.1, m=100), 4)
        0.3224
    """
    _check_theorem_2_3(complexity, m, delta)
    return 2 * complexity + math.sqrt(math.log(1 / delta) / (2 * m))


def empirical_rademacher_bound(complexity: float, m: int, delta: float = 0.05) -> float:
    """Theorem 2.3: every g into [0, 1] has E g - (1/m)·Σ g(z_i) ≤ 2·R_S + 3·sqrt(log(2/δ) / 2m).

    Args:
        complexity: R_S, the loss class's complexity on the one sample at hand.
        m, delta: As for `rademacher_bound`.

    Returns:
        The bound on every function's gap.

    Examples:
        >>> round(empirical_rademacher_bound(0.1, m=100), 4)
        0.6074
    """
    _check_theorem_2_3(complexity, m, delta)
    return 2 * complexity + 3 * math.sqrt(math.log(2 / delta) / (2 * m))


def _check_theorem_2_3(complexity: float, m: int, delta: float) -> None:
    UNIT.check(complexity=complexity)
    COUNT.check(m=m)
    OPEN_UNIT.check(delta=delta)


def growth_bound(growth: int, n: int) -> float:
    """Proposition 2.5: R ≤ sqrt(2·log τ / n), for ±1 classifiers with τ labellings of n points.

    Args:
        growth, n: τ and n.

    Returns:
        The bound on the Rademacher complexity R.

    Examples:
        >>> round(growth_bound(101, n=100), 4)  # thresholds
        0.3038
    """
    COUNT.check(growth=growth, n=n)
    if (int(growth) - 1).bit_length() > n:
        raise InputError(f"growth cannot pass 2^n, the number of labellings of n = {n} points.")
    return math.sqrt(2 * math.log(growth) / n)


def vc_bound(dimension: int, n: int) -> float:
    """Proposition 2.7: R ≤ sqrt(2·d·log(e·n/d) / n), for ±1 classifiers of VC dimension d.

    Sauer's lemma, τ ≤ (e·n/d)^d, needs n ≥ d. Below that, τ = 2^n takes its place.

    Args:
        dimension, n: d, and the number of points.

    Returns:
        The bound on the Rademacher complexity R.

    Examples:
        >>> round(vc_bound(1, n=100), 4)
        0.3348
    """
    NATURAL.check(dimension=dimension)
    COUNT.check(n=n)
    if n < dimension:
        return math.sqrt(2 * math.log(2))
    if dimension == 0:
        return 0.0
    return math.sqrt(2 * dimension * math.log(math.e * n / dimension) / n)


def two_stage_gap_bound(dimension: int, m1: int, m2: int) -> float:
    """Section 8.1, eq 2: E[R(W) - R̂₂(W)] ≤ sqrt(V·log(m₁ + 1) / 2m₂).

    The two-stage learner keeps one classifier for each labelling of its first m₁ samples, then
    takes the one with the least 0-1 risk R̂₂ on m₂ more.

    Args:
        dimension: V, the class's VC dimension.
        m1, m2: The sizes of the two stages.

    Returns:
        The bound on the mean gap.

    Examples:
        >>> round(two_stage_gap_bound(1, m1=100, m2=100), 4)
        0.1519
    """
    NATURAL.check(dimension=dimension)
    COUNT.check(m1=m1, m2=m2)
    return math.sqrt(dimension * math.log(m1 + 1) / (2 * m2))


def two_stage_excess_bound(dimension: int, m1: int, m2: int) -> float:
    """Section 8.1, eqs 2 and 3: how far the two-stage learner is from the best of its class.

    The print leaves eq 3's constant open. Symmetrisation gives `vc_bound` at m₁ for that term.

    Args:
        dimension, m1, m2: As for `two_stage_gap_bound`.

    Returns:
        The bound on E R(W) - inf R.

    Examples:
        >>> round(two_stage_excess_bound(1, m1=100, m2=100), 4)
        0.4867
    """
    return two_stage_gap_bound(dimension, m1, m2) + vc_bound(dimension, m1)
