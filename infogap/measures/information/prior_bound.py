"""The mean KL to a user's prior, and the information that it bounds."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from infogap.errors import InputError
from infogap.laws import ByClass, CorrelatedGaussian, Law, Mixture
from infogap.laws.priors import Prior, as_prior, divergence
from infogap.measures.flags import CONDITIONAL_INFORMATION, INFORMATION
from infogap.measures.information.bracket import variational_bound
from infogap.measures.pool.builder import Pool, check_finite
from infogap.measures.pool.losses import rows_of
from infogap.measures.pool.noise_bank import RUN_NUMBERS
from infogap.seeding import stream
from infogap.transfers import upload

MIXTURE_DRAWS = 20_000  # over all samples, which leaves an error under about 0.01 nats


@dataclass(frozen=True, eq=False)
class PriorBound:
    prior: Prior | None
    """In float64. None is the best factorised prior on the pool."""
    mean_kl: float

    @property
    def of(self) -> str:
        return CONDITIONAL_INFORMATION if isinstance(self.prior, ByClass) else INFORMATION

    @property
    def upper_estimate(self) -> float:
        """Of I(X;U). A prior that sees the label, or was fitted on these samples, gives none."""
        return self.mean_kl if isinstance(self.prior, Law | Mixture) else math.inf

    @property
    def conditional_estimate(self) -> float:
        """The same for I(X;U|Y), which only a prior that sees the label adds to."""
        return self.mean_kl if isinstance(self.prior, ByClass) else math.inf


def prior_of(pool: Pool, given: Any) -> Prior | None:
    """``given`` is whatever `as_prior` takes. The pool is a stochastic encoder's."""
    assert pool.law is not None
    prior = as_prior(given, pool.law, pool.classes, pool.device)
    return prior and prior.map(lambda p: p.detach().double())


def prior_bound(pool: Pool, given: Any) -> PriorBound:
    """The arguments are those of `prior_of`."""
    assert pool.law is not None
    law, prior = pool.law, prior_of(pool, given)
    if prior is not None:
        check_finite(prior if isinstance(prior, Law) else prior.laws, "prior")
    if isinstance(prior, Mixture) and not prior.logits.logsumexp(0).isfinite():
        raise InputError("prior has mixture weights that are NaN, infinite or all 0.")
    if isinstance(prior, ByClass | Mixture | CorrelatedGaussian):
        return PriorBound(prior, _mean_divergence(law.flat(), prior, pool.labels))
    return PriorBound(prior, variational_bound(law, prior))


def _mean_divergence(law: Law, prior: Prior, labels: torch.Tensor) -> float:
    samples, device = law.shape[0], law.parameters[0].device
    draws, width = 1, law.parameters[-1][0].numel()
    if isinstance(prior, Mixture):
        prior = Mixture(prior.logits, prior.laws.flat())
        draws, width = math.ceil(MIXTURE_DRAWS / samples), width * len(prior.logits)
    elif isinstance(prior, ByClass):
        prior, width = ByClass(prior.laws.flat()), prior.laws.parameters[-1][0].numel()
    sums, labels, generator = [], upload(labels, device), stream("measure", "prior")
    every_row = torch.arange(samples, device=device).repeat(draws)
    # Blocks of one size on every device, and noise from the CPU, so that all get the same number.
    for rows in every_row.split(max(1, RUN_NUMBERS // width)):
        part = rows_of(law, rows).map(torch.Tensor.double)
        noise = law.fill_noise(torch.empty(part.shape, dtype=torch.float32), generator)
        sums.append(divergence(part, prior, labels[rows], upload(noise, device).double()).sum())
    return max(float(torch.stack(sums).sum()) / len(every_row), 0.0)
