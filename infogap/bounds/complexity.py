"""Growth, VC dimension and Rademacher complexity of a finite set of predictions (section 2)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from infogap.domains import FINITE, NATURAL, Domain
from infogap.errors import InputError

EXACT_SUMS = 2**26
"""The most (sign vector, classifier) pairs that `rademacher_complexity` enumerates."""
SHATTER_STEPS = 10**7
"""The most splits of a set of classifiers that `vc_dimension` tries."""
_BLOCK = 2**21


@dataclass(frozen=True)
class Complexity:
    """A Rademacher complexity's `value`, and its `standard_error`, which is 0 when `exact`."""

    value: float
    standard_error: float
    exact: bool


def _labellings(predictions: ArrayLike) -> np.ndarray:
    """The distinct rows, as booleans."""
    array = FINITE.array("predictions", predictions, "classifiers", "points")
    if not (np.isin(array, (-1, 1)).all() or np.isin(array, (0, 1)).all()):
        raise InputError(
            "predictions must all be in {-1, 1}, or all in {0, 1}. For losses or other real "
            "values, use real_rademacher_complexity."
        )
    distinct = np.unique(np.packbits(array > 0, axis=1), axis=0)
    return np.unpackbits(distinct, axis=1, count=array.shape[1]).astype(bool)


def growth(predictions: ArrayLike) -> int:
    """The number of distinct labellings of these points, whose supremum is Definition 2.4's τ.

    Args:
        predictions: `[classifiers, points]`, in {-1, 1} or in {0, 1}.

    Returns:
        How many of the rows are distinct.

    Examples:
        >>> growth([[0, 0], [0, 1], [0, 1]])
        2
    """
    return len(_labellings(predictions))


def vc_dimension(predictions: ArrayLike) -> int:
    """Definition 2.6: the size of the largest set of these points that is shattered.

    Args:
        predictions: `[classifiers, points]`, in {-1, 1} or in {0, 1}.

    Returns:
        The exact dimension.

    Raises:
        InputError: After 10⁷ steps of search, with the range found.

    Examples:
        >>> vc_dimension([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 1, 1]])  # thresholds
        1
    """
    labellings = _labellings(predictions)
    # A set of classifiers is the bits of one integer, so splitting it by a point is one `&`.
    points = {int.from_bytes(np.packbits(column).tobytes()) for column in labellings.T}
    everyone = int.from_bytes(np.packbits(np.ones(len(labellings), bool)).tobytes())
    step_cost = 1 + len(labellings) // 4096
    best = steps = 0

    def extend(cells: list[int], candidates: list[int], size: int) -> None:
        """``cells`` are the classifiers behind each labelling of a shattered set of that size."""
        nonlocal best, steps
        best = max(best, size)
        # To shatter k more points, every cell needs 2^k classifiers.
        room = size + min(cell.bit_count() for cell in cells).bit_length() - 1
        if room <= best:
            return
        steps += len(cells) * len(candidates) * step_cost
        if steps > SHATTER_STEPS:
            raise InputError(
                f"The VC dimension is between {best} and {len(labellings).bit_length() - 1}, but "
                f"an exact search takes over {SHATTER_STEPS:,} steps. Pass fewer points."
            )
        splitters = [p for p in candidates if all(0 != cell & p != cell for cell in cells)]
        for index, point in enumerate(splitters):
            if min(room, size + len(splitters) - index) <= best:
                return
            halves = [half for cell in cells for half in (cell & point, cell & ~point)]
            extend(sorted(halves, key=int.bit_count), splitters[index + 1 :], size + 1)

    extend([everyone], sorted(points), 0)
    return best


def rademacher_complexity(predictions: ArrayLike, draws: int = 2000, seed: int = 0) -> Complexity:
    """Definition 2.1: (1/n)·E max_h Σ ξ_i·h(x_i), over uniform signs ξ, with h in {-1, 1}.

    Args:
        predictions: `[classifiers, points]`, in {-1, 1} or in {0, 1}. 0 is read as -1.
        draws, seed: The sign vectors to average, once 2ⁿ·max(distinct rows, n) is past 2²⁶. Up to
            there the result is exact.

    Returns:
        The complexity. Halve it for the class of these classifiers' 0-1 losses.

    Examples:
        >>> rademacher_complexity([[1, 1], [-1, 1], [-1, -1]]).value
        0.75
    """
    return _mean_best_sum(2 * _labellings(predictions).astype(np.float32) - 1, draws, seed)


def real_rademacher_complexity(values: ArrayLike, draws: int = 2000, seed: int = 0) -> Complexity:
    """Definition 2.1 for any functions, such as losses.

    Args:
        values: `[functions, points]`. They are taken as they are, so 0 stays 0.
        draws, seed: As for `rademacher_complexity`.

    Returns:
        The complexity.

    Examples:
        >>> real_rademacher_complexity([[0.5, 0.5], [0, 1]]).value
        0.125
    """
    functions = np.unique(FINITE.array("values", values, "functions", "points"), axis=0)
    # Taking one function from all leaves the mean as it is, and a common level out of its noise.
    return _mean_best_sum(functions - functions.mean(0), draws, seed)


def _mean_best_sum(functions: np.ndarray, draws: int, seed: int) -> Complexity:
    Domain(2, whole=True).check(draws=draws)
    NATURAL.check(seed=seed)
    n, widest = functions.shape[1], max(functions.shape)
    exact = 2**n * widest <= EXACT_SUMS
    total, block = 2**n if exact else draws, max(1, _BLOCK // widest)
    rng, maxima = np.random.default_rng(seed), []
    for start in range(0, total, block):
        index = np.arange(start, min(start + block, total))
        bits = index[:, None] >> np.arange(n) & 1 if exact else rng.integers(0, 2, (len(index), n))
        maxima.append(((2 * bits - 1).astype(functions.dtype) @ functions.T).max(1))
    values = np.concatenate(maxima, dtype=np.float64) / n
    error = 0.0 if exact else float(values.std(ddof=1)) / math.sqrt(draws)
    return Complexity(max(0.0, float(values.mean())), error, exact)
