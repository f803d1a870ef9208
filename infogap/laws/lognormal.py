"""U = exp(μ + σZ), with Z standard normal."""

from dataclasses import dataclass

from torch import Tensor

from infogap.laws.gaussian import Gaussian


@dataclass(frozen=True, eq=False)
class LogNormal(Gaussian):
    """`mean` and `log_var` describe log U.

    The exponential is one-to-one, so every divergence and information is the Gaussian's (eq 12).
    """

    def draw(self, noise: Tensor) -> Tensor:
        return super().draw(noise).exp()

    def log_density(self, u: Tensor) -> Tensor:
        log_u = u.log()
        return super().log_density(log_u) - log_u.sum(-1)
