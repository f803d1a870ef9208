"""A bound on the gap of the same shape as Theorem 1, but finite for every encoder.

If g_y(u) = -log Q(y|u) is s-sub-Gaussian under the prior, with mean c_y, Donsker-Varadhan gives
|loss(x, y) - c_y| ≤ s·sqrt(2·KL_x). So sd(loss) ≤ sd(c_Y) + s·sqrt(2R), with R the mean KL, and
Chebyshev turns that into a gap. R and c come from samples, so the number is an estimate of it.

That is gap ≤ (sd(c_Y) + s·sqrt(2R)) / sqrt(n·δ), for one factorised prior. For Gaussian and binary
codes, s follows from a linear decoder's weights. For other models g is clipped, and the result is
about the clipped loss.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from infogap.laws import Bernoulli, Gaussian, Law
from infogap.measures.pool.losses import Decoder, average_draws, linear_weights

CLIP = 20.0  # nats
PRIOR_DRAWS = 8192


@dataclass(frozen=True)
class FiniteBound:
    gap: float
    sub_gaussian: float
    label_spread: float
    """sd(c_Y)."""
    clip: float | None
    """If set, the bound is for the loss E[min(g, clip)]."""


def finite_bound(
    prior: Law, decoder: Decoder | None, labels: Tensor, mean_kl: float, n: int, delta: float
) -> FiniteBound:
    """``prior`` has the shape of one sample's code, and ``mean_kl`` is the mean KL to it."""
    weights = linear_weights(decoder)
    constant = None if weights is None else sub_gaussian_constant(prior, weights[0].double())
    clip, constant = (CLIP, CLIP / 2) if constant is None else (None, constant)
    copies = prior.expand((PRIOR_DRAWS, *prior.shape))
    blocks = average_draws(copies, decoder, draws=1)
    sums = [losses.clamp(max=clip or math.inf).double().sum(0) for losses, _ in blocks]
    spread = float((torch.stack(sums).sum(0).cpu() / PRIOR_DRAWS)[labels].std(correction=0))
    gap = (spread + constant * math.sqrt(2 * mean_kl)) / math.sqrt(n * delta)
    return FiniteBound(gap, constant, spread, clip)


def sub_gaussian_constant(prior: Law, weight: Tensor) -> float | None:
    """s for a linear decoder, or None where g has no such tails, as for log-normal codes."""
    if type(prior) is Gaussian:  # by g's Lipschitz constant
        scaled = weight * (0.5 * prior.log_var).exp()
        return max(float((scaled - row).norm(dim=1).max()) for row in scaled)
    if type(prior) is Bernoulli:  # by bounded differences
        return max(float((weight - row).abs().amax(0).norm()) for row in weight) / 2
    return None
