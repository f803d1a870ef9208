"""What a fit is given, and what it gives back. Both runners take the same."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from infogap.encoders.classifier import Model
from infogap.engine.batches import Augment, Batches, Noise
from infogap.seeding import global_state_kept, seed_globally, stream_seed
from infogap.training.checkpoint import Checkpoints
from infogap.transfers import upload

CPU = torch.device("cpu")

Table = dict[str, list[Any]]


@dataclass(frozen=True)
class Recipe:
    """How a model is trained. Its own objective, optimiser and schedule are in the model."""

    model: Callable[..., Model]
    """Called with ``beta`` and ``seed``. Returns a `Learner`, or an `OwnModel`."""
    epochs: int = 200
    """Of all stages together."""
    batch_size: int = 100
    bfloat16: bool = True
    """Whether a pack may round large products, if the encoder and the device allow it too."""
    average: float | None = None
    early_stopping: bool = False
    augment: Augment | None = None
    trainer: Callable[[], Mapping[str, Any]] | None = None
    """Makes the Trainer's arguments, callbacks among them, anew for each job."""

    def start(self, beta: float, seed: int) -> Model:
        """The untrained model of a seed. The global random state is left as it was."""
        with global_state_kept(CPU):
            seed_globally(stream_seed(seed, "start"), CPU)
            return self.model(beta=beta, seed=seed)


@dataclass(frozen=True)
class Member:
    """One model of a pack: its λ, its seed, the rows of x that it trains on, and their labels."""

    beta: float
    seed: int
    indices: Tensor
    labels: Tensor


CurvesOf = list[tuple[Member, dict[str, Table]]]


@dataclass(frozen=True)
class Data:
    x: Tensor
    validation: Sequence[tuple[Tensor, Tensor]] = ()
    """Batches of x and y."""

    def inputs(self, member: Member) -> Iterator[Tensor]:
        for rows in upload(member.indices, self.x.device).split(4096):
            yield self.x[rows]

    def batches(
        self, recipe: Recipe, members: Sequence[Member], noise: Noise, purpose: str
    ) -> Batches:
        indices = torch.stack([member.indices for member in members])
        labels = torch.stack([member.labels for member in members])
        seeds, size = [member.seed for member in members], recipe.batch_size
        return Batches(self.x, indices, labels, seeds, size, noise, purpose, recipe.augment)


@dataclass(frozen=True)
class Watch:
    """How a fit is followed from outside. None of it changes the training."""

    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Callable[[float], None] = lambda share: None
    measure_every: int | None = None
    measure: Callable[[Model, int], list[dict[str, Any]]] = lambda model, seed: []
    files: Path | None = None
    """Where the user's callbacks write by default."""
    curves: Callable[[Callable[[], CurvesOf]], None] = lambda so_far: None
    """Called after each epoch, with a function that gives the curves if they are wanted."""
    note: Callable[[str], None] = lambda text: None
    """Told, perhaps many times, when the model trains in a slower way than was planned."""

    def measure_if_due(
        self, epoch: int, model: Callable[[], Model], seed: int, curves: dict[str, Table]
    ) -> None:
        """After ``epoch`` epochs of the last stage, add rows to the table ``measures``."""
        if self.measure_every and epoch % self.measure_every == 0:
            for row in self.measure(model(), seed):
                add_row(curves.setdefault("measures", {}), {"epoch": epoch} | row)


@dataclass(frozen=True)
class Fitted:
    """A model on the CPU with its curves by stage. If it diverged, `failure` says when."""

    model: Model
    curves: dict[str, Table]
    failure: str | None
    bfloat16: bool
    tf32: bool = False


def add_row(table: Table, row: Mapping[str, Any]) -> None:
    """A cell that a row lacks is None."""
    rows = len(table.get("epoch", ()))
    for name in table | dict(row):
        table.setdefault(name, [None] * rows).append(row.get(name))


def kept_epoch(table: Table) -> int | None:
    """The first epoch of least validation risk, once λ has warmed up."""
    shares = table.get("lambda_share", repeat(1))
    rows = zip(table.get("val_risk", ()), table["epoch"], shares, strict=False)
    valid = (it for it in rows if it[0] is not None and it[0] < math.inf and it[2] == 1)
    return min(valid, default=(0, None))[1]
