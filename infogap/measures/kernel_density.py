"""Brackets on the information plane of a noisy layer (the survey's section 7.4).

X is uniform on the P samples and T = h(X) + N(0, σ²I), so T is a mixture of Gaussians. With
K(w) = -(1/P)·Σ_i log (1/P)·Σ_j exp(-‖h_i - h_j‖²/w), the truth has K(8σ²) ≤ I(X;T) ≤ K(2σ²).
The same holds within each class, and I(T;Y) = I(X;T) - I(X;T|Y).
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from infogap.domains import FINITE, POSITIVE
from infogap.errors import InputError
from infogap.measures.pairwise import tile_side
from infogap.measures.plug_in import plug_in_entropy, symbols
from infogap.products import LOG2_E, product

SATURATION = 0.1
"""Nats under log P, from where a bracket says more about P than about the layer."""
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class KernelDensityBrackets:
    """Bounds on I(X;T) and I(T;Y) in nats, for these samples and not for their population.

    Attributes:
        input_lower, input_upper: The bounds on I(X;T).
        label_lower, label_upper: The bounds on I(T;Y).
        label_entropy: H(Y), the most that I(T;Y) can be.
    """

    input_lower: float
    input_upper: float
    label_lower: float
    label_upper: float
    label_estimate: float
    """The printed I(T;Y), a difference of two upper bounds. It bounds nothing, and can be < 0."""
    saturated: bool
    """`input_upper` is within `SATURATION` of `ceiling`: nearly every sample stands alone."""
    ceiling: float
    """log P."""
    label_entropy: float


def kernel_density_brackets(
    activations: ArrayLike, labels: ArrayLike, noise_variance: float = 0.1
) -> KernelDensityBrackets:
    """Bound the information that a layer holds once Gaussian noise is added to it.

    Time grows as the square of the samples, and memory as their number.

    Args:
        activations: The layer's outputs, `[samples, ...]`.
        labels: One for each sample.
        noise_variance: Of the noise on each unit.

    Returns:
        Bounds on I(X;T) and I(T;Y).

    Examples:
        >>> found = kernel_density_brackets([0, 0, 9, 9], ["a", "a", "b", "b"])
        >>> round(found.label_lower, 3), round(found.label_upper, 3)
        (0.693, 0.693)
    """
    POSITIVE.check(noise_variance=noise_variance)
    points, classes = FINITE.array("activations", activations), symbols("labels", labels)
    count = len(classes)
    if points.shape[:1] != (count,):
        raise InputError(f"activations has shape {list(points.shape)}, with {count} labels.")
    # Centring spares the expanded square a needless cancellation.
    scaled = points.reshape(count, -1) - points.mean(0).ravel()
    scaled *= math.sqrt(LOG2_E / (8 * noise_variance))
    logs = _kernel_sums(torch.from_numpy(scaled), torch.from_numpy(classes)).log().mean(-1)

    ceiling, entropy = math.log(count), plug_in_entropy(classes)
    lower, upper = np.maximum(ceiling - logs[:, 0].numpy(), 0).tolist()
    lower_within, upper_within = np.maximum(ceiling - entropy - logs[:, 1].numpy(), 0).tolist()
    return KernelDensityBrackets(
        input_lower=lower,
        input_upper=upper,
        label_lower=min(max(lower - upper_within, 0.0), entropy),
        label_upper=min(max(upper - lower_within, 0.0), entropy),
        label_estimate=upper - upper_within,
        saturated=upper > ceiling - SATURATION,
        ceiling=ceiling,
        label_entropy=entropy,
    )


def _kernel_sums(points: Tensor, classes: Tensor) -> Tensor:
    """Σ_j k_ij, as ``[k or k⁴, all j or those of i's class, i]``, for k = 2^-‖p_i - p_j‖².

    One product serves all four sums, and both (i, j) and (j, i). Each sum holds k_ii = 1 and
    nothing larger, so it needs no log-sum-exp.
    """
    sums, norms = points.new_zeros(2, 2, len(points)), torch.linalg.vecdot(points, points)
    if not (4 * norms).isfinite().all():
        raise InputError("The activations are too large for this noise_variance.")
    side = tile_side(_CPU)
    tiles = [slice(start, start + side) for start in range(0, len(points), side)]
    for rows, columns in combinations_with_replacement(tiles, 2):
        exponents = product(2 * points[rows], points[columns], -norms[columns])
        exponents -= norms[rows, None]
        _mend_near_copies(exponents, points[rows], points[columns], norms[rows], rows == columns)
        # The floor changes no bit of a sum, and underflow is slow.
        wide = exponents.clamp_(-80, 0).exp2_()
        same = (classes[rows, None] == classes[columns]).to(wide.dtype)
        for total, kernel in zip(sums, (wide, wide.square().square_()), strict=True):
            for own, terms in zip(total, (kernel, kernel * same), strict=True):
                own[rows] += terms.sum(1)
                if rows != columns:
                    own[columns] += terms.sum(0)
    return sums


def _mend_near_copies(
    exponents: Tensor, rows: Tensor, columns: Tensor, norms: Tensor, diagonal: bool
) -> None:
    """The expanded square errs by about 1e-15 of the norms. Where that shows, take differences."""
    if diagonal:
        exponents.fill_diagonal_(-math.inf)
    doubtful = (norms > 1e6) & (exponents.amax(1) > -80 - 1e-12 * norms)
    if doubtful.any():
        direct = torch.cdist(rows[doubtful], columns, compute_mode="donot_use_mm_for_euclid_dist")
        exponents[doubtful] = -direct.square()
    if diagonal:
        exponents.fill_diagonal_(0)
