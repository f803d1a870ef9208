"""The bias of reporting analysis T, chosen after seeing them all (sections 3 and 5).

Analysis i gives φ_i, whose mean is μ_i. The bias is E(φ_T - μ_T), and ``information`` is I(T;Φ)
in nats. It is at most log m for m analyses, and equal to that for the best of m that are
independent, continuous and alike (Proposition 3.5).
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from infogap.domains import COUNT, INFORMATION, NON_NEGATIVE, POSITIVE, Domain, as_probabilities
from infogap.errors import InputError

_NORM_ORDER = Domain(1, math.inf, "(]")
_LEAST_SHARE = 0.663  # E max of 7 standard normals / sqrt(2·log 8), rounded down


def sub_gaussian_bias_bound(information: float, sigma: float) -> float:
    """Theorem 3.3 (Russo and Zou): |bias| ≤ σ·sqrt(2I), if each φ_i - μ_i is σ-sub-Gaussian.

    Args:
        information: I(T;Φ), which is at most the log of the number of analyses.
        sigma: σ. For unequal σ_i (Corollary 5.12), pass their `selected_norm` of order 2.

    Returns:
        The bound on the bias.

    Examples:
        >>> round(sub_gaussian_bias_bound(np.log(10), sigma=1), 4)  # the best of ten
        2.146
    """
    INFORMATION.check(information=information)
    POSITIVE.check(sigma=sigma)
    return sigma * math.sqrt(2 * information)


def gaussian_bias_lower_bound(information: float, sigma: float) -> float:
    """Proposition 3.5: the best of ⌊e^B⌋ independent N(0, σ²) has a bias ≥ c·σ·sqrt(2B), if B ≥ 2.

    So Theorem 3.3 cannot be improved by more than a constant. The print gives no c. The largest
    that holds for every B is 0.663, which B = log 8 nears from below.

    Args:
        information, sigma: B and σ.

    Returns:
        The lower bound on the bias.

    Examples:
        >>> round(gaussian_bias_lower_bound(np.log(10), sigma=1), 4)
        1.4228
    """
    Domain(2).check(information=information)
    return _LEAST_SHARE * sub_gaussian_bias_bound(information, sigma)


def sub_gamma_bias_bound(information: float, sigma: float, c: float) -> float:
    """Corollary 5.13: bias ≤ σ·sqrt(2I) + c·I, if each ψ(λ) ≤ λ²σ² / 2(1 - cλ) on [0, 1/c).

    Args:
        information: I(T;Φ).
        sigma, c: The constants in that bound on ψ(λ) = log E exp(λ(φ_i - μ_i)).

    Returns:
        The bound on the bias.

    Examples:
        >>> sub_gamma_bias_bound(2, sigma=1, c=0.5)
        3.0
    """
    POSITIVE.check(c=c)
    return sub_gaussian_bias_bound(information, sigma) + c * information


def sub_exponential_bias_bound(information: float, sigma: float, b: float) -> float:
    """Corollary 5.14: bias ≤ σ·sqrt(2I) while I ≤ σ²/2b², and b·I + σ²/2b from there on.

    It needs each ψ(λ) ≤ λ²σ²/2 on [0, 1/b). The print swaps b and b².

    Args:
        information: I(T;Φ).
        sigma, b: The constants in that bound on ψ(λ) = log E exp(λ(φ_i - μ_i)).

    Returns:
        The bound on the bias.

    Examples:
        >>> sub_exponential_bias_bound(2, sigma=1, b=2)
        4.25
    """
    POSITIVE.check(b=b)
    gaussian = sub_gaussian_bias_bound(information, sigma)
    return (
        gaussian if information <= sigma**2 / (2 * b**2) else b * information + sigma**2 / (2 * b)
    )


def cumulant_bias_bound(
    information: float, psi: Callable[[float], float], limit: float = math.inf
) -> float:
    """Theorem 5.8 (Jiao, Han and Weissman): bias ≤ inf (ψ(λ) + I) / λ over 0 < λ < `limit`.

    That is the inverse conjugate of ψ applied to I. The print multiplies it by I.

    Args:
        information: I(T;Φ).
        psi: Convex, with ψ(0) = ψ'(0) = 0, and above log E exp(λ(φ_i - μ_i)) for every i. If the
            analyses have their own ψ_i, pass E_T ψ_T.
        limit: Where ψ stops being finite.

    Returns:
        The bound on the bias. Every λ gives a valid one, so the search's error can only loosen it.

    Examples:
        >>> round(cumulant_bias_bound(np.log(10), lambda t: t * t / 2), 4)
        2.146
    """
    INFORMATION.check(information=information)
    Domain(0, math.inf, "(]").check(limit=limit)
    if psi(0.0) != 0:
        raise InputError(f"psi(0) must be 0, not {psi(0.0)}.")
    if information in (0, math.inf):
        return float(information)

    def slope(log_lambda: float) -> float:
        t = math.exp(log_lambda)
        try:
            with np.errstate(over="ignore"):
                value = float(psi(t))
        except OverflowError:
            return math.inf
        except ValueError as error:
            raise InputError(f"psi({t:g}) failed ({error}). Is limit too large?") from error
        if not value >= -1e-12:  # a formula such as -log(1 - λ) - λ rounds to just below 0
            raise InputError(f"psi must be at least 0 below limit, but psi({t:g}) is {value}.")
        return (max(value, 0.0) + information) / t

    # The slope falls and then rises, so the best point of a coarse grid brackets the least.
    top = min(math.log(limit) - 1e-12, 100.0)
    grid = top - np.arange(200.0)[::-1]
    slopes = [slope(point) for point in grid]
    at = int(np.argmin(slopes))
    ends = grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)]
    with np.errstate(invalid="ignore"):  # the search falls back on golden sections beside inf
        search = minimize_scalar(slope, bounds=ends, method="bounded", options={"xatol": 1e-12})
    return min(slopes[at], float(search.fun))


def moment_bias_bound(alpha_information: float, sigma: float, beta: float) -> float:
    """Theorem 5.11: |bias| ≤ σ·I_α^(1/α), where 1/α + 1/β = 1. It needs only a moment.

    Args:
        alpha_information: Definition 5.9's I_α(T;Φ), which is not Shannon's information.
        sigma: Above each ‖φ_i - μ_i‖_β. For unequal σ_i, pass their `selected_norm` of order β.
        beta: The moment's order, in (1, ∞].

    Returns:
        The bound on the bias.

    Examples:
        >>> moment_bias_bound(9, sigma=0.5, beta=2)
        1.5
    """
    INFORMATION.check(alpha_information=alpha_information)
    POSITIVE.check(sigma=sigma)
    _NORM_ORDER.check(beta=beta)
    return sigma * alpha_information ** (1 - 1 / beta)


def worst_moment_bias_bound(analyses: int, sigma: float, beta: float) -> float:
    """Theorem 5.11 for any rule that picks one of n *analyses* (the print's n is not samples).

    |bias| ≤ σ·sqrt(n - 1) at β = 2, and σ·(1 + n^(α-1))^(1/α) for 2 < β ≤ ∞.

    Args:
        analyses: n.
        sigma, beta: As for `moment_bias_bound`.

    Returns:
        The bound on the bias.

    Examples:
        >>> worst_moment_bias_bound(10, sigma=1, beta=2)
        3.0
    """
    COUNT.check(analyses=analyses)
    Domain(2, math.inf, "[]").check(beta=beta)
    most = analyses - 1 if beta == 2 else 1 + analyses ** (1 / (beta - 1))
    return moment_bias_bound(most, sigma, beta)


def selected_norm(sigmas: ArrayLike, probabilities: ArrayLike, order: float = 2) -> float:
    """‖σ_T‖ = (Σ P(T = i)·σ_i^order)^(1/order), for Theorem 5.11 and Corollary 5.12.

    Args:
        sigmas: Each analysis's σ_i.
        probabilities: How often each is chosen.
        order: In (1, ∞].

    Returns:
        The σ to give those theorems.

    Examples:
        >>> round(selected_norm([1, 7], [0.5, 0.5]), 4)
        5.0
    """
    _NORM_ORDER.check(order=order)
    scales = NON_NEGATIVE.array("sigmas", sigmas, "analyses")
    p = as_probabilities("probabilities", probabilities, "analyses")
    if len(p) != len(scales):
        raise InputError(f"There are {len(scales)} sigmas but {len(p)} probabilities.")
    scales, p = scales[p > 0], p[p > 0]
    largest = float(scales.max())
    if order == math.inf or largest == 0:
        return largest
    return largest * float(p @ (scales / largest) ** order) ** (1 / order)
