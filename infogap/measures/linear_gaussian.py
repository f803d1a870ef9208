"""The exact information plane of a linear layer on Gaussian inputs (the survey's section 7.3).

X ~ N(0, I/N) has N coordinates. The teacher gives Y = W_o·X + noise, and the layer is read as
T = W·X + noise, without which its information would be infinite.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from infogap.domains import FINITE, NON_NEGATIVE, POSITIVE
from infogap.errors import InputError


@dataclass(frozen=True)
class LinearInformation:
    """I(X;T) and I(T;Y), in nats."""

    input: float
    label: float


def linear_information(
    weights: ArrayLike, teacher: ArrayLike, *, noise_variance: float, label_noise_variance: float
) -> LinearInformation:
    """I(X;T) = ½·logdet(I + WΣWᵀ/σ²) and I(T;Y) = ½·log(det Cov Y / det Cov(Y|T)), with Σ = I/N.

    The print omits Σ, and the ½ of I(X;T).

    Args:
        weights: W, the product of the layers so far, as `[units, N]`.
        teacher: W_o, as `[N]` or `[outputs, N]`.
        noise_variance, label_noise_variance: Of the noise on T, which is σ², and of that on Y.

    Returns:
        I(X;T) as `input`, and I(T;Y) as `label`.

    Examples:
        >>> found = linear_information([[1]], [1], noise_variance=1, label_noise_variance=1)
        >>> round(found.input, 3), round(found.label, 3)
        (0.347, 0.144)
    """
    POSITIVE.check(noise_variance=noise_variance, label_noise_variance=label_noise_variance)
    w, w_o = _matrices(weights, teacher)
    inputs = w.shape[1]
    _, singular, directions = np.linalg.svd(w, full_matrices=False)
    snr = singular**2 / (inputs * noise_variance)
    # T shrinks X's variance by 1 + snr along each direction that W sees, and not at all elsewhere.
    seen = w_o @ directions.T
    unseen = w_o - seen @ directions
    noise = label_noise_variance * np.eye(len(w_o))
    before = w_o @ w_o.T / inputs + noise
    after = (seen / (1 + snr) @ seen.T + unseen @ unseen.T) / inputs + noise
    label = 0.5 * (np.linalg.slogdet(before)[1] - np.linalg.slogdet(after)[1])
    return LinearInformation(0.5 * float(np.log1p(snr).sum()), max(0.0, float(label)))


def linear_risk(weights: ArrayLike, teacher: ArrayLike, *, label_noise_variance: float) -> float:
    """E_g = E‖Y - W·X‖² = ‖W_o - W‖²/N + the label noise.

    Args:
        weights: W, the product of all layers.
        teacher, label_noise_variance: As for `linear_information`.

    Returns:
        The student's squared error on new samples.

    Examples:
        >>> linear_risk([1, 0], teacher=[1, 1], label_noise_variance=0.25)
        0.75
    """
    NON_NEGATIVE.check(label_noise_variance=label_noise_variance)
    w, w_o = _matrices(weights, teacher)
    if len(w) != len(w_o):
        raise InputError(f"weights has {len(w)} outputs but teacher has {len(w_o)}.")
    return float(((w_o - w) ** 2).sum()) / w.shape[1] + len(w_o) * label_noise_variance


def _matrices(weights: ArrayLike, teacher: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    w = np.atleast_2d(FINITE.array("weights", weights))
    w_o = np.atleast_2d(FINITE.array("teacher", teacher))
    if w.ndim != 2 or w_o.ndim != 2 or w.shape[1] != w_o.shape[1]:
        raise InputError(
            "weights and teacher must be matrices with a column for each input, "
            f"not of shapes {list(w.shape)} and {list(w_o.shape)}."
        )
    return w, w_o
