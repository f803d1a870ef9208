"""Gaussian priors with a full covariance, fitted on half of the samples and judged on the rest.

The mean KL to a prior that was fitted on other samples lies above I(X;U) in expectation. Unlike a
factorised prior, these do not count the dependence between units as information.

The full prior has the covariance Cov(μ) + E Cov(U|x). The mixture has one such N_y for each class,
and gives KL(q ‖ N_y) - log π_y, where π_y is the class's share. A small class borrows the
covariance within classes, and a very wide code gets one of low rank plus a diagonal.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from infogap.laws import CorrelatedGaussian, Gaussian
from infogap.measures.information.mixture import LEAST_LOG_VAR

MOST_UNITS = 512  # a covariance costs their cube
DIRECTIONS = 256  # the rank of a wider code's covariance, beside its diagonal
FEWEST, ENOUGH = 16, 36  # samples: a class's covariance is shared, may be shrunk, or is its own
JITTER = 1e-12  # of each variance, so that a singular covariance has a factor


@dataclass(frozen=True)
class FittedPriors:
    """The mean KL to each prior. It is infinite where there is no such prior."""

    full: float = math.inf
    by_class: float = math.inf
    """To the Gaussian of each sample's own class, so this one lies above I(X;U|Y)."""
    mixture: float = math.inf
    """To the classes' mixture, by KL(q ‖ Σ π_k N_k) ≤ KL(q ‖ N_y) - log π_y."""


def fitted_priors(
    law: Gaussian | CorrelatedGaussian, labels: Tensor, sides: Tensor | None = None
) -> FittedPriors:
    """``law`` is ``[samples, units]``, in float64 and in a random order."""
    codes, entropy = _codes_of(law)
    halves = halves_of(torch.arange(len(labels), device=labels.device), sides)
    totals = _cross_entropies(codes, labels, *halves)
    totals += _cross_entropies(codes, labels, *reversed(halves))
    kls = totals / len(labels) - entropy
    return FittedPriors(*kls.where(kls.isfinite(), math.inf).amin(1).tolist())


def halves_of(rows: Tensor, sides: Tensor | None) -> tuple[Tensor, ...]:
    """``sides`` is true for the rows of the first half. Without it they are cut in the middle."""
    return rows.tensor_split(2) if sides is None else (rows[sides], rows[~sides])


@dataclass(frozen=True, eq=False)
class _Codes:
    mean: Tensor
    noise: Callable[[Tensor], Tensor]
    """The mean of Cov(U|x) over some samples: a matrix, or the diagonal of one."""


def _codes_of(law: Gaussian | CorrelatedGaussian) -> tuple[_Codes, Tensor]:
    """With the laws' mean entropy. Like every entropy here, it leaves out units·log(2π)/2."""
    if isinstance(law, CorrelatedGaussian):
        covariance = law.scale_tril @ law.scale_tril.mT
        codes = _Codes(law.mean, lambda rows: covariance[rows].mean(0))
        return codes, law.log_scale.mean() + 0.5 * law.shape[1]
    variance = (law.log_var.clamp(min=LEAST_LOG_VAR) / math.log(2)).exp2_()
    codes = _Codes(law.mean, lambda rows: variance.index_select(0, rows).mean(0))
    return codes, 0.5 * (law.log_var.sum(1).mean() + law.shape[1])


