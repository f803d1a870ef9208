"""What the built-in LightningModules share. Each is one model, and trains under any Trainer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from infogap.encoders.classifier import Classifier
from infogap.engine.batches import Noise
from infogap.engine.stepper import Rule
from infogap.training.validation import NAMES, validation_scores


@dataclass(frozen=True)
class Stage:
    """A run of epochs with one rule. It lasts until the next stage's `first_epoch`."""

    name: str
    rule: Rule
    logged: tuple[str, ...]
    """The names of the rule's values."""
    noise: Noise
    first_epoch: int = 0
    trains: str = ""
    """How the names of the parameters that it trains begin."""
    features: Callable[..., Tensor] | None = None
    """``features(model, x)``, if the rule takes these in place of x. No trained weight enters."""
    cost: float = 1
    """Of an epoch, roughly and against the other stages; for the time left."""


class Learner(Classifier, LightningModule, ABC):
    """A subclass writes its `stages` and its optimiser. A pack applies the same to many members."""

    beta: float
    """λ."""

    @property
    @abstractmethod
    def stages(self) -> list[Stage]: ...

    @abstractmethod
    def configure_optimizers(self) -> Any:
        """A dict with ``optimizer`` and perhaps ``lr_scheduler``, which a pack reads too."""

    def warmth(self, epoch: int) -> float:
        """The share of λ that holds in an epoch, counted from 0."""
        return 1

    def constant_curves(self, batches: Iterable[Tensor], device: torch.device) -> dict[str, float]:
        """Values of the trained model on its training inputs that held in all of the last stage."""
        return {}

    def stage_at(self, epoch: int) -> Stage:
        return next(stage for stage in reversed(self.stages) if stage.first_epoch <= epoch)

    def training_step(self, batch: Sequence[Tensor]) -> Tensor:
        """A batch is ``(x, y)``, or ``(x, y, noise)`` if the code's noise was drawn beforehand."""
        (x, y, *given), stage = batch, self.stage_at(self.current_epoch)
        noise = given[0] if given else stage.noise.draw(x)
        if stage.features:
            x = stage.features(self, x).detach()
        beta = x.new_tensor(self.beta * self.warmth(self.current_epoch))
        outcome, values = stage.rule(self, beta, x, y, noise)
        logged = dict(zip(stage.logged, values.detach(), strict=True))
        self.log_dict(logged, on_step=False, on_epoch=True, batch_size=len(y))
        if isinstance(outcome, Tensor):
            return outcome
        # Lightning takes a loss, and this one has the rule's gradients.
        products = (self.get_parameter(name) * it.detach() for name, it in outcome.items())
        return torch.stack([product.sum() for product in products]).sum()

    def validation_step(self, batch: Sequence[Tensor]) -> None:
        x, y = batch
        scores = dict(zip(NAMES, validation_scores(self, x, y), strict=True))
        self.log_dict(scores, on_step=False, on_epoch=True, batch_size=len(y))
