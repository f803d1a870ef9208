"""A stochastic encoder with its softmax decoder."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from infogap.errors import InputError
from infogap.laws import Law, as_law
from infogap.seeding import stream, stream_seed

EncoderFactory = Callable[..., nn.Module]
"""Called with ``input_shape=``; an encoder's class is one."""


class Classifier(nn.Module):
    """q(u|x) and the linear decoder whose softmax is Q(y|u)."""

    data_description: dict[str, Any] | None = None
    """For a loaded model: its ``classes``, and how its data were read and scaled."""

    def __init__(self, encoder: nn.Module, input_shape: Sequence[int], classes: int) -> None:
        super().__init__()
        self.encoder = encoder.eval()  # so that this trial moves no running statistics
        with torch.no_grad():
            law = self.law(torch.zeros(2, *input_shape))
        encoder.train()
        if len(law.shape) != 2 or law.shape[0] != 2:
            raise InputError(
                f"{type(encoder).__name__} must return a law of shape [samples, units], "
                f"but for 2 samples it returned {list(law.shape)}."
            )
        self.family = type(law)
        self.decoder = nn.Linear(law.shape[1], classes)

    @classmethod
    def seeded(
        cls, encoder: EncoderFactory, input_shape: Sequence[int], classes: int, seed: int
    ) -> Self:
        """The untrained model of a seed. The global random state is left as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(stream_seed(seed, "start"))
            return cls(encoder(input_shape=tuple(input_shape)), input_shape, classes)

    def law(self, x: Tensor) -> Law:
        return as_law(self.encoder(x))

    def prior(self) -> Law | None:
        """The encoder's own ``prior()``, else its family's standard one.

        ``None`` stands for the best factorised prior on the samples at hand.
        """
        own = getattr(self.encoder, "prior", None)
        if own is None:
            zeros = self.decoder.weight.new_zeros(self.decoder.in_features)
            return self.family.standard(zeros)
        prior = own()
        return None if prior is None else as_law(prior)

    def forward(self, x: Tensor, draws: int = 128) -> Tensor:
        """log E_u[Q(y|u)] (eq 1), ``[samples, classes]``. The same input gives the same output."""
        law = self.law(x)
        noise, generator = x.new_empty(law.shape), stream("predict", device=x.device)
        log_q = [
            self.decoder(law.draw(law.fill_noise(noise, generator).clone())).log_softmax(-1)
            for _ in range(draws)
        ]
        return torch.stack(log_q).logsumexp(0) - math.log(draws)
