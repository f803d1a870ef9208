"""Training by the gradient of an objective, for every encoder but the RBM."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from infogap.encoders.classifier import softmax_decoder
from infogap.engine.batches import Noise
from infogap.engine.stepper import Outcome
from infogap.laws import Bernoulli, as_law
from infogap.objectives import Terms
from infogap.objectives.vib import VIB
from infogap.training.learner import Learner, Stage


class VariationalModule(Learner):
    """The LightningModule that trains an encoder and a decoder on an objective.

    Args:
        encoder: Returns a law, or a tensor, of the shape `[samples, units]`.
        input_shape, classes: The shape of one sample, and the number of classes.
        beta: λ.
        decoder: Builds the decoder from `units` and `classes`.
        objective: An objective's class, or a function of `Terms`.
        label_smoothing: Of the cross-entropy.
        warmup_epochs: λ rises from 0 over this many.
        optimizer, scheduler: Classes of `torch.optim`, or a `functools.partial` of one. A scheduler
            that needs a metric gets `val_risk`.
        interval: The scheduler steps once an `epoch`, or once a `step`.

    Examples:
        >>> from infogap.encoders.vae import GaussianEncoder
        >>> VariationalModule(GaussianEncoder([10], units=4), [10], classes=3).decoder
        Linear(in_features=4, out_features=3, bias=True)
    """

    def __init__(
        self,
        encoder: nn.Module,
        input_shape: Sequence[int],
        classes: int,
        beta: float = 1e-3,
        *,
        decoder: Callable[..., nn.Module] = softmax_decoder,
        objective: Callable[..., nn.Module | Tensor] = VIB,
        label_smoothing: float = 0,
        warmup_epochs: int = 0,
        optimizer: Callable[..., torch.optim.Optimizer] = partial(torch.optim.Adam, lr=1e-3),  # noqa: B008
        scheduler: Callable[..., torch.optim.lr_scheduler.LRScheduler] | None = None,
        interval: str = "epoch",
    ) -> None:
        super().__init__(encoder, input_shape, classes, decoder, objective)
        self.beta, self.label_smoothing, self.warmup_epochs = beta, label_smoothing, warmup_epochs
        self._optimizer, self._scheduler, self._interval = optimizer, scheduler, interval

    def terms(self, beta: Tensor, x: Tensor, y: Tensor, noise: Tensor) -> Terms:
        if self.family is None:
            law, u = None, self.encoder(x, noise) if noise.shape[1] else self.encoder(x)
        else:
            law = as_law(self.encoder(x))
            u = law.draw(noise)
        if isinstance(law, Bernoulli):  # a binary draw has no gradient, so borrow its mean's
            u = u.detach() + (law.probabilities - law.probabilities.detach())
        return Terms(x, y, law, u, self.decoder(u), beta, self.label_smoothing, self.prior, noise)

    def rule(self, beta: Tensor, x: Tensor, y: Tensor, noise: Tensor) -> Outcome:
        terms = self.terms(beta, x, y, noise)
        loss = self.objective(terms)
        risk = cross_entropy(terms.logits, y) if self.label_smoothing else terms.cross_entropy
        return loss, torch.stack([risk] if terms.law is None else [risk, terms.kl])

    def warmth(self, epoch: int) -> float:
        return min(1, epoch / self.warmup_epochs) if self.warmup_epochs else 1

    @property
    def stages(self) -> list[Stage]:
        if self.family is None:  # the only noise is that of the encoder's dropout
            noise = Noise(Bernoulli.fill_noise, (getattr(self.encoder, "dropped_units", 0),))
            return [Stage("train", type(self).rule, ("cross_entropy",), noise)]
        noise = Noise(self.family.fill_noise, (self.units,))
        return [Stage("train", type(self).rule, ("cross_entropy", "kl"), noise)]

    def configure_optimizers(self) -> Any:
        optimizer = self._optimizer([it for it in self.parameters() if it.requires_grad])
        if self._scheduler is None:
            return {"optimizer": optimizer}
        schedule = {"scheduler": self._scheduler(optimizer), "interval": self._interval}
        return {"optimizer": optimizer, "lr_scheduler": schedule | {"monitor": "val_risk"}}
