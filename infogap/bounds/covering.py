"""Nets and covering numbers of a finite metric space (Definition 9.1)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import csr_array

from infogap.domains import NON_NEGATIVE, POSITIVE
from infogap.errors import InputError

MOST_POINTS = 1000


def covering_number(distances: ArrayLike, epsilon: float, seconds: float = 10) -> int:
    """Definition 9.1: N(T, d, ε).

    Args:
        distances, epsilon, seconds: As for `minimal_net`.

    Returns:
        The size of a minimal net.

    Examples:
        >>> covering_number([[abs(s - t) for s in range(7)] for t in range(7)], epsilon=1)
        3
    """
    return len(minimal_net(distances, epsilon, seconds))


def minimal_net(distances: ArrayLike, epsilon: float, seconds: float = 10) -> np.ndarray:
    """As few of the points as possible that have every point within `epsilon`.

    That is a set cover, solved exactly as an integer program.

    Args:
        distances: `[points, points]`, for at most 1,000 points.
        epsilon: The radius of the balls, which are closed.
        seconds: A longer search is refused, with the range found.

    Returns:
        The positions of the net's points.

    Examples:
        >>> minimal_net([[abs(s - t) for s in range(6)] for t in range(6)], epsilon=1).tolist()
        [1, 4]
    """
    NON_NEGATIVE.check(epsilon=epsilon)
    POSITIVE.check(seconds=seconds)
    # The factor keeps rounding from moving a point on a ball's edge out of it.
    covers = csr_array(_metric(distances) <= epsilon * (1 + 1e-12), dtype=float)
    ones, options = np.ones(covers.shape[0]), {"time_limit": seconds, "mip_rel_gap": 0}
    each_covered = LinearConstraint(covers, lb=1)
    found = milp(ones, integrality=ones, bounds=(0, 1), constraints=each_covered, options=options)
    if not found.success:
        least, most = max(1, found.mip_dual_bound or 1), found.fun or len(ones)
        raise InputError(
            f"The covering number is between {math.ceil(least - 1e-6)} and {round(most)}, but an "
            f"exact search takes over {seconds:g} s. Pass fewer points, or more seconds."
        )
    return np.flatnonzero(found.x > 0.5)


def _metric(distances: ArrayLike) -> np.ndarray:
    d = NON_NEGATIVE.array("distances", distances, "points", "points")
    if len(d) > MOST_POINTS:
        raise InputError(f"distances has {len(d):,} points, but the limit is {MOST_POINTS:,}.")
    rounding = 1e-3 * d.max()  # distances from float32 products can be that far off
    if d.shape != d.T.shape or max(np.abs(d - d.T).max(), d.diagonal().max()) > rounding:
        raise InputError(
            "distances must be square and symmetric, with 0 on the diagonal. From coordinates, "
            "scipy.spatial.distance.cdist(points, points) makes them."
        )
    return d - np.diag(d.diagonal())
