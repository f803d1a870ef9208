"""The information bottleneck of a discrete joint law (the survey's section 7.2)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from infogap.domains import COUNT, NATURAL, NON_NEGATIVE, as_probabilities
from infogap.measures.plug_in import mutual_information

_TINY = np.finfo(np.float64).tiny
_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Bottleneck:
    """I(X;T) and I(T;Y) in nats, and the ``encoder`` p(t|x), ``[x, t]``, that attains them."""

    input: float
    label: float
    encoder: np.ndarray
    converged: bool


def solve_bottleneck(
    joint: ArrayLike,
    beta: float,
    *,
    states: int | None = None,
    restarts: int = 4,
    iterations: int = 10_000,
    seed: int = 0,
) -> Bottleneck:
    """Minimise I(X;T) - β·I(T;Y) over p(t|x), by the self-consistent equations (eq 1).

    The problem is not convex, and a uniform start would never move. So this is the best of T = X,
    a constant T and several random starts.

    Args:
        joint: p(x, y), as `[x, y]`.
        beta: β.
        states: How many values T has. By default, as many as X.
        restarts, seed: The number of random starts, and their seed.
        iterations: The most steps from each start.

    Returns:
        A point that can be attained, and a local optimum if `converged`.

    Examples:
        >>> point = solve_bottleneck([[0.45, 0.05], [0.05, 0.45]], beta=100)
        >>> round(point.input, 3), round(point.label, 3)
        (0.693, 0.368)
    """
    p = as_probabilities("joint", joint, "x", "y")
    states = len(p) if states is None else states
    NON_NEGATIVE.check(beta=beta)
    COUNT.check(states=states, iterations=iterations)
    NATURAL.check(restarts=restarts, seed=seed)
    random = np.random.default_rng(seed).dirichlet(np.full(states, 0.5), (restarts, len(p)))
    copy = np.eye(states)[np.arange(len(p)) % states]
    uniform = np.full_like(copy, 1 / states)
    encoders = np.stack([uniform, 0.99 * copy + 0.01 * uniform, *random])

    p_x = p.sum(1, keepdims=True)
    y_given_x = p / np.maximum(p_x, _TINY)
    moving = np.ones(len(encoders), bool)
    for _ in range(iterations):
        old = encoders[moving]
        p_yt = p.T @ old
        p_t = np.maximum(p_yt.sum(1, keepdims=True), _TINY)
        # -KL(p(y|x) ‖ p(y|t)), but for a term that is the same for every t.
        fit = y_given_x @ np.log(np.maximum(p_yt / p_t, _TINY))
        encoders[moving] = new = softmax(np.log(p_t) + beta * fit, axis=2)
        moving[moving] = np.abs(new - old).max((1, 2)) > _TOLERANCE
        if not moving.any():
            break

    points = [
        Bottleneck(mutual_information(p_x * q), mutual_information(q.T @ p), q, not still)
        for q, still in zip(encoders, moving, strict=True)
    ]
    return min(points, key=lambda at: at.input - beta * at.label + _TOLERANCE * (not at.converged))


def critical_beta(joint: ArrayLike) -> float:
    """The β above which a constant T is unstable. On an uneven law a distant T can win sooner.

    Args:
        joint: p(x, y), as `[x, y]`.

    Returns:
        1/ρ², for the maximal correlation ρ of X and Y.

    Examples:
        >>> round(critical_beta([[0.45, 0.05], [0.05, 0.45]]), 4)
        1.5625
    """
    p = as_probabilities("joint", joint, "x", "y")
    product = np.outer(p.sum(1), p.sum(0))
    correlation = float(np.linalg.norm((p - product) / np.sqrt(np.maximum(product, _TINY)), 2))
    return correlation**-2 if correlation > 1e-12 else math.inf
