"""U = exp(μ + σZ), with Z standard normal."""

from dataclasses import dataclass

from torch import Tensor

from infogap.laws.gaussian import Gaussian


@dataclass(frozen=True, eq=False)
class LogNormal(Gaussian):
    """U = exp(μ + σZ). That is one-to-one, so each divergence is the Gaussian's (eq 12).

    Args:
        mean, log_var: Those of log U.

    Examples:
        >>> LogNormal(torch.ones(1), torch.zeros(1)).draw(noise=torch.zeros(1))
        tensor([2.7183])
    """

    def draw(self, noise: Tensor) -> Tensor:
        return super().draw(noise).exp()

    def log_density(self, u: Tensor) -> Tensor:
        log_u = u.log()
        return super().log_density(log_u) - log_u.sum(-1)
