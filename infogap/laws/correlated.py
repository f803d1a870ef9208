"""U = μ + LZ, with Z standard normal: a Gaussian with the full covariance LLᵀ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from infogap.errors import InputError
from infogap.laws.gaussian import Gaussian
from infogap.laws.law import Law, common_shape


@dataclass(frozen=True, eq=False)
class CorrelatedGaussian(Law):
    """What a `MultivariateNormal` becomes. It is the one law whose units are not independent.

    Args:
        mean: μ, as `[samples, units]`.
        scale_tril: The lower triangular L of the covariance LLᵀ, as `[samples, units, units]`.

    Examples:
        >>> law = CorrelatedGaussian(torch.zeros(2), torch.tensor([[1.0, 0.0], [2.0, 1.0]]))
        >>> law.draw(noise=torch.ones(2))
        tensor([1., 3.])
    """

    mean: Tensor
    scale_tril: Tensor

    @staticmethod
    def fill_noise(out: Tensor, generator: torch.Generator) -> Tensor:
        return out.normal_(generator=generator)

    def draw(self, noise: Tensor) -> Tensor:
        return self.mean + times(self.scale_tril, noise)

    def log_density(self, u: Tensor) -> Tensor:
        z = times(self.whitening, u - self.mean)
        return -0.5 * (z * z + math.log(2 * math.pi)).sum(-1) - self.log_scale

    def kl(self, prior: Self) -> Tensor:
        return prior.kl_from(self)

    def kl_from(self, law: "Gaussian | CorrelatedGaussian") -> Tensor:
        """KL(law ‖ this), so that this can be the prior of independent units too."""
        whitening = self.whitening
        if isinstance(law, Gaussian):
            trace = (whitening.square().sum(-2) * law.log_var.exp()).sum(-1)
            log_scale = 0.5 * law.expand(law.shape).log_var.sum(-1)
        else:
            trace, log_scale = (whitening @ law.scale_tril).square().sum((-2, -1)), law.log_scale
        z = times(whitening, law.mean - self.mean)
        return 0.5 * (trace + (z * z - 1).sum(-1)) + self.log_scale - log_scale

    def best_prior(self) -> Self:
        """Matches each unit's mean and variance."""
        variance = self.mean.var(0, correction=0) + self.scale_tril.square().sum(-1).mean(0)
        return type(self)(self.mean.mean(0), variance.sqrt().diag_embed())

    @classmethod
    def standard(cls, zeros: Tensor) -> Self:
        return cls(zeros, torch.ones_like(zeros).diag_embed())

    @property
    def whitening(self) -> Tensor:
        """L⁻¹."""
        root = self.scale_tril
        identity = torch.eye(root.shape[-1], dtype=root.dtype, device=root.device)
        return torch.linalg.solve_triangular(root, identity, upper=False)

    @property
    def log_scale(self) -> Tensor:
        """log |det L|."""
        return self.scale_tril.diagonal(dim1=-2, dim2=-1).abs().log().sum(-1)

    @property
    def shape(self) -> torch.Size:
        return common_shape(self.mean.shape, self.scale_tril.shape[:-1])

    def expand(self, shape: Sequence[int]) -> Self:
        if (units := self.scale_tril.shape[-1]) != shape[-1]:
            raise InputError(f"A MultivariateNormal has {units} units, but the code {shape[-1]}.")
        return type(self)(self.mean.expand(*shape), self.scale_tril.expand(*shape, units))

    def flat(self) -> Self:
        if len(self.shape) != 2:
            raise InputError(
                "A MultivariateNormal must have the batch shape [samples], with all of a sample's "
                f"units in one event, not {list(self.shape[:-1])}."
            )
        return self.expand(self.shape)


def times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Unlike ``@``, this does not copy a matrix for each of the vectors that share it."""
    return torch.einsum("...ij,...j->...i", matrices, vectors)