def _cross_entropies(codes: _Codes, labels: Tensor, fit: Tensor, held: Tensor) -> Tensor:
    """The sums of E[-log prior(U)] over ``held``, with a row for each of `FittedPriors`.

    The columns are without and with shrinkage, which helps only where the classes are alike.
    """
    seen, wanted = labels[fit], labels[held]
    counts = seen.bincount(minlength=int(labels.max()) + 1)
    mean, noise = codes.mean.index_select(0, fit), codes.noise(fit)
    centre = mean.mean(0)
    full = _Normal((mean - centre).div_(math.sqrt(len(fit))), noise)
    centres = mean.new_zeros(len(counts), len(centre)).index_add_(0, seen, mean)
    centres /= counts.clamp(min=1)[:, None]
    residuals, sizes = mean.sub_(centres.index_select(0, seen)), counts[wanted]

    by_class = full.cross_entropy(codes, held[sizes == 0], centre)
    if len(rare := held[(sizes > 0) & (sizes < FEWEST)]):
        freedom = max(1, len(fit) - int(counts.count_nonzero()))
        shared = _Normal(residuals / math.sqrt(freedom), noise)
        by_class += shared.cross_entropy(codes, rare, centres[labels[rare]])
    by_class = by_class.repeat(2)
    for label in (counts >= FEWEST).nonzero()[:, 0]:
        members, rows = (seen == label).nonzero()[:, 0], held[wanted == label]
        spread = residuals.index_select(0, members).div_(math.sqrt(len(members) - 1))
        own_noise = codes.noise(fit[members])
        plain = shrunk = _Normal(spread, own_noise).cross_entropy(codes, rows, centres[label])
        if share := max(0, 1 - len(members) / ENOUGH) ** 2:  # of the covariance within any class
            borrowed = residuals[:ENOUGH] * math.sqrt(share / min(ENOUGH, len(fit)))
            spread = torch.cat([spread * math.sqrt(1 - share), borrowed])
            normal = _Normal(spread, own_noise.lerp(noise, share))
            shrunk = normal.cross_entropy(codes, rows, centres[label])
        by_class += torch.stack([plain, shrunk])
    # The full prior is one more component, which takes the classes that ``fit`` lacks.
    weights = sizes.clamp(min=1).double() / (len(fit) + 1)
    mixture = by_class - weights.log().sum()
    return torch.stack([full.cross_entropy(codes, held, centre).repeat(2), by_class, mixture])


class _Normal:
    """A Gaussian with the covariance spreadᵀ·spread + noise.

    Its precision is diag(``diagonal``) + ``sign``·factorᵀ·factor. For a spread of few rows that is
    Woodbury's identity, which needs no matrix of units by units.
    """

    def __init__(self, spread: Tensor, noise: Tensor) -> None:
        units = spread.shape[1]
        if noise.ndim == 1 and units > MOST_UNITS and len(spread) > DIRECTIONS:
            spread, noise = _main_directions(spread, noise)
        jitter = JITTER * (spread.square().sum(0) + _variances(noise))
        if noise.ndim == 1 and len(spread) < 0.75 * units:
            self.diagonal, self.sign = (noise + jitter).reciprocal(), -1
            right, log_scale = spread * self.diagonal, -0.5 * self.diagonal.log().sum()
            matrix = right @ spread.T
            matrix.diagonal().add_(1)
        else:
            self.diagonal, self.sign = torch.zeros_like(jitter), 1
            right, log_scale = torch.ones_like(jitter).diag(), jitter.new_zeros(())
            matrix = (noise.diag() if noise.ndim == 1 else noise).addmm(spread.T, spread)
            matrix.diagonal().add_(jitter)
        root, failed = torch.linalg.cholesky_ex(matrix)
        self.factor = torch.linalg.solve_triangular(root, right, upper=False)
        self.log_scale = (log_scale + root.diagonal().log().sum()).where(failed == 0, math.inf)

    def cross_entropy(self, codes: _Codes, rows: Tensor, centres: Tensor) -> Tensor:
        """The sum of E[-log N(U)] over the samples ``rows``."""
        if not len(rows):
            return self.log_scale.new_zeros(())
        offsets, noise = codes.mean.index_select(0, rows).sub_(centres), codes.noise(rows)
        along = (offsets @ self.factor.T).square_().sum()
        along += len(rows) * _times(self.factor, noise).mul_(self.factor).sum()
        squares = offsets.square_().sum(0) + len(rows) * _variances(noise)
        return 0.5 * (squares @ self.diagonal + self.sign * along) + len(rows) * self.log_scale


def _main_directions(spread: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """A spread of `DIRECTIONS` rows, and a noise that has taken up the variance left over."""
    # The rows are in a random order, so the first ones serve as random probes.
    basis = torch.linalg.qr(spread @ (spread[:DIRECTIONS] / noise).T).Q
    kept = basis.T @ spread
    return kept, noise + (spread.square().sum(0) - kept.square().sum(0)).clamp(min=0)


def _variances(noise: Tensor) -> Tensor:
    return noise if noise.ndim == 1 else noise.diagonal()


def _times(matrix: Tensor, noise: Tensor) -> Tensor:
    return matrix * noise if noise.ndim == 1 else matrix @ noise
