"""The φ-divergences of discrete laws (the survey's Definition 5.6)."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from infogap.domains import Domain, as_probabilities, one_of
from infogap.errors import InputError

Phi = Callable[[float], float]

NAMED: dict[str, tuple[Phi, float]] = {
    "kl": (lambda x: xlogy(x, x) - x + 1, math.inf),
    "reverse_kl": (lambda x: x - 1 - np.log(x), 1),
    "total_variation": (lambda x: abs(x - 1) / 2, 0.5),
    "chi_squared": (lambda x: (x - 1) ** 2, math.inf),
    "squared_hellinger": (lambda x: (np.sqrt(x) - 1) ** 2 / 2, 0.5),
    "jensen_shannon": (
        lambda x: xlogy(x, x) / 2 - xlogy((x + 1) / 2, (x + 1) / 2),
        math.log(2) / 2,
    ),
}
"""Each φ, and the limit of φ(x)/x as x grows."""


def phi_divergence(
    q: ArrayLike, p: ArrayLike, phi: str | Phi = "kl", slope: float | None = None
) -> float:
    """Definition 5.6: D_φ(Q, P) = Σ p·φ(q/p).

    Args:
        q, p: Two discrete laws of one shape.
        phi: `kl`, `reverse_kl`, `total_variation`, `chi_squared`, `squared_hellinger`,
            `jensen_shannon`, or your own convex function of a number, with φ(1) = 0.
        slope: The limit of φ(x)/x as x grows, at which Q's mass counts where P has none. It is
            needed only for your own φ, and only if there is such mass.

    Returns:
        The divergence.

    Examples:
        >>> phi_divergence([0.75, 0.25], [0.5, 0.5], "total_variation")
        0.25
    """
    first, second = as_probabilities("q", q), as_probabilities("p", p)
    if first.shape != second.shape:
        raise InputError(f"q has the shape {list(first.shape)}, but p {list(second.shape)}.")
    if not callable(phi):
        one_of(*NAMED).check(phi=phi)
        if slope is not None:
            raise InputError(f"slope is for your own phi. That of {phi} is known.")
        phi, slope = NAMED[phi]
    _check_convex(phi)
    shared = second > 0
    total = float(second[shared] @ _values(phi, first[shared] / second[shared]))
    if apart := float(first[~shared].sum()):
        if slope is None:
            raise InputError("q has mass where p has none. Give slope, the limit of phi(x)/x.")
        Domain(-math.inf, math.inf, "(]").check(slope=slope)
        total += apart * slope
    return max(total, 0.0)


def phi_information(joint: ArrayLike, phi: str | Phi = "kl") -> float:
    """How far a joint law is from the product of its marginals.

    Args:
        joint: p(x, y), as `[x, y]`.
        phi: As for `phi_divergence`.

    Returns:
        D_φ of the joint law from that product.

    Examples:
        >>> phi_information([[0.5, 0], [0, 0.5]], "chi_squared")
        1.0
    """
    p = as_probabilities("joint", joint, "x", "y")
    return phi_divergence(p, np.outer(p.sum(1), p.sum(0)).clip(max=1), phi)


def _values(phi: Phi, points: np.ndarray) -> np.ndarray:
    def value(x: float) -> float:
        try:
            found = float(phi(x))
        except (ValueError, ArithmeticError):
            found = math.nan
        if not found > -math.inf:
            raise InputError(f"phi({x:g}) has no value. Return its limit there, such as 0 or inf.")
        return found

    with np.errstate(all="ignore"):
        return np.array([value(x) for x in points])


def _check_convex(phi: Phi) -> None:
    """On a grid around 1, which catches a wrong sign and proves nothing."""
    points = 2.0 ** np.arange(-4, 5)
    values = _values(phi, points)
    if abs(values[4]) > 1e-12:
        raise InputError(f"phi(1) must be 0, not {values[4]:g}.")
    if (values[1:-1] > (2 * values[:-2] + values[2:]) / 3 + 1e-9 * abs(values[1:-1]).clip(1)).any():
        raise InputError("phi must be convex.")
