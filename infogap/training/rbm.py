"""Training an RBM by contrastive divergence, and then a softmax head on its frozen codes."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import LRScheduler

from infogap.encoders.classifier import softmax_decoder
from infogap.encoders.rbm import RBM
from infogap.engine.batches import Noise
from infogap.engine.stepper import Outcome
from infogap.laws import Bernoulli
from infogap.training.learner import Learner, Stage


class RBMModule(Learner):
    """The LightningModule that trains an RBM, and then a head on its codes. Both use SGD.

    Args:
        encoder, input_shape, classes, decoder: As for `VariationalModule`.
        beta: λ, which is the weight decay here.
        rbm_epochs: These train the RBM, and the Trainer's remaining epochs the head.
        lr: The learning rate.
        start_momentum, start_epochs, momentum: The first momentum, how long it lasts, and the next.
        head_momentum: False trains the head without momentum.

    Examples:
        >>> from infogap.encoders.rbm import RBM
        >>> module = RBMModule(RBM([10], units=4), [10], classes=3, rbm_epochs=20)
        >>> [(stage.name, stage.first_epoch) for stage in module.stages]
        [('rbm', 0), ('train', 20)]
    """

    def __init__(
        self,
        encoder: RBM,
        input_shape: Sequence[int],
        classes: int,
        beta: float = 1e-3,
        *,
        rbm_epochs: int,
        decoder: Callable[..., nn.Module] = softmax_decoder,
        lr: float = 0.1,
        momentum: float = 0.9,
        start_momentum: float = 0.5,
        start_epochs: int = 5,
        head_momentum: bool = True,
    ) -> None:
        super().__init__(encoder, input_shape, classes, decoder)
        self.beta, self.rbm_epochs, self.lr = beta, rbm_epochs, lr
        self.momentum, self.start_momentum = momentum, start_momentum
        self.start_epochs, self.head_momentum = start_epochs, head_momentum

    def rbm_rule(self, beta: Tensor, x: Tensor, y: Tensor, noise: Tensor) -> Outcome:
        """CD-k with the weight decay λ/2·‖W‖² (eq 57). The labels play no part."""
        gradient, error = self.encoder.contrastive_divergence(x, noise)
        gradient["weight"] = torch.addcmul(gradient["weight"], beta, self.encoder.weight)
        return {f"encoder.{name}": value for name, value in gradient.items()}, error[None]

    def head_rule(self, beta: Tensor, logits: Tensor, y: Tensor, noise: Tensor) -> Outcome:
        risk = cross_entropy(self.decoder(Bernoulli(logits).draw(noise)), y)
        return risk, risk[None]

    def hidden_logits(self, x: Tensor) -> Tensor:
        return self.encoder(x).logits

    def momentum_at(self, epoch: int) -> float:
        if epoch >= self.rbm_epochs:
            return self.head_momentum * self._momentum_after(epoch - self.rbm_epochs)
        return self._momentum_after(epoch)

    def _momentum_after(self, epochs: int) -> float:
        return self.start_momentum if epochs < self.start_epochs else self.momentum

    @property
    def stages(self) -> list[Stage]:
        own, fill = type(self), Bernoulli.fill_noise
        chain, code = Noise(fill, (self.encoder.k, self.units)), Noise(fill, (self.units,))
        return [
            Stage("rbm", own.rbm_rule, ("reconstruction_error",), chain, trains="encoder."),
            Stage(
                *("train", own.head_rule, ("cross_entropy",), code, self.rbm_epochs),
                trains="decoder.",
                features=own.hidden_logits,
                cost=0.12,
            ),
        ]

    def constant_curves(self, batches: Iterable[Tensor], device: torch.device) -> dict[str, float]:
        encoder = deepcopy(self.encoder).to(device, non_blocking=True)
        law = Bernoulli(torch.cat([encoder(x).logits for x in batches]))
        return {"kl": float(law.kl(law.best_prior()).mean())}

    def configure_optimizers(self) -> Any:
        sgd = torch.optim.SGD(self.parameters(), self.lr)
        schedule = {"scheduler": _MomentumSchedule(sgd, self.momentum_at), "interval": "epoch"}
        return {"optimizer": sgd, "lr_scheduler": schedule}


class _MomentumSchedule(LRScheduler):
    def __init__(self, sgd: torch.optim.SGD, momentum_at: Callable[[int], float]) -> None:
        self._momentum_at = momentum_at
        super().__init__(sgd)

    def get_lr(self) -> list[Any]:
        for group in self.optimizer.param_groups:
            # At exactly 0, SGD would keep no velocity for the epochs that follow.
            group["momentum"] = max(self._momentum_at(self.last_epoch), 1e-300)
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch}
