"""Callbacks that let a pack stop, go on later, and tell how far it is."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor

from infogap.store.files import read_arrays, write_arrays
from infogap.training.stage import PackCallback, Stage

SECONDS_BETWEEN_CHECKPOINTS = 30.0


class StoppedError(Exception):
    """Training was asked to stop, and has saved its place."""


class Checkpoint(PackCallback):
    """Resumes a pack from ``folder`` and saves it there. Use one folder for one kind of job."""

    def __init__(self, folder: Path, should_stop: Callable[[], bool] = lambda: False) -> None:
        self._folder, self._should_stop = folder, should_stop

    def on_pack_start(self, stages: Sequence[Stage]) -> None:
        super().on_pack_start(stages)
        fit = stages[0].fit
        members = repr([(member.weight, member.seed) for member in fit.members])
        self._path = self._folder / f"{hashlib.sha256(members.encode()).hexdigest()[:12]}.npz"
        self._saved_at = time.monotonic()
        if self._path.exists():
            arrays = read_arrays(self._path)
            for name, tensor in self._state().items():
                tensor.copy_(torch.from_numpy(arrays[name]))
            fit.extra_curves.update(json.loads(arrays["extra_curves"].tobytes()))

    def on_train_batch_end(self, *_: Any) -> None:
        stop = self._should_stop()
        if stop or time.monotonic() - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
            self._save()
        if stop:
            raise StoppedError

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        if isinstance(exception, SIGTERMException):  # raised between blocks, so the state is whole
            self._save()

    def _state(self) -> dict[str, Tensor]:
        state = {f"pack/{name}": tensor for name, tensor in self.stages[0].fit.pack.tensors.items()}
        for stage in self.stages:
            state |= stage.progress_state()
        return state

    def _save(self) -> None:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._state().items()}
        extra = json.dumps([*self.stages[0].fit.extra_curves.items()]).encode()
        write_arrays(self._path, arrays | {"extra_curves": np.frombuffer(extra, np.uint8)})
        self._saved_at = time.monotonic()


class ReportProgress(PackCallback):
    """Calls ``report`` with the share of the pack's training that is done."""

    def __init__(self, report: Callable[[float], None]) -> None:
        self._report = report

    def on_train_batch_end(self, *_: Any) -> None:
        done = sum(stage.step_cost * int(stage.blocks_done) for stage in self.stages)
        total = sum(stage.step_cost * stage.epochs * stage.blocks for stage in self.stages)
        self._report(done / total)
