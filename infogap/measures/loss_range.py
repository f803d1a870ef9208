"""Ways to a loss range M that is fixed beforehand, which the largest loss seen is not."""

import math

import torch
from torch import Tensor, nn

from infogap.domains import check_count, check_positive
from infogap.errors import InputError
from infogap.measures.pool.logits import check_not_probabilities

MOST_ENUMERATED_UNITS = 8


def binary_codes(units: int) -> Tensor:
    """All of {0, 1}^units, ``[2^units, units]``."""
    return ((torch.arange(2**units)[:, None] >> torch.arange(units)) & 1).float()


def binary_loss_range(weight: Tensor, bias: Tensor) -> float:
    """A `loss_range` that clips nothing, for a linear decoder on binary codes.

    -log Q(y|u) = log Σ_y' exp(logit_y' - logit_y), and each term has its own worst code.

    Args:
        weight, bias: The decoder's, as `[classes, units]` and `[classes]`.

    Returns:
        A number that no loss exceeds. It is at most log(classes - 1) above the least such number.

    Examples:
        >>> round(binary_loss_range(torch.tensor([[2.0], [0.0]]), torch.zeros(2)), 3)
        2.127
    """
    weight, bias = weight.detach().double(), bias.detach().double()
    return max(
        float(((weight - row).relu().sum(1) + bias - own).logsumexp(0))
        for row, own in zip(weight, bias, strict=True)
    )


class MixedWithUniform(nn.Module):
    """The decoder (1 - share)·Q + share / classes, whose loss never exceeds its `.loss_range`.

    Args:
        decoder: Q, which returns logits.
        classes: How many there are.
        share: The weight of the uniform law, between 0 and 1.

    Examples:
        >>> round(MixedWithUniform(torch.nn.Linear(8, 10), 10, share=0.01).loss_range, 3)
        6.908
    """

    def __init__(self, decoder: nn.Module, classes: int, share: float) -> None:
        super().__init__()
        if check_positive("share", share) >= 1:
            raise InputError(f"share must be under 1, not {share!r}.")
        self.decoder, self.classes, self.share = decoder, check_count("classes", classes, 2), share
        self.loss_range = math.log(classes / share)

    def forward(self, u: Tensor) -> Tensor:
        logits = self.decoder(u)
        check_not_probabilities(logits, "decoder")
        log_q = logits.log_softmax(-1)
        if log_q.shape[-1] != self.classes:
            raise InputError(f"classes is {self.classes}, but there are {log_q.shape[-1]} logits.")
        return torch.logaddexp(log_q + math.log1p(-self.share), log_q.new_tensor(-self.loss_range))
