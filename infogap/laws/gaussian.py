"""U = μ + σZ, with Z standard normal."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from infogap.laws.law import Law


@dataclass(frozen=True, eq=False)
class Gaussian(Law):
    """U = μ + σZ, with independent units.

    Args:
        mean: μ, as `[samples, units]`, or as `[units]` for a prior.
        log_var: log σ², because training drives σ² itself below the smallest float.

    Examples:
        >>> zeros = torch.zeros(2)
        >>> Gaussian(torch.tensor([[1.0, 2.0]]), zeros).kl(Gaussian(zeros, zeros))
        tensor([2.5000])
    """

    mean: Tensor
    log_var: Tensor

    @staticmethod
    def fill_noise(out: Tensor, generator: torch.Generator) -> Tensor:
        return out.normal_(generator=generator)

    def draw(self, noise: Tensor) -> Tensor:
        return self.mean + torch.exp(0.5 * self.log_var) * noise

    def log_density(self, u: Tensor) -> Tensor:
        z = (u - self.mean) * torch.exp(-0.5 * self.log_var)
        return -0.5 * (z * z + self.log_var + math.log(2 * math.pi)).sum(-1)

    def kl(self, prior: Self) -> Tensor:
        """Eq 13, which is eq 11 when the prior is N(0, I)."""
        log_ratio = self.log_var - prior.log_var
        distance = (self.mean - prior.mean) * torch.exp(-0.5 * prior.log_var)
        return 0.5 * (torch.exp(log_ratio) - 1 - log_ratio + distance * distance).sum(-1)

    def best_prior(self) -> Self:
        """Matches each unit's mean and variance, Var μ + E σ²."""
        log_mean_var = self.log_var.logsumexp(0) - math.log(len(self.log_var))
        log_spread = self.mean.var(0, correction=0).log()
        return type(self)(self.mean.mean(0), torch.logaddexp(log_spread, log_mean_var))
