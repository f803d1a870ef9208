"""The restricted Boltzmann machine (section 4.3)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from infogap.laws import Bernoulli


class RBM(nn.Module):
    """Energy E(v, u) = -a·v - b·u - uᵀWv, so U_j | v ~ Bernoulli(sigmoid(b_j + w_j·v))."""

    def __init__(self, input_shape: Sequence[int], units: int = 256, k: int = 1) -> None:
        super().__init__()
        visible = math.prod(input_shape)
        self.weight = nn.Parameter(0.01 * torch.randn(units, visible))
        self.visible_bias = nn.Parameter(torch.zeros(visible))
        self.hidden_bias = nn.Parameter(torch.zeros(units))
        self.k = k

    def forward(self, v: Tensor) -> Bernoulli:
        return Bernoulli(linear(v.flatten(1), self.weight, self.hidden_bias))

    def visible(self, u: Tensor) -> Bernoulli:
        return Bernoulli(linear(u, self.weight.T, self.visible_bias))

    def prior(self) -> None:
        """Eq 14 has no fixed prior: it takes the mean activation on the evaluated set."""

    def contrastive_divergence(
        self, v: Tensor, noise: Tensor, visible_noise: Tensor | None = None
    ) -> tuple[dict[str, Tensor], Tensor]:
        """The CD-k estimate of the gradient of -log p(v), and the mean squared error of v_k.

        ``noise`` is uniform, ``[samples, k, units]``. Training keeps the visible units as
        probabilities, after Hinton's guide. With ``visible_noise`` they are sampled too, which
        is the exact Gibbs chain.
        """
        v = v_k = v.flatten(1)
        hidden = hidden_k = self(v)
        for step in range(self.k):
            visible = self.visible(hidden_k.draw(noise[:, step]))
            if visible_noise is None:
                v_k = visible.probabilities
            else:
                v_k = visible.draw(visible_noise[:, step])
            hidden_k = self(v_k)
        p, p_k, error = hidden.probabilities, hidden_k.probabilities, v_k - v
        gradient = {
            # p_kᵀv_k - pᵀv as one product.
            "weight": (torch.cat([p_k, -p]) / len(v)).T @ torch.cat([v_k, v]),
            "visible_bias": error.mean(0),
            "hidden_bias": (p_k - p).mean(0),
        }
        return gradient, (error * error).mean()
