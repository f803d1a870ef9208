"""The measures every few epochs, for each member of a pack."""

from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from infogap.encoders.classifier import Classifier
from infogap.errors import InputError
from infogap.training.stage import Stage


class MeasureAlongTheWay(Callback):
    """Adds the table ``measures`` to the curves. List it before a `Checkpoint`, which keeps it."""

    def __init__(self, every: int, measure: Callable[[Classifier], list[dict[str, Any]]]) -> None:
        self._every, self._measure = every, measure

    def on_train_batch_end(self, trainer: Trainer, stage: LightningModule, *_: Any) -> None:
        # An RBM classifies nothing until its head trains.
        if not isinstance(stage, Stage) or stage.name != "train":
            return
        if stage.blocks_done % (self._every * stage.blocks):
            return
        pack = stage.fit.pack
        for member in range(len(pack)):
            try:
                rows = self._measure(pack.member(member, pack.device))
            except InputError:  # a diverged member, which the fit reports
                continue
            table = stage.fit.extra_curves[member].setdefault("measures", {})
            for row in rows:
                for name, value in ({"epoch": stage.epochs_done} | row).items():
                    table.setdefault(name, []).append(value)
