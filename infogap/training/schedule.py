"""How a model is trained. This file imports no PyTorch, so that settings are checked at once."""

from dataclasses import dataclass

# Part of every job's identity. Raise it when built-in training gives other weights.
REVISION = 2


@dataclass(frozen=True)
class Schedule:
    """The fields after `precision` are the RBM's."""

    epochs: int = 200
    batch_size: int = 100
    lr: float = 1e-3
    precision: str | int = "auto"
    momentum: float = 0.9
    start_momentum: float = 0.5
    start_epochs: int = 5
    head_epochs_ratio: float = 2.5
    head_momentum: bool = True

    @property
    def head_epochs(self) -> int:
        return max(1, round(self.head_epochs_ratio * self.epochs))

    def momentum_at(self, epoch: int) -> float:
        return self.start_momentum if epoch < self.start_epochs else self.momentum
