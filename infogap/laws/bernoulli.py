"""U = 1 with probability sigmoid(logit), else 0."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from infogap.laws.law import Law


@dataclass(frozen=True, eq=False)
class Bernoulli(Law):
    """Independent binary units.

    Args:
        logits: Of each unit being 1. A float32 probability is exactly 1 from a logit of 17 on.

    Examples:
        >>> Bernoulli(torch.zeros(2)).log_density(torch.ones(2)).exp()
        tensor(0.2500)
    """

    logits: Tensor

    @property
    def probabilities(self) -> Tensor:
        return torch.sigmoid(self.logits)

    @staticmethod
    def fill_noise(out: Tensor, generator: torch.Generator) -> Tensor:
        return out.uniform_(generator=generator)

    def draw(self, noise: Tensor) -> Tensor:
        # The ceiling is [noise < p] without a boolean tensor, which is several times slower.
        return torch.ceil(self.probabilities - noise).abs()

    def log_density(self, u: Tensor) -> Tensor:
        return logsigmoid((2 * u - 1) * self.logits).sum(-1)

    def kl(self, prior: Self) -> Tensor:
        """Eq 14, when the prior is `best_prior`."""
        on, off = logsigmoid(self.logits), logsigmoid(-self.logits)
        prior_on, prior_off = logsigmoid(prior.logits), logsigmoid(-prior.logits)
        return (on.exp() * (on - prior_on) + off.exp() * (off - prior_off)).sum(-1)

    def best_prior(self) -> Self:
        """Each unit's mean activation."""
        on, off = logsigmoid(self.logits), logsigmoid(-self.logits)
        return type(self)(on.logsumexp(0) - off.logsumexp(0))
