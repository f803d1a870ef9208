"""The information of discrete variables, from their joint law or from counts. All in nats."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr

from infogap.domains import Domain, as_array, as_probabilities
from infogap.errors import InputError
from infogap.measures.divergence import phi_information

FEW_FRACTIONS = 4
MOST_SEEN_ONCE = 0.25


def mutual_information(joint: ArrayLike) -> float:
    """The information of a known joint law.

    Args:
        joint: p(x, y), as `[x, y]`.

    Returns:
        I(X;Y), in nats.

    Examples:
        >>> round(mutual_information([[0.5, 0], [0, 0.5]]), 3)
        0.693
    """
    p = as_probabilities("joint", joint, "x", "y")
    return max(0.0, float(entr(p.sum(0)).sum() + entr(p.sum(1)).sum() - entr(p).sum()))


def alpha_information(joint: ArrayLike, alpha: float) -> float:
    """The survey's Definition 5.9: I_α = Σ p(x)·p(y)·|p(x,y) / p(x)p(y) - 1|^α.

    Args:
        joint: p(x, y), as `[x, y]`.
        alpha: At least 1.

    Returns:
        I_α, which `moment_bias_bound` takes.

    Examples:
        >>> round(alpha_information(np.eye(4) / 4, alpha=2), 3)
        3.0
    """
    Domain(1).check(alpha=alpha)
    return phi_information(joint, lambda x: abs(x - 1) ** alpha)


def symbols(name: str, values: ArrayLike) -> np.ndarray:
    """Number the distinct samples from 0. A sample with axes of its own is one symbol."""
    array = as_array(name, values)
    if array.ndim == 0:
        raise InputError(f"{name} must have one entry a sample.")
    codes = _numbered(name, array)
    _check_discrete(name, array, codes)
    return codes


def _check_discrete(name: str, values: np.ndarray, codes: np.ndarray) -> None:
    """Counting takes each continuous value for a symbol of its own, which reveals everything.

    Whole numbers are symbols, and so are fractions that are few or that recur.
    """
    fractions = values[values != values.round()] if values.dtype.kind == "f" else []
    if len(np.unique(fractions)) <= FEW_FRACTIONS:
        return
    once = int((np.unique(codes, return_counts=True)[1] == 1).sum())
    if once > MOST_SEEN_ONCE * codes.size:
        raise InputError(
            f"{name} must be discrete, but looks continuous: {once} of its {codes.size} values "
            "occur only once. Use classes or 0/1 losses, or bin the values with np.digitize."
        )


def _numbered(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise InputError(f"{name} holds NaN.")
    if array.ndim == 1:
        return np.unique(array, return_inverse=True)[1]
    # Rows as bytes sort far faster than by np.unique(axis=0). Adding 0 turns -0.0 into 0.0.
    rows = np.ascontiguousarray(array.reshape(len(array), -1) + 0)
    return np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_inverse=True)[1]


def plug_in_entropy(samples: ArrayLike) -> float:
    """The entropy of the samples' frequencies."""
    counts = np.bincount(symbols("samples", samples))
    return float(entr(counts / counts.sum()).sum())


def plug_in_information(x: ArrayLike, y: ArrayLike) -> float:
    """Estimate I(X;Y) from paired samples of discrete variables.

    Args:
        x, y: One symbol for each sample. Whole numbers and text are symbols, and so are fractions
            that are few or that recur. Bin other values first, with `np.digitize`.

    Returns:
        The information of the samples' frequencies, in nats.

    Examples:
        >>> round(plug_in_information([0, 0, 1, 1], ["a", "a", "b", "b"]), 3)
        0.693
    """
    first, second = symbols("x", x), symbols("y", y)
    if len(first) != len(second):
        raise InputError(f"x has {len(first)} samples but y has {len(second)}.")
    both = first * (second.max() + 1) + second
    return max(0.0, plug_in_entropy(first) + plug_in_entropy(second) - plug_in_entropy(both))


def balanced_masks(masks: int, pairs: int, rng: np.random.Generator) -> np.ndarray:
    """Masks for a supersample. Each is uniform, and each pair is 1 in exactly half of them.

    The frequency of ζ_i is then exact. Information is convex in what is left to estimate, so
    `pair_informations` errs upward on average. With independent masks it can err downward.

    Args:
        masks, pairs: How many of each. `masks` must be even.
        rng: Draws them.

    Returns:
        Bits, as `[masks, pairs]`.

    Examples:
        >>> balanced_masks(10, 3, np.random.default_rng(0)).sum(0).tolist()
        [5, 5, 5]
    """
    Domain(2, whole=True).check(masks=masks)
    Domain(1, whole=True).check(pairs=pairs)
    if masks % 2:
        raise InputError(f"masks must be even, so that each pair is balanced, not {masks}.")
    return rng.permuted(np.tile(np.arange(masks)[:, None] % 2, pairs), axis=0)


def pair_informations(outcomes: ArrayLike, masks: ArrayLike) -> np.ndarray:
    """For each pair of a supersample, how much an outcome reveals of which sample was trained on.

    Args:
        outcomes: Discrete, as `[masks, pairs, ...]`: both predictions, say, or both losses.
        masks: Bits, as `[masks, pairs]`, with one model for each mask.

    Returns:
        The plug-in estimate of I(outcome on pair i; ζ_i) for each pair, in nats.

    Examples:
        >>> pair_informations([[0, 7], [1, 7]], masks=[[0, 1], [1, 0]]).round(3).tolist()
        [0.693, 0.0]
    """
    bits = Domain(0, 1, "[]", whole=True).array("masks", masks, "masks", "pairs").astype(np.int64)
    seen = as_array("outcomes", outcomes)
    if seen.shape[:2] != bits.shape:
        raise InputError(f"outcomes has shape {list(seen.shape)}, but masks {list(bits.shape)}.")
    codes = _numbered("outcomes", seen.reshape(bits.size, -1)).reshape(bits.shape)
    _check_discrete("outcomes", seen, _apart(codes))
    information = _entropies(codes) + _entropies(bits) - _entropies(2 * codes + bits)
    # Rounding leaves 1e-16 where the information is 0, and a square root would make that 1e-8.
    return np.where(information > 1e-13, information, 0.0)


def _entropies(codes: np.ndarray) -> np.ndarray:
    """The plug-in entropy of each column."""
    cells, counts = np.unique(_apart(codes), return_counts=True)
    return np.bincount(cells // (codes.max() + 1), entr(counts / len(codes)))


def _apart(codes: np.ndarray) -> np.ndarray:
    """The codes, moved so that no two columns share one."""
    return codes + (codes.max() + 1) * np.arange(codes.shape[1])
